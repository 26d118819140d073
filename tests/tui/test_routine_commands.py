"""`equerry routine`, and making a routine from a job or from plain words."""

import json
import tomllib

import pytest

from tests.support import routines
from tests.support.scripted import Scripted, call, last_result


@pytest.fixture(scope="module")
def scene(resident):
    with Scripted() as model:
        resident.add_model(model)
        yield resident, model, resident.folder("docs", "--write")


def draft_of(owner, job, **query):
    return tomllib.loads(owner.api.get("jobs", job["job"], "routine", **query)["text"])


def described(owner, words, **more):
    return owner.job(owner.api.post("drafts", description=words, **more)["job"])


def test_a_shipped_routine_from_settings_to_removal(scene):
    owner, _, docs = scene
    assert "--set folder=" in owner.fails("routine", "on", "file-invoices")
    assert "equerry add folder" in owner.fails("routine", "on", "tidy-downloads")
    for name in ("a\u202e.pdf", "b.pdf"):
        (docs / name).write_text("x")
    flags = ("--set", "folder=./docs", "--set", "days=0")
    on = owner.json("routine", "on", "tidy-downloads", *flags)
    assert (on["on"], on["standing"], on["offers"][0]["scope"]) == (True, [], [str(docs)])
    said = owner.run("routine", "dry-run", "tidy-downloads").stdout
    assert "would propose 1 change" in said
    assert "b.pdf" in said
    assert "It would ask." in said
    assert "\u202e" not in said
    assert owner.api.get("approvals") == []
    assert (
        "days = 0\n      A file is left alone"
        in owner.run("routine", "show", "tidy-downloads").stdout
    )
    assert owner.json("routine", "on", "tidy-downloads", "--yes")["standing"]
    assert routines.statuses(owner.json("routine", "run", "tidy-downloads")) == ["done"]
    assert "step 1, sya" in owner.fails(
        "routine", "edit", "tidy-downloads", "--from", "-", stdin='[[steps]]\nsay = ""\nsya = 1'
    )
    assert owner.json("routine", "remove", "tidy-downloads", "--yes")["shipped"]
    assert not any(each["on"] for each in owner.json("routine", "list"))


def test_a_job_is_saved_as_steps_where_its_calls_allow(scene):
    owner, model, docs = scene
    (docs / "in").mkdir()
    for name in ("1.log", "2.log"):
        (docs / "in" / name).write_text(name)

    def move(request):
        found = [each["path"] for each in last_result(request)["entries"]]
        return call("files_move", sources=found, destination=f"{docs}/old/")

    model.play(call("files_list", path=f"{docs}/in", pattern="*.log"), move, "Moved.")
    job = routines.approve_all(owner, owner.ask(f"Move the logs in {docs}/in to {docs}/old"))
    assert owner.json("routine", "save", job["job"], "logs")["saved"] is False
    saved = owner.json("routine", "save", job["job"], "logs", "--when", "daily at 7", "--yes")
    assert (saved["on"], saved["uses_model"], saved["trigger"]) == (False, False, "daily at 7")
    model.play()
    (docs / "in/3.log").write_text("3")
    assert routines.approve_all(owner, routines.run(owner, "logs"))["status"] == "succeeded"
    assert (docs / "old/3.log").exists()
    assert model.requests == []
    again = routines.run(owner, "logs")
    assert (again["status"], again["changes"]) == ("succeeded", [])

    write = call("files_write", path=f"{docs}/sum.txt", text="It says three.")
    model.play(call("files_read", path="3.log"), write, "Written.")
    job = routines.approve_all(owner, owner.ask("Sum up 3.log in {{ sum.txt }}"))
    draft = owner.api.get("jobs", job["job"], "routine")
    assert (draft["goal"], draft["tools"]) == (job["goal"], ["files_read", "files_write"])


def test_a_model_drafts_and_code_sends_it_back_until_it_is_sound(scene):
    owner, model, docs = scene
    good = f"""description = "Announce"
trigger.file = {{ folder = "{docs}", pattern = "*.pdf" }}
grants.files = "read"
[[steps]]
for_each = "items"
call = "files_read"
with.path = "{{{{ item.path }}}}"
"""
    model.play(good.replace("with.path", "with.file"), f"Here:\n```toml\n{good}```")
    words = "When a PDF lands in docs, read it"
    saved = owner.json("routine", "describe", words, "--name", "announce", "--yes")
    assert (saved["text"], saved["on"]) == (good, False)
    assert "files_read needs path" in json.dumps(model.requests[1])


def test_a_small_model_only_chooses(scene):
    owner, _, docs = scene
    with Scripted("ollama") as small:
        small.capabilities = ["completion"]
        owner.add_model(small, "small")
        job = described(
            owner, "Every Friday at half past four, write my week to log.md", model="small"
        )
        draft = draft_of(owner, job)
        assert draft["trigger"] == {"schedule": "every friday at half past four"}
        assert (draft["goal"], draft["grants"]) == ("Write my week to log.md", {"files": "change"})
        draft = draft_of(owner, described(owner, "When a PDF comes, sum it up", model="small"))
        assert draft["trigger"] == {"file": {"folder": str(docs), "pattern": ["*.pdf"]}}
        assert "not clear when" in described(owner, "Be nice", model="small")["answer"]


def test_rules_for_mail_go_to_triage(scene):
    owner, model, _ = scene
    model.play("sorting mail", "Archive adverts")
    job = described(owner, "Move newsletters to Reading. I never read adverts.")
    draft = owner.api.get("jobs", job["job"], "routine")
    rules = tomllib.loads(draft["text"])["settings"]["rules"]
    assert (draft["name"], rules) == (
        "inbox-triage",
        ["Move newsletters to Reading", "Archive adverts"],
    )


@pytest.mark.parametrize(
    ("said", "rules"),
    [
        ("Move adverts to Offers, and flag bills", ["Move adverts to Offers", "flag bills"]),
        ("Sort my mail: ads go to Ads, and bills get flagged", ["Move ads to Ads", "Flag bills"]),
        ("Move ads to Ads and mark them as read", ["Move ads to Ads and mark them as read"]),
        ("Flag bug and star reports", ["Flag bug and star reports"]),
    ],
)
def test_one_sentence_may_hold_two_rules(scene, said, rules):
    owner, model, _ = scene
    model.play()
    assert draft_of(owner, described(owner, said))["settings"]["rules"] == rules
