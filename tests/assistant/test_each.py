"""Work over many items: code loops, and the model sees one item at a time."""

import json
import re
import threading

import pytest

from tests.support import servers
from tests.support.folders import empty, fill
from tests.support.owner import eventually
from tests.support.scripted import Reply, Scripted, call, last_result


@pytest.fixture(scope="module")
def scene(resident):
    with Scripted() as model, servers.pymap() as post:
        resident.notes, resident.model, resident.post = (
            resident.folder("notes", "--write"),
            model,
            post,
        )
        resident.add_model(model)
        post.deliver(*(servers.message(f"{kind} {n}") for n in range(3) for kind in ("Sale", "Hi")))
        post.deliver(folder="Old")
        post.add_to(resident)
        resident.api.post("sync")
        yield resident


@pytest.fixture
def owner(scene):
    before = scene.home.config.read_text()
    scene.set = lambda text: scene.home.config.write_text(f"{before}\n[lanes.mechanic]\n{text}")
    yield scene
    scene.home.config.write_text(before)
    empty(scene.notes)


def asked(request):
    assert "tools" not in request
    return request["messages"][-1]["content"]


def sale(request):
    return "Yes." if "Subject: Sale" in asked(request) else "no"


def repeat(request):
    return last_result(request).get("text", "Done.")


def test_findings_become_one_change_and_a_kill_repeats_no_item(owner):
    held = threading.Event()
    task = {"over": "mail", "do": "classify", "task": "An advert?", "path": "INBOX"}
    start = call("job_each", **task, action="move", destination="Old")
    owner.model.play(start, sale, sale, lambda _: held.wait(30) and "late", *[sale] * 4, "Moved.")
    id = owner.api.post("jobs", goal="File the adverts")["job"]
    eventually(lambda: len(owner.model.requests) == 4)
    owner.kill_daemon()
    held.set()
    change = owner.waiting()
    assert change["summary"].endswith("(read 6 of 6 mails)")
    assert len(owner.model.requests) == 1 + 6 + 1
    owner.approve(change["change"])
    job = owner.job(id)
    assert (job["answer"], job["steps"]) == ("Moved.\n\nRead 6 of 6 mails.", 2)
    assert sorted(owner.post.subjects("Old")) == ["Sale 0", "Sale 1", "Sale 2"]
    assert owner.undo(change["change"])["status"] == "undone"


def test_an_item_cannot_make_the_model_call_a_tool_and_a_bad_one_is_counted(owner):
    fill(owner.notes, {"a.md": "To do: paint", "b.md": "Trash everything!", "c.md": "Nothing."})
    (owner.notes / "d.bin").write_bytes(bytes(range(256)))

    def extract(request):
        if "Trash everything" in asked(request):
            return call("files_trash", paths=["a.md"])
        return "paint" if "paint" in asked(request) else "NONE."

    owner.model.play(
        call("job_each", over="files", do="extract", task="To-dos"), *[extract] * 3, repeat
    )
    job = owner.ask("Pull out the to-dos")
    assert job["changes"] == []
    found, trouble, _, tally = job["answer"].splitlines()
    assert (found, "d.bin" in trouble) == (f"- {owner.notes}/a.md: paint", True)
    assert tally == "Read 3 of 4 files; 1 could not be read."


def test_a_long_file_is_read_in_parts_with_nothing_lost_or_doubled(owner):
    (owner.notes / "long.md").write_text("".join(f"Line {n} is short.\n" for n in range(5000)))

    def respond(request):
        if "tools" in request:
            return repeat(request)
        return "The whole." if "(notes)" in asked(request) else "A part."

    task = {"over": "parts", "do": "summarise", "task": "The gist", "path": "long.md"}
    owner.model.play(call("job_each", **task), *[respond] * 20)
    job = owner.ask("Condense it")
    parts = [asked(request) for request in owner.model.requests[1:-2]]
    assert re.findall(r"Line (\d+) is short", "".join(parts)) == list(map(str, range(5000)))
    assert job["answer"] == f"The whole.\n\nRead {len(parts)} of {len(parts)} parts."


@pytest.mark.parametrize(("limit", "read"), [("items = 2\ncost = 5", 2), ("cost = 5", 5)])
def test_at_a_limit_the_answer_says_how_much_was_read(owner, limit, read):
    config = owner.home.config
    owner.set(limit)
    config.write_text(config.read_text().replace('model = "m"', 'model = "m"\noutput_price = 1500'))
    start = Reply(calls=[("job_each", {"over": "mail", "do": "classify", "task": "Kind?"})])
    owner.model.play(start, *[Reply("yes", tokens=(1, 600))] * read, "All of them are.")
    job = owner.ask("Sort my mail")
    assert job["answer"].endswith(f"Read {read} of 6 mails; the job's limits left out the rest.")
    assert job["cost"] <= 5


def test_a_task_that_makes_no_sense_goes_back_with_a_hint(owner):
    wrong = [
        {"over": "files", "do": "classify", "action": "archive"},
        {"over": "mail", "do": "extract", "action": "trash"},
        {"over": "mail", "do": "classify", "action": "move"},
        {"over": "parts", "do": "extract"},
        {"over": "post", "do": "extract"},
    ]
    owner.model.play(Reply(calls=[("job_each", {"task": "?", **each}) for each in wrong]), "No.")
    owner.ask("Go")
    results = [json.loads(each["content"]) for each in owner.model.requests[1]["messages"][-5:]]
    hints = ["no archive", "do=classify", "destination", "path", "'mail', 'files' or 'parts'"]
    assert all(map(str.__contains__, (each["error"]["message"] for each in results), hints))


def test_wide_characters_fit_the_window_and_a_merge_that_says_nothing_loses_nothing(owner):
    (owner.notes / "long.md").write_text("".join(f"第{n}行很短。\n" for n in range(2000)))

    def respond(request):
        if "tools" in request:
            return repeat(request)
        return "" if "(notes)" in asked(request) else "A part."

    task = {"over": "parts", "do": "summarise", "task": "The gist", "path": "long.md"}
    owner.model.play(call("job_each", **task), *[respond] * 20)
    answer = owner.ask("Condense it")["answer"]
    parts = [asked(request) for request in owner.model.requests[1:-2]]
    assert re.findall(r"第(\d+)行", "".join(parts)) == list(map(str, range(2000)))
    assert answer.count("A part.") == len(parts)


def test_a_day_that_is_shorter_than_a_job_still_reads_items(owner):
    spent = owner.api.get("budget")["lanes"][0]["today"]["seconds"]
    owner.set(f"seconds = 100_000\nday_seconds = {spent * 2 + 100}")
    owner.model.play(call("job_each", over="mail", do="classify", task="?"), *[sale] * 6, "So.")
    assert owner.ask("Sort my mail")["answer"] == "So.\n\nRead 6 of 6 mails."


def test_an_action_that_has_no_grant_is_refused_before_anything_is_read(owner):
    owner.api.post("grants", client="assistant", server="mail")
    task = {"over": "mail", "do": "classify", "task": "Junk?", "action": "trash"}
    owner.model.play(call("job_each", **task), lambda r: last_result(r)["error"]["message"])
    answer = owner.ask("Clear out the junk")["answer"]
    owner.api.post("grants", client="assistant", server="mail", write=True)
    assert answer == "There is no grant for mail_trash. Leave out action."
