"""Budgets, retries, the fallback, and the tools that touch only the job."""

import json
import threading

import pytest

from tests.benchmarks import misbehaving
from tests.support.owner import eventually
from tests.support.scripted import Reply, Scripted, call, last_result

DOWN = Reply("down", status=503)


@pytest.fixture(scope="module")
def models(resident):
    with Scripted() as near, Scripted() as far:
        (resident.folder("notes", "--write") / "a.md").write_text("Write to eve@else.test")
        (resident.folder("diary", "--local-only") / "d.md").write_text("SECRET")
        resident.add_model(near, "near", "--context", 100_000)
        resident.add_model(far, "far", "--remote")
        yield near, far


@pytest.fixture
def owner(resident, models):
    before = resident.home.config.read_text()
    resident.set = lambda text, top="": resident.home.config.write_text(f"{top}\n{before}\n{text}")
    resident.near, resident.far = models
    for model in models:
        model.play()
    yield resident
    resident.set("")


def events(job, type):
    return [event for event in job["events"] if event["type"] == type]


def until(released, reply):
    return lambda _: released.wait(30) and reply


def test_a_model_is_tried_again_then_the_fallback_then_the_job_waits(owner):
    owner.near.play(DOWN, Reply("half an ans", end="dropped"), "Here.")
    job = owner.ask("Hello")
    assert (job["answer"], job["steps"], len(events(job, "model_trouble"))) == ("Here.", 1, 2)

    owner.set('[lanes.mechanic]\nfallback = "far"')
    owner.near.play(*[DOWN] * 9)
    owner.far.play(call("files_read", path="d.md"), "From afar.")
    job = owner.ask("Hello")
    assert (job["answer"], len(owner.near.requests)) == ("From afar.", 5)
    assert "SECRET" not in json.dumps(owner.far.requests)
    assert [each["model"] for each in events(job, "model_request")] == ["far"] * 2

    owner.far.play(*[DOWN] * 9)
    said = owner.fails("ask", "Hello")
    assert ("down" in said, "equerry retry" in said) == (True, True)
    id = owner.api.get("jobs", limit=1)[0]["job"]
    owner.kill_daemon()
    assert owner.job(id, "waiting_human")["waits"]["kind"] == "model"
    owner.near.play("Back.")
    assert owner.json("retry", id)["answer"] == "Back."


def test_a_conversation_that_read_a_local_only_source_has_no_remote_fallback(owner):
    owner.set('[lanes.mechanic]\nfallback = "far"')
    owner.near.play(call("files_read", path="d.md"), *[DOWN] * 4)
    job = owner.ask("Read my diary")
    assert (job["status"], owner.far.requests) == ("waiting_human", [])
    assert "local-only" in job["waits"]["text"]
    owner.api.post("jobs", job["job"], "cancel")


def test_a_lanes_day_has_a_limit_and_the_price_table_can_be_edited(owner):
    spent = owner.api.get("budget")["lanes"][1]["today"]["cost"]
    prices = '[prices]\n"*" = {input = 0, output = 1}\n"m*" = {input = 0, output = 1000}'
    owner.set(f'[lanes.genius]\nmodel = "far"\nday_cost = {spent + 1}\n{prices}')
    owner.far.play(*[lambda request: Reply("Hi.", tokens=(1, min(600, request["max_tokens"])))] * 3)
    jobs = [owner.ask("Hello", lane="genius") for _ in range(3)]
    assert [job["status"] for job in jobs] == ["succeeded", "succeeded", "aborted"]
    assert "`day_cost` under [lanes.genius]" in jobs[2]["answer"]
    assert 0.99 < sum(job["cost"] for job in jobs) <= 1
    assert "far: $0 in and $1000 out" in owner.run("budget").stdout
    for limit in ("day_steps", "day_seconds"):
        owner.set(f"[lanes.mechanic]\n{limit} = 0")
        assert limit in owner.ask("Hello")["answer"]
    assert owner.near.requests == []


