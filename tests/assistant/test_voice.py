"""A model that is to write mail sees how the owner does, under the rules of any other read."""

import json
from types import SimpleNamespace

import pytest

from mcp_servers.kit.headers import Person
from mcp_servers.kit.mime import Mail
from mcp_servers.mail import quoting
from tests.support import servers
from tests.support.mail import id_of
from tests.support.owner import Owner
from tests.support.scripted import Scripted, call
from tests.support.servers import ADDRESS, message

KIM, NEW = "Kim Lee <kim@example.test>", "new@friend.test"
TO_KIM = "Hey Kimmy, the spare key is under the third flower pot. Toodles, S"
SENT = [
    ("Re: Key", KIM, f"{TO_KIM}\n\nOn 1 May 2026, Kim wrote:\n> Where is it?"),
    ("Old", "a@example.test", "Dear A, an old one."),
    (
        "Pin",
        "b@example.test",
        "Dear B, 4829 1577 opens https://door.test/x for c@x.test.\n-- \nSam",
    ),
    ("Long", "d@example.test", f"Dear D,\n{'and so on ' * 200}\nYours, Sam"),
    ("Fwd: News", KIM, "Somebody else's words."),
]


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    with (
        Owner(tmp_path_factory.mktemp("voice")) as owner,
        Scripted() as model,
        servers.maildir() as post,
        servers.maildir() as private,
    ):
        for day, (subject, to, body) in enumerate(SENT, 1):
            date = f"{day} Jun 2026 09:00:00 +0200"
            post.deliver(message(subject, body, ADDRESS, To=to, Date=date), folder="Sent")
        post.deliver(message("Planted", "Not by the owner.", NEW, To=KIM), folder="Sent")
        post.deliver(
            message("Away", "I am away.", ADDRESS, To=KIM, Auto_Submitted="auto-replied"),
            folder="Sent",
        )
        post.deliver(message("Greetings", sender=NEW))
        date = "1 Jan 2020 09:00:00 +0100"
        cough = message("Cough", "Dear Doctor, it is worse.", ADDRESS, To="doc@x.test", Date=date)
        private.deliver(cough, folder="Sent")
        post.add_to(owner)
        private.add_to(owner, "private", "--local-only", "--read-only")
        owner.add_model(model)
        owner.add_model(model, "far", "--remote")
        yield SimpleNamespace(owner=owner, model=model, greetings=id_of(owner, "Greetings"))


def shown(world, goal, **more):
    """The job, and all that its model was told."""
    world.model.play("Fine.")
    job = world.owner.ask(goal, **more)
    return job, json.dumps([request["messages"] for request in world.model.requests])


def test_examples_are_the_owners_own_words_and_those_to_the_same_person_come_first(world):
    kim, long, pin = world.owner.read("mail_voice", to="Kim")["examples"]
    assert (kim["text"], kim["same_person"], long["same_person"]) == (TO_KIM, True, False)
    assert pin["text"] == "Dear B, […] opens […] for […]."
    assert long["text"].startswith("Dear D,\nand so")
    assert long["text"].endswith("Yours, Sam")
    assert len(long["text"]) <= 400
    latest = world.owner.read("mail_voice")["examples"]
    assert [each["subject"] for each in latest] == ["Long", "Pin", "Old"]


@pytest.mark.parametrize(
    "body",
    [
        "Yes.\n\nOn Mon, 1 Jun 2026 at 09:00, Kim <\nkim@example.test> wrote:\n\n> Coming?",
        "Am 1.6.2026 schrieb Kim:\n> Coming?\n\nYes.",
        "Yes.\n\nKim wrote:\nComing?",
        "Yes.\n\nFrom: Kim\nSent: Monday\n\nComing?",
        "Yes.\n\n---------- Forwarded message ----------\nFrom: Kim\n\nComing?",
    ],
)
def test_no_kind_of_quotation_counts_as_the_owners_words(body):
    assert quoting.own_words(Mail("Re: Party", Person("Sam", ADDRESS), body=body)) == "Yes."


def test_a_request_to_write_brings_them_unasked_and_no_other_does(world):
    for goal in ("Tell Kim I am late", "Can you draft a mail to kim@example.test?"):
        assert TO_KIM in shown(world, goal)[1]
    for goal in ("What did Kim write to me?", "Tell me about Kim's mail", "Is there a reply?"):
        assert "Dear" not in shown(world, goal)[1]


def test_a_model_without_tool_calls_gets_one(world):
    world.owner.add_model(world.model, "tiny", "--tools", "schema")
    told = shown(world, "Tell Kim I am late", model="tiny")[1]
    assert TO_KIM in told
    assert "Dear" not in told


def test_a_remote_model_gets_none_that_are_local_only_and_the_rest_are_on_record(world):
    job, told = shown(world, "Write to doc@x.test", model="far")
    assert "Dear D," in told
    assert "Doctor" not in told
    record = json.dumps(world.owner.api.get("privacy", job=job["job"]))
    assert "Long" in record
    assert "Cough" not in record
    job, told = shown(world, "Write to doc@x.test")
    assert "Dear Doctor" in told
    later, told = shown(world, "Thanks", model="far", follows=job["job"])
    assert ("local-only" in later["answer"], told) == (True, "[]")


def test_a_reply_to_a_stranger_warns_only_if_it_copies_from_them(world):
    def warnings(body):
        world.model.play(call("mail_reply", id=world.greetings, body=body))
        job = world.owner.ask("Reply to the greetings that Kim mentioned, about the key")
        assert TO_KIM in json.dumps(world.model.requests)
        change = world.owner.waiting()
        world.owner.api.post("jobs", job["job"], "cancel")
        return change["warnings"]

    assert warnings("Hey, good to hear from you. Toodles, S") == []
    assert warnings(TO_KIM) == [
        f"It copies from your sent mail “Re: Key” to {NEW}, whom you have never written to."
    ]
