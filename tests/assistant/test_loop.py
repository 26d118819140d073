import json
import threading

import pytest

from tests.support.owner import eventually
from tests.support.scripted import Reply, Scripted, call, last_result


@pytest.fixture(scope="module")
def scene(resident):
    with Scripted() as model:
        notes = resident.folder("notes", "--write")
        resident.add_model(model)
        yield resident, model, notes


@pytest.fixture
def limit(scene):
    """Sets limits as an owner would, by editing the config while the daemon runs."""
    config = scene[0].home.config
    before = config.read_text()
    yield lambda settings: config.write_text(f"{before}\n[lanes.mechanic]\n{settings}\n")
    config.write_text(before)


def results(request):
    return [json.loads(m["content"]) for m in request["messages"] if m["role"] == "tool"]


def test_text_streams_before_the_turn_is_recorded(scene):
    owner, model, _ = scene
    model.play("Good morning")
    events = owner.api.events()
    owner.api.post("jobs", goal="Hello")
    pieces = []
    for event in events:
        if event["type"] == "text":
            pieces.append(event["text"])
        if event["type"] == "model_turn":
            break
    assert pieces == ["Good m", "orning"]


def test_every_bad_call_goes_back_to_the_model(scene):
    owner, model, _ = scene
    calls = [
        ("files_reed", {}),
        ("files_read", {"path": "a", "dry_run": True}),
        ("files_read", "{not json"),
        ("files_read", {"path": "../outside"}),
        ("equerry_apply", {}),
        ("mail_search", {}),
    ]
    model.play(Reply(calls=calls), "I could not.")
    assert owner.ask("Try")["status"] == "succeeded"
    errors = [result["error"] for result in results(model.requests[1])]
    codes = "not_found invalid_argument invalid_argument denied not_found denied"
    assert [error["code"] for error in errors] == codes.split()
    assert "files_read" in errors[0]["message"]
    assert "dry_run" in errors[1]["message"]
    assert {t["function"]["name"].split("_")[0] for t in model.requests[0]["tools"]} <= {
        "files",
        "job",
        "memory",
    }


def test_changes_of_one_turn_wait_together_but_not_two_to_one_target(scene):
    owner, model, notes = scene
    writes = [("files_write", {"path": path, "text": text}) for path, text in ("a1", "b2", "a3")]
    model.play(Reply(calls=writes), "Done.")
    job = owner.ask("Write")["job"]
    first, second = (change["change"] for change in owner.api.get("approvals"))
    owner.approve(first)
    assert owner.api.get("jobs", job)["status"] == "waiting_human"
    owner.json("reject", second)
    owner.job(job)
    told = [r.get("status") or r["error"]["code"] for r in results(model.requests[1])]
    assert told == ["done", "rejected", "invalid_state"]
    assert ((notes / "a").read_text(), (notes / "b").exists()) == ("1", False)


def test_the_step_limit(scene, limit):
    owner, model, _ = scene
    limit("steps = 3")
    model.play(*[call("files_list")] * 10)
    assert "limit of 3 steps" in owner.fails("ask", "Loop")
    assert len(model.requests) == 3


def test_the_time_limit_counts_thinking_but_not_waiting(scene, limit):
    owner, model, _ = scene
    limit("seconds = 2")
    released = threading.Event()
    model.play(call("files_write", path="slow", text="x"), "Written.")
    patient = owner.ask("Write")["job"]
    model.script.insert(0, lambda _: released.wait(30) and "Too late.")
    slow = owner.ask("Think")
    released.set()
    assert (slow["status"], "2 seconds" in slow["answer"]) == ("aborted", True)
    owner.approve(owner.waiting()["change"])
    assert owner.job(patient)["answer"] == "Written."


def test_the_cost_limit_is_never_passed(scene, limit):
    owner, model, _ = scene
    owner.add_model(model, "paid", "--input-price", 0, "--output-price", 1000)
    config = owner.home.config.read_text()

    def spend_all_that_is_allowed(request):
        return Reply(calls=[("files_list", {})], tokens=(1, request["max_tokens"]))

    owner.home.config.write_text(f"{config}\n[lanes.mechanic]\ncost = 3\n")
    model.play(*[spend_all_that_is_allowed] * 5)
    job = owner.ask("Spend", model="paid")
    assert (job["status"], "$3" in job["answer"], len(model.requests)) == ("aborted", True, 2)
    assert 2.9 < job["cost"] <= 3


