"""Adding to a job's request while it is at work."""

import threading

import pytest

from capabilities.errors import EquerryError
from tests.support.owner import eventually
from tests.support.scripted import Reply, call, last_result


def test_steering_counts_as_typed_and_calls_from_before_it_are_sent_back(owner, model):
    owner.add_model(model)
    notes, seen = owner.folder("notes", "--write"), threading.Event()
    asking = "job_ask", {"question": "Sure?"}
    model.play(
        Reply(calls=[asking, ("files_write", {"path": "old.md", "text": "x"})]),
        lambda request: seen.wait(60) and "Too late.",
        call("files_write", path="new.md", text="https://typed.test/a"),
        "Done.",
    )
    job = owner.ask("Write old.md")["job"]
    owner.api.post("jobs", job, "steer", text="Call it new.md")
    owner.api.post("jobs", job, "reply", text="Yes")
    eventually(lambda: model.requests[1:])
    assert "was not made" in last_result(model.requests[1])["error"]["message"]

    steered = owner.json("steer", job, "Link to https://typed.test/a")
    seen.set()
    assert steered["status"] == "waiting_human"
    change = owner.waiting()
    assert (change["warnings"], [each["kind"] for each in change["origins"]]) == ([], ["typed"])
    owner.approve(change["change"])
    assert owner.job(job)["answer"] == "Done."
    assert [path.name for path in notes.iterdir()] == ["new.md"]
    request = model.requests[-1]["messages"][1]["content"]
    assert request.index("old.md") < request.index("new.md") < request.index("typed.test")

    with pytest.raises(EquerryError, match="has ended"):
        owner.api.post("jobs", job, "steer", text="More")
    assert [each["job"] for each in owner.json("conversations", "OLD", "done")] == [job]
    assert owner.api.get("conversations", query="absent") == []
