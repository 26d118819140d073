"""Long conversations, long jobs and large results."""

import json
import re
from datetime import UTC, datetime
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assistant.models.protocol import Exchange, Returned, Step, ToolCall, Turn
from assistant.prompts import fitting, paging
from tests.support.scripted import Reply, Scripted, call, last_result


@pytest.fixture(scope="module")
def world(resident):
    with Scripted() as model:
        notes = resident.folder("notes", "--write")
        given = {"provider": "openai", "model": "m", "url": f"{model.url}/v1"}
        for name, more in {
            "small": {},
            "tiny": {"context": 4096},
            "far": {"remote": True, "input_price": 1000, "output_price": 0, "context": 8192},
            "led": {"tools": "schema"},
        }.items():
            resident.api.post("models", name=name, model=given | more)
        with resident.home.config.open("a") as config:
            config.write("\n[lanes.mechanic]\ncost = 100\nday_cost = 1000\nsteps = 40\n")
        yield SimpleNamespace(owner=resident, model=model, notes=notes)


def is_summary(request):
    return "Notes so far" in request["messages"][-1]["content"]


def obliging(request):
    """Its summary keeps every word in capitals, as a model keeps the facts."""
    text = request["messages"][-1]["content"]
    if "response_format" in request:
        return '{"tool": "answer"}'
    return (
        " ".join(["Notes:", *re.findall(r"[A-Z]{4,}\d*", text)]) if is_summary(request) else "Yes."
    )


def talk(world, goals, follows=None, **more):
    """The ids of the jobs. They are queued at once, and run in order."""
    world.model.play(*[obliging] * (2 * len(goals) + 8))
    jobs = [follows]
    for goal in goals:
        jobs.append(world.owner.api.post("jobs", goal=goal, follows=jobs[-1], **more)["job"])
    assert world.owner.job(jobs[-1])["status"] == "succeeded"
    return jobs[1:]


def facts(start, end, padding=0):
    return [f"FACT{n} holds." + " and so on" * padding for n in range(start, end)]


def known(request):
    return {int(number) for number in re.findall(r"FACT(\d+)", json.dumps(request))}


def stored(owner):
    return b"".join(path.read_bytes() for path in owner.home.data.glob("journal.db*"))


def test_summaries_roll_forward_and_are_reused(world):
    jobs = talk(world, facts(0, 34))
    requests = world.model.requests
    assert [place for place, request in enumerate(requests) if is_summary(request)] == [21, 33]
    # The second is made from the first, and from the jobs since.
    assert requests[33]["messages"][1]["content"].count("The owner, on") == 11
    own = [request for request in requests if not is_summary(request)]
    assert all(known(request) == set(range(n + 1)) for n, request in enumerate(own))
    opening = own[-1]["messages"][1]["content"].splitlines()
    assert "first 22 requests" in opening[0]
    assert json.loads(opening[1])["untrusted_fields"] == ["summary"]
    world.owner.kill_daemon()
    talk(world, ["And now?"], jobs[-1])
    assert [known(request) for request in world.model.requests] == [set(range(34))]


def test_a_full_window_is_summarised_paid_for_and_listed_under_privacy(world):
    owner = world.owner
    (world.notes / "rent.md").write_text("The rent is NINE hundred.")
    world.model.play(call("files_read", path="rent.md"), "Read.")
    first = owner.ask("Read")["job"]
    jobs = talk(world, facts(0, 6, padding=300), first, model="far")
    assert sum(map(is_summary, world.model.requests)) == 1
    assert known(world.model.requests[-1]) == set(range(6))
    assert "NINE" in world.model.requests[-1]["messages"][1]["content"]
    assert all(len(json.dumps(request)) < 6144 * 3 for request in world.model.requests)
    (payer,) = (job for id in jobs if (job := owner.api.get("jobs", id))["cost"] > 0.15)
    assert payer["cost"] == pytest.approx(0.2)
    sent = [r for r in owner.api.get("privacy", job=first)["requests"] if r["job"] == payer["job"]]
    assert len(sent) == 2
    for request in sent:
        assert {"kind": "file", "name": str(world.notes / "rent.md")} in request["items"]


def test_forgetting_a_job_erases_the_summaries_of_it(world):
    owner = world.owner
    jobs = talk(world, ["It is XYLOPHONE.", *facts(0, 6, padding=300)], model="far")
    assert "XYLOPHONE" in world.model.requests[-1]["messages"][1]["content"].splitlines()[1]
    assert owner.api.post("forget", ids=jobs[:1])["jobs"] == 1
    assert b"XYLOPHONE" not in stored(owner)
    assert owner.api.get("audit")["ok"]
    (last,) = talk(world, ["And now?"], jobs[-1], model="far")
    assert "XYLOPHONE" not in json.dumps(world.model.requests)
    assert known(world.model.requests[-1]) == set(range(6))
    assert [r["items"] for r in owner.api.get("privacy", job=last)["requests"]] == [[], []]


def test_a_job_forgotten_while_it_is_being_summarised(world):
    owner = world.owner
    jobs = talk(world, ["It is ZEPPELIN.", *facts(0, 3, padding=300)])

    def forgetting(request):
        owner.api.post("forget", ids=jobs[:1])
        return obliging(request)

    world.model.play(forgetting, *[obliging] * 3)
    job = owner.ask("And now?", follows=jobs[-1], model="tiny")
    first, *later = world.model.requests
    assert (job["status"], is_summary(first)) == ("succeeded", True)
    assert "ZEPPELIN" not in json.dumps([later, job["events"]])
    assert owner.api.get("audit")["ok"]