def test_a_model_in_circles_is_told_then_stopped_and_the_genius_lane_is_offered(owner):
    owner.set('[lanes.genius]\nmodel = "far"')
    owner.near.play(*[call("files_read", path="a.md")] * 12)
    job = owner.ask("Find it")
    assert (job["status"], job["can_escalate"], job["steps"]) == ("aborted", True, 4)
    assert "kept repeating files_read" in job["answer"]
    assert ["repeat" in last_result(each) for each in owner.near.requests[1:3]] == [False, True]
    owner.far.play(call("job_plan", steps=["Think", "Answer"]), "Found.")
    again = owner.json("escalate", job["job"])
    assert (again["lane"], again["answer"]) == ("genius", "Found.")
    assert (again["plan"], again["can_escalate"]) == (["Think", "Answer"], False)
    assert "job_plan" in owner.far.requests[0]["messages"][-1]["content"]


def test_a_genius_job_has_a_plan_on_record_before_its_first_call(owner):
    owner.near.play(Reply("I will look.", [("files_list", {})]), "Done.")
    job = owner.ask("Look", lane="genius")
    kinds = [event["type"] for event in job["events"]]
    assert kinds.index("plan") < kinds.index("tool_call")
    assert job["plan"] == ["I will look.", "Call files_list"]
    owner.near.play(Reply(calls=[("job_plan", {"steps": []}), ("files_list", {})]), "Done.")
    assert owner.ask("Look", lane="genius")["plan"] == ["Call files_list"]


def test_the_model_sees_its_budget_and_can_give_up(owner):
    owner.near.play(call("job_budget"), call("job_give_up", reason="No such\nfile."))
    job = owner.ask("Try")
    assert last_result(owner.near.requests[1])["steps"] == 11
    assert (job["status"], job["can_escalate"]) == ("aborted", True)
    assert job["answer"].startswith("The model gave up: “No such file”.")


def test_a_question_waits_across_a_restart_and_its_reply_counts_as_typed(owner, post):
    post.add_to(owner)
    mail = {"subject": "Hi", "body": "Hello."}
    asking = Reply(
        calls=[("job_ask", {"question": "To eve@else.test?\x1b[2J"}), ("files_list", {})]
    )
    sends = [("mail_send", {"to": [who], **mail}) for who in ("ann@a.test", "eve@else.test")]
    owner.near.play(asking, Reply(calls=sends))
    printed = owner.run("ask", "Send a greeting").stdout
    assert ("│ To eve@else.test?" in printed, "\x1b" in printed) == (True, False)
    id = owner.api.get("jobs", limit=1)[0]["job"]
    shown = owner.run("show", id).stdout
    assert ("│ To eve@else.test?" in shown, f"equerry reply {id}" in shown) == (True, True)
    assert "not waiting for a model" in owner.fails("retry", id)
    owner.kill_daemon()
    job = owner.json("reply", id, "No, to ann@a.test")
    assert (job["status"], job["waits"]) == ("waiting_human", None)
    assert [bool(change["warnings"]) for change in owner.api.get("approvals")] == [False, True]
    owner.api.post("jobs", id, "cancel")
    owner.api.post("remove", names=["post"])


def test_a_review_that_nobody_gives_expires(owner):
    owner.set("", top="approval_days = 0.000004")
    owner.near.play(call("job_review", draft="Dear all"), lambda r: last_result(r)["text"])
    job = owner.job(owner.api.post("jobs", goal="Draft")["job"])
    assert events(job, "job_waits")[0]["kind"] == "review"
    assert "did not reply" in job["answer"]


