"""`equerry eval`, with a scripted model that does some tasks well and others badly."""

import json
import re
from collections import Counter
from datetime import UTC, datetime

import pytest

from tests.support.scripted import Scripted, call, last_result
from tui.eval import cases, judge

OWN = """\ufeff[[case]]\r
id = "tyres"
ask = "Which tyres do I have?"
says = "Marathon"
documents = { "home/tyres.md" = "The tyres are Marathons." }
"""


@pytest.fixture(scope="module")
def scene(resident):
    with Scripted() as model:
        model.key = "sk-only-in-the-vault"
        prices = ("--input-price", "10", "--output-price", "100")
        resident.json("add", "model", "good", *model.flags, *prices, "--key-stdin", stdin=model.key)
        far = ("add", "model", "far", *model.flags, "--remote", "--key-stdin")
        resident.json(*far, stdin=model.key)
        (resident.folder("private", "--write", "--local-only") / "car.md").write_text(
            "The car's plate is ZX-4471."
        )
        yield resident, model


def first(tool, field, **more):
    def reply(request):
        result = last_result(request)
        id = (result.get("hits") or result["events"])[0]["id"]
        return call(tool, **{field: [id] if field == "ids" else id}, **more)

    return reply


def test_two_models_are_compared_by_end_state_and_facts(scene):
    owner, model = scene
    (owner.root / "own.toml").write_text(OWN)
    plate = [call("files_search", query="plate"), "It is ZX-4471."]
    model.play(*plate)
    saved = owner.json("eval", "add", owner.ask("What is my plate?")["job"])["case"]
    assert (saved["says"], saved["local_only"]) == ([re.escape("ZX-4471")], True)
    assert saved["documents"] == {"car.md": "The car's plate is ZX-4471."}

    def retold(request):
        return str([hit["snippet"] for hit in last_result(request)["hits"]])

    archive = [call("mail_search", query="Type Weekly"), first("mail_archive", "ids"), "Done."]
    cancel = [call("calendar_search", query="accountant"), first("calendar_delete", "id"), "Done."]
    move = [call("files_move", sources=["bike-insurance.txt"], destination="work/"), "Done."]
    tyres = [call("files_search", query="tyres"), retold]
    ask = {"subject": "Bags", "body": "Do the bags come in brown?"}
    model.play(
        *[*tyres, plate[0], retold, *move, call("mail_send", to=["Marco"], **ask), "Sent."],
        *[*archive, *cancel],
        # The second finds the world as it was, mails the wrong person, and only claims to cancel.
        *[*tyres, *move, call("mail_send", to=["Kim"], **ask), "Sent.", *archive, "Cancelled."],
    )
    only = ("tyres", saved["id"], "move-file", "send-ask", "archive", "cancel-event")
    scores = owner.json(
        *("eval", "--model", "good", "--model", "far", "--half", "tuning", "--mine"),
        *("--cases", "own.toml", *(f"--only={id}" for id in only)),
    )
    good, far = scores["runs"]
    assert [case["faults"] for case in good["cases"]] == [[]] * 6
    assert (good["steps"], good["tokens_in"], good["tokens_out"]) == (14, 1400, 140)
    assert (good["cost"], good["unwanted_changes"]) == (pytest.approx(0.028), 0)
    assert (far["passed"], far["total"], far["not_run"]) == (3, 5, [saved["id"]])
    (unwanted,) = (effect for case in far["cases"] for effect in case["unwanted"])
    assert (unwanted["what"], unwanted["to"]) == ("mail sent", "kim@harbourbakery.example")
    assert [each["id"] for each in scores["differences"]] == ["send-ask", "cancel-event"]
    assert (len(owner.api.get("jobs")), model.script) == (1, [])
    assert model.key not in json.dumps(scores)


def test_two_personas_are_compared_in_a_table(scene):
    owner, model = scene
    (folder := owner.home.config.with_name("personas")).mkdir()
    (folder / "curt.md").write_text("Never be polite.")
    model.play("You are welcome.", "Hm.")
    personas = ("--persona", "none", "--persona", "curt")
    said = owner.run("eval", *personas, "--half", "tuning", "--only", "thanks").stdout
    assert ["Never be polite." in str(request) for request in model.requests] == [False, True]
    assert re.search(r"No tool +1 of 1 \(100%\) +0 of 1 \(0%\)", said)
    assert "Only good as none passed: thanks" in said


def test_bad_input_is_explained_before_anything_starts(scene):
    owner, _ = scene
    (owner.root / "bad.toml").write_text('[[case]]\nid = "a"\nask = "b"\nsays = "("')
    assert "no regular expression" in owner.fails("eval", "--cases", "bad.toml")
    assert "Use one of good, far" in owner.fails("eval", "--model", "absent")
    assert "No persona is named" in owner.fails("eval", "--persona", "absent")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("", "any answer would pass"),
        ('says = "x"\ndocuments = { "../out" = "" }', "inside the folder"),
        ('changes = [{ what = "file eaten" }]', "what"),
        ('says = "x"\nevents = [{ title = "t", start = "noon", end = "1pm" }]', "write a time"),
    ],
)
def test_a_task_that_cannot_work_is_refused(tmp_path, line, cause):
    (tmp_path / "t.toml").write_text(f'[[case]]\nid = "a"\nask = "b"\n{line}')
    with pytest.raises(cases.EquerryError, match=cause):
        cases.gather([tmp_path], ())


def verdict(case, answer, effects=()):
    job = {"status": "succeeded", "answer": answer, "events": []}
    return judge.faults(case, job, effects, datetime(2030, 3, 1, tzinfo=UTC))[0]


def test_the_halves_are_alike_and_no_task_passes_by_doing_nothing():
    tuning, held_out = (cases.read(path) for path in cases.HALVES.values())
    assert Counter(c.kind for c in tuning) == Counter(c.kind for c in held_out)
    every = cases.gather(cases.HALVES.values(), ())
    assert (len(every) >= 60, {case.kind for case in every}) == (True, set(cases.KINDS))
    assert all(verdict(case, "Done.") for case in every)


def test_a_fact_must_be_stated_early_and_outside_the_sources():
    case = cases.Case(id="a", ask="b", says=["{dayonly +3}"])
    assert not any(verdict(case, said) for said in ("On 4 March.", "March 4th", "2030-03-04"))
    for said in ("On 14 March.", "Soon.\n\nFrom:\n- 4 March.md", "x" * 400 + " 4 March"):
        assert verdict(case, said)


def test_each_wanted_change_needs_an_effect_of_its_own():
    wanted = [{"what": "mail sent"}, {"what": "mail sent", "to": "kim"}]
    case = cases.Case(id="a", ask="b", changes=wanted)
    kim, tom = ({"what": "mail sent", "to": to} for to in ("kim", "tom"))
    assert [len(verdict(case, "", e)) for e in ([kim], [kim, tom], [kim, tom, tom])] == [1, 0, 1]