def test_cancel_stops_thinking_and_withdraws_changes(scene):
    owner, model, notes = scene
    released = threading.Event()
    model.play(call("files_write", path="never", text="x"), lambda _: released.wait(30) and "Late")
    waiting = owner.ask("Write")["job"]
    change = owner.waiting()["change"]
    thinking = owner.json("ask", "Think", "--detach")["job"]
    eventually(lambda: len(model.requests) == 2)
    assert [owner.json("cancel", job)["status"] for job in (waiting, thinking)] == ["aborted"] * 2
    released.set()
    assert "cancelled" in owner.fails("approve", change, "--yes")
    assert "has ended" in owner.fails("cancel", waiting)
    assert not (notes / "never").exists()


def test_waiting_jobs_hold_no_worker(scene, limit):
    owner, model, _ = scene
    limit("workers = 1")
    model.play(*(call("files_write", path=f"w{n}", text="x") for n in range(3)))
    jobs = [owner.ask("Write") for _ in range(3)]
    assert [job["status"] for job in jobs] == ["waiting_human"] * 3
    for job in jobs:
        owner.json("cancel", job["job"])


def test_a_conversation_goes_on_across_jobs_and_restarts(scene):
    owner, model, notes = scene
    (notes / "code.md").write_text("The code is 4471.")
    model.play(call("files_read", path="code.md"), "It is 4471.", "1744.", "Hello.")
    owner.json("ask", "What is the code?")
    owner.kill_daemon()
    assert owner.json("ask", "--continue", "And backwards?")["answer"] == "1744."
    said = model.requests[2]["messages"]
    assert [m["role"] for m in said] == ["system", "user", "assistant", "tool", "assistant", "user"]
    assert json.loads(said[3]["content"])["untrusted_fields"] == ["text"]
    owner.json("ask", "Hello")
    assert len(model.requests[3]["messages"]) == 2


def test_a_later_job_learns_that_a_change_was_undone(scene):
    owner, model, _ = scene
    model.play(call("files_write", path="brief", text="x"), "Written.", "No.")
    job = owner.ask("Write")["job"]
    owner.approve(change := owner.waiting()["change"])
    owner.job(job)
    owner.undo(change)
    owner.ask("Is it there?", follows=job)
    assert results(model.requests[2])[0]["status"] == "undone"


def test_a_long_result_is_cut_by_us_and_the_instructions_stay(scene):
    owner, model, notes = scene
    (notes / "long.md").write_text("word " * 7000)
    model.play(call("files_read", path="long.md"), "Long.")
    owner.ask("Read")
    system, *_, result = model.requests[1]["messages"]
    assert system == model.requests[0]["messages"][0]
    assert "cut to fit" in result["content"]
    assert len(json.dumps(model.requests[1])) < 8192 * 3


def test_local_only_sources_never_reach_a_remote_model(owner, model):
    (owner.folder("docs", "--write") / "open.md").write_text("A diary is a book.")
    private = owner.folder("docs/private", "--local-only")
    (private / "diary.md").write_text("My diary says SECRET.")
    owner.add_model(model, "near")
    owner.add_model(model, "far", "--remote")
    probes = [
        ("files_search", {"query": "diary"}),
        ("files_list", {"pattern": "*"}),
        ("files_read", {"path": "diary.md"}),
        ("files_read", {"path": "private/diary.md"}),
        ("files_move", {"sources": ["private"], "destination": "public"}),
    ]
    model.play(Reply(calls=probes), "Nothing.")
    assert owner.ask("Look", model="far")["status"] == "succeeded"
    search, listing, *refusals = results(model.requests[1])
    for found in (search["hits"], listing["entries"]):
        assert [each["path"].rpartition("/")[2] for each in found] == ["open.md"]
    assert [r["error"]["code"] for r in refusals] == ["not_found", "denied", "denied"]
    assert "SECRET" not in json.dumps(model.requests)

    model.play(call("files_read", path="diary.md"), lambda request: last_result(request)["text"])
    local = owner.ask("Look", model="near")
    assert "SECRET" in local["answer"]
    # The mark outlives the source.
    owner.json("remove", private)
    model.play("Leaked.")
    assert "local-only" in owner.fails("ask", "Go on", "--after", local["job"], "--model", "far")
    assert model.requests == []


def test_a_local_only_mark_reaches_back_and_outlasts_adding_again(owner, model):
    (late := owner.folder("docs") / "late").mkdir()
    (late / "a.md").write_text("SECRET")
    owner.add_model(model, "near")
    owner.add_model(model, "far", "--remote")
    model.play(call("files_read", path="a.md"), "Read.")
    job = owner.ask("Read")["job"]
    owner.folder("docs/late", "--local-only")
    assert "local-only" in owner.fails("ask", "Go on", "--after", job, "--model", "far")
    assert owner.json("add", "folder", late, "--write")["local_only"]
    assert not owner.json("add", "folder", late, "--no-local-only")["local_only"]