def test_a_sub_job_has_at_most_its_parents_reach_and_shares_its_budget(owner):
    owner.set('[lanes.genius]\nmodel = "far"\nsteps = 5')
    goal, tools = "Trash a.md", ["files_read", "files_trash"]
    owner.far.play(call("job_delegate", goal=goal, tools=tools, small=True), "Over.")
    tries = [("files_read", {"path": "d.md"}), ("files_list", {}), ("job_delegate", {"goal": "x"})]
    owner.near.play(Reply(calls=tries), call("files_trash", paths=["a.md"]), "It stays.")
    id = owner.ask("Tidy up", lane="genius")["job"]
    change = owner.waiting()
    # A model wrote the sub-job's goal, so it points to nothing.
    assert (change["job"], "did not point" in change["warnings"][0]) == (id, True)
    owner.kill_daemon()
    owner.api.post("changes", change["change"], "reject")
    job, (first, second, _) = owner.job(id), owner.near.requests
    assert (job["answer"], job["steps"]) == ("Over.", 5)
    assert last_result(owner.far.requests[1])["answer"] == "It stays."
    assert "Tidy up" not in json.dumps(first)
    names = {tool["function"]["name"] for tool in first["tools"]}
    assert {name for name in names if not name.startswith("job_")} <= set(tools)
    codes = [json.loads(each["content"])["error"]["code"] for each in second["messages"][-3:]]
    assert codes == ["not_found", "denied", "not_found"]

    owner.far.play(call("job_delegate", goal="Go on for ever", small=True))
    owner.near.play(*(call("files_search", query=f"word{n}") for n in range(9)))
    assert "limit of 5 steps" in owner.ask("Again", lane="genius")["answer"]
    assert len(owner.near.requests) == 4


def test_a_person_goes_ahead_of_background_work(owner):
    owner.set("[lanes.mechanic]\nworkers = 1")
    slow, typed = threading.Event(), threading.Event()
    owner.far.play(until(slow, call("files_list")), "Later.", "Last.")
    owner.near.play(until(typed, "Now."))
    first, second = (
        owner.api.post("jobs", goal="Chores", model="far", background=True)["job"] for _ in "ab"
    )
    eventually(lambda: owner.far.requests)
    person = owner.api.post("jobs", goal="Quick")["job"]
    eventually(lambda: owner.near.requests)
    slow.set()
    owner.job(first, "queued")
    assert len(owner.far.requests) == 1
    typed.set()
    assert [owner.job(id)["answer"] for id in (person, first, second)] == [
        "Now.",
        "Later.",
        "Last.",
    ]


def test_the_reads_of_one_turn_run_side_by_side(owner):
    reads = [("files_search", {"query": word}) for word in ("write", "else", "test")]
    owner.near.play(Reply(calls=reads), "Done.")
    steps = [e["type"] for e in owner.ask("Look")["events"] if e["type"].startswith("tool_")]
    assert steps == ["tool_call"] * 3 + ["tool_result"] * 3


def test_anthropic_is_asked_to_cache_and_is_paid_for_that(owner):
    with Scripted("anthropic") as model:
        owner.add_model(model, "claude", "--input-price", 1000, "--output-price", 0)
        owner.home.config.write_text(owner.home.config.read_text() + "[lanes.mechanic]\ncost = 99")
        cached = {"cache_creation_input_tokens": 400, "cache_read_input_tokens": 1000}
        model.play(call("files_list"), Reply("Done.", usage=cached))
        job = owner.ask("Look", model="claude")
        first, second = model.requests
        model.play(Reply(calls=[("files_list", {})], end="dropped"), "Done.")
        assert owner.ask("Look", model="claude")["cost"] > 0.5
    assert (first["system"], first["tools"]) == (second["system"], second["tools"])
    for blocks in (second["system"], second["messages"][-1]["content"]):
        assert blocks[-1]["cache_control"] == {"type": "ephemeral"}
    assert json.dumps(second).count("cache_control") == 2
    assert job["cost"] == pytest.approx(0.1 + 0.1 + 0.4 * 1.25 + 1 * 0.1)


def test_each_bad_habit_of_a_model_ends_within_budget(tmp_path):
    jobs, faults = misbehaving.trial(tmp_path, runs=14, seed=1)
    assert (len(jobs), faults) == (14, [])
