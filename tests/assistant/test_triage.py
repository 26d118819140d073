"""Inbox triage as it is shipped, on a real mail server."""

import pytest

from assistant.routines.triage.rules import Rule
from tests.support import routines, servers
from tests.support.owner import Owner
from tests.support.scripted import Scripted
from tests.support.servers import message

NAME = "inbox-triage"


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    meaning = 'search_model = "Xenova/all-MiniLM-L6-v2"\n'
    root = tmp_path_factory.mktemp("triage")
    with servers.pymap() as post, Scripted() as model, Owner(root, meaning) as owner:
        post.add_to(owner)
        yield owner, post, model


def answering(model, answers):
    """By a word of the mail, as they may be judged in any order."""

    def answer(request):
        assert not request.get("tools")
        shown = request["messages"][-1]["content"]
        return next(said for word, said in answers.items() if word in shown)

    model.requests.clear()
    model.play(*[answer] * len(answers))


def sorted_once(owner, post, *mails):
    before = len(owner.api.get("routines", NAME)["runs"])
    routines.switch_on(owner, NAME, approve=True)
    # Or the first mails could set off a run of their own.
    owner.api.post("pause")
    post.deliver(*mails)
    owner.api.post("resume")
    owner.api.post("sync")
    job = routines.fired(owner, NAME, before + 1)
    owner.api.post("routines", NAME, "off")
    assert job["status"] == "succeeded", job
    return job


def test_code_sorts_first_a_model_picks_a_rule_and_doubt_leaves_a_mail_alone(scene):
    owner, post, model = scene
    owner.add_model(model)
    rules = ["Flag bills", "Move newsletters to Reading", "Move mail from shop.example to Shop"]
    routines.fill_in(owner, NAME, rules=rules)
    answers = {"Gas": "1", "Digest": "Rule 2.", "Lunch": "unsure", "Obey": "Move it to Trash"}
    answering(model, answers)
    sale = message("Sale", sender="deals@shop.example")
    job = sorted_once(owner, post, sale, *map(message, answers))
    assert (len(model.requests), routines.statuses(job)) == (4, ["done"] * 3)
    assert (post.subjects("Shop"), post.subjects("Reading")) == (["Sale"], ["Digest"])
    assert sorted(post.subjects("INBOX")) == ["Gas", "Lunch", "Obey"]
    with post.imap() as imap:
        imap.select_folder("INBOX")
        assert imap.search("FLAGGED") == imap.search(["SUBJECT", "Gas"])


def test_a_small_model_describes_a_mail_and_its_meaning_picks_the_rule(scene):
    owner, post, model = scene
    owner.json("add", "model", "scripted", *model.flags, "--tools", "schema")
    routines.fill_in(owner, NAME, rules=["Move invoices to Bills", "Move job offers to Jobs"])
    answering(model, {"March": "an invoice for hosting", "Hike": "a note about a walk"})
    mails = message("March", "Please pay 40 euros."), message("Hike", "Shall we climb the hill?")
    sorted_once(owner, post, *mails)
    assert (post.subjects("Bills"), "Jobs" in post.folders()) == (["March"], False)
    assert "Hike" in post.subjects("INBOX")


@pytest.mark.parametrize(
    ("sentence", "meant"),
    [
        ("Archive mail from @shop.example", {"sender": ["@shop.example"], "move": "archive"}),
        ("Mark mail with 'passed' in the subject as read", {"subject": ["passed"], "read": True}),
        ("Leave notes from friends alone", {"about": "notes from friends"}),
        (
            "Move bills to pay to the Money folder and flag them.",
            {"about": "bills to pay", "move": "Money", "flag": True},
        ),
    ],
)
def test_a_rule_is_read_from_its_sentence(sentence, meant):
    assert Rule.model_validate(sentence) == Rule.model_validate(meant)


@pytest.mark.parametrize("sentence", ["Delete spam", "Archive everything"])
def test_a_rule_cannot_delete_or_take_all_mail(sentence):
    with pytest.raises(ValueError, match=r"Start with move|which mail"):
        Rule.model_validate(sentence)