def test_a_schema_model_pays_for_no_summary_and_a_backlog_is_caught_up(world):
    jobs = talk(world, facts(0, 24, padding=200), model="led")
    assert not any(map(is_summary, world.model.requests))
    jobs = talk(world, ["And now?"], jobs[-1], model="tiny")
    *summaries, request = world.model.requests
    assert len(summaries) == 4
    unseen = int(re.search(r"cannot see (\d+) earlier", json.dumps(request))[1])
    assert len(known(request)) + unseen == 24
    talk(world, ["And now?"], jobs[-1], model="tiny")
    assert known(world.model.requests[-1]) == set(range(24))


def test_an_empty_or_endless_summary_does_no_harm(world):
    for said in ("", Reply("word " * 5000, end="length")):
        jobs = talk(world, facts(0, 2, padding=300))
        world.model.play(said, "Yes.")
        assert world.owner.ask("And?", follows=jobs[-1], model="tiny")["answer"] == "Yes."
        opening = world.model.requests[-1]["messages"][1]["content"]
        assert ("word word" if said else "FACT0") in opening
        assert len(opening) < 1600


def test_a_request_that_cannot_fit_is_refused_and_spoils_nothing(world):
    (first,) = talk(world, facts(0, 1))
    world.model.play()
    job = world.owner.ask("word " * 6000, follows=first)
    assert (job["status"], world.model.requests) == ("failed", [])
    assert "more than the model can hold" in job["answer"]
    talk(world, ["And now?"], first)
    assert known(world.model.requests[-1]) == {0}


def next_page(request):
    """Does as the note says."""
    if not (more := last_result(request).get("more")):
        return "That was all."
    result, offset = re.search(r"result (\w+) and offset (\d+)", more).groups()
    return call("job_page", result=result, offset=int(offset))


def test_a_large_result_is_read_page_by_page_while_the_old_pages_shrink(world):
    text = "".join(f'Line {n} says “ü” and "more".\n' for n in range(1200))
    (world.notes / "long.md").write_text(text)
    world.model.play(call("files_read", path="long.md"), *[next_page] * 12)
    job = world.owner.ask("Read it all")
    assert job["answer"] == "That was all."
    pages = [last_result(request) for request in world.model.requests[1:]]
    assert "".join(page["text"] for page in pages) == text
    assert len(pages) > 5
    assert all(p["text"].endswith("\n") and p["untrusted_fields"] == ["text"] for p in pages)
    assert all(len(json.dumps(r, ensure_ascii=False)) < 6144 * 3.3 for r in world.model.requests)
    *_, before, last = (
        [len(m["content"]) for m in request["messages"] if m["role"] == "tool"]
        for request in world.model.requests
    )
    assert max(before[0], last[0]) < 800 < 4000 < before[-1]
    assert json.dumps(job["events"]).count("Line 1100 ") <= 2

    name = re.search(r"result (\w+)", pages[0]["more"])[1]
    wanted = ((name, 0), (name, 10**6), ("r0", 0))
    calls = [("job_page", {"result": result, "offset": offset}) for result, offset in wanted]
    world.model.play(Reply(calls=calls), "Yes.")
    world.owner.ask("And its start?", follows=job["job"])
    again, *errors = (json.loads(m["content"]) for m in world.model.requests[1]["messages"][-3:])
    assert again == pages[0]
    assert [each["error"]["code"] for each in errors] == ["invalid_argument", "not_found"]


def returned(data, **arguments):
    asked = ToolCall(tool="t", arguments=arguments)
    return Returned(asked, json.dumps(data, ensure_ascii=False), "", data=data)


TEXTS = st.builds(str.__mul__, st.text(max_size=12), st.integers(0, 900))
RESULTS = st.dictionaries(
    st.sampled_from("abc"), TEXTS | st.lists(st.fixed_dictionaries({"t": TEXTS}), max_size=9)
)


@settings(max_examples=60)
@given(RESULTS, st.integers(1500, 5000))
def test_the_pages_of_any_result_add_up_to_it(data, room):
    whole = paging.Whole.of(returned(data))
    read, more = whole.long[:0], True
    while more:
        page = whole.page(len(read), room)
        piece, more = page[whole.field], page.get("more")
        assert paging.weight(piece) <= room + 2
        assert piece or not more
        read += piece
    assert (
        json.loads(read) if whole.field == "json" else {**whole.rest, whole.field: read}
    ) == data


@settings(max_examples=40)
@given(st.lists(st.tuples(RESULTS, TEXTS), max_size=12), st.integers(2500, 6000))
def test_a_job_of_any_results_and_arguments_fits(steps, room):
    results = [returned(data, text=text.encode("ascii", "ignore").hex()) for data, text in steps]
    job = Exchange("Go", datetime.now(UTC), [Step(Turn(calls=[r.call]), [r]) for r in results])
    (shown,) = fitting.fitted([job], 6000, room)
    assert shown.tokens <= room
    assert len([json.loads(step.results[0].content) for step in shown.steps]) == len(steps)
