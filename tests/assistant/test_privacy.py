import json

import pytest
import tomlkit

from tests.support import diaries, servers
from tests.support.scripted import Reply, Scripted, call


@pytest.fixture(scope="module")
def scene(resident):
    with Scripted() as near, Scripted() as far:
        resident.add_model(near, "near")
        resident.add_model(far, "far", "--remote", "--lane", "genius")
        yield resident, near, far


def add_folder(owner, name, **more):
    (path := owner.root / name).mkdir(parents=True, exist_ok=True)
    (path / "diary.md").write_text("PRIVATE")
    owner.api.post("sources", name=str(path), source={"kind": "folder", **more}, write=True)
    return path


def reading(owner, near, path):
    near.play(call("files_read", path=str(path / "diary.md")), "Read.")
    job = owner.ask("Read")["job"]
    assert "PRIVATE" in json.dumps(near.requests)
    return job


def assert_stays(owner, far, job, **how):
    far.play("Leaked.")
    refused = owner.ask("Go on", follows=job, **(how or {"model": "far"}))
    assert (refused["status"], far.requests) == ("failed", [])
    assert "local-only" in refused["answer"]
    assert owner.api.get("privacy", job=refused["job"])["providers"] == []


def test_what_went_where_is_listed_with_its_items(owner, model, tmp_path):
    docs, private = add_folder(owner, "docs"), add_folder(owner, "private", local_only=True)
    (docs / "rent.md").write_text("The rent is 900.")
    (feed := tmp_path / "home.ics").write_text(diaries.ics(diaries.event("Dentist")))
    owner.api.post("sources", name="home", source={"kind": "calendar", "ics": str(feed)})
    owner.add_model(model, "near")
    owner.add_model(model, "far", "--remote")
    with servers.maildir() as post:
        post.deliver(servers.message("The van"))
        post.add_to(owner)
        owner.api.post("sync")
        model.play(call("files_read", path="rent.md"), "It is 900.")
        first = owner.ask("What is the rent?")["job"]
        assert owner.run("privacy").stdout.splitlines() == [
            "Nothing has gone to a remote model.",
            f"Local-only sources: {private}",
        ]
        days = {"start": "2027-03-01", "end": "2027-03-02"}
        looks = Reply(calls=[("mail_search", {}), ("calendar_list", days)])
        model.play(looks, Reply("Refused.", status=400))
        second = owner.ask("And then?", follows=first, model="far")
    assert second["status"] == "failed"

    found = owner.json("privacy", "--job", second["job"])
    (total,) = found["providers"]
    assert (total["provider"], f"http://{total['host']}") == ("openai", model.url)
    assert (total["requests"], total["sources"]) == (2, [str(docs), "home", "post"])
    assert 0.7 < total["bytes"] / len(json.dumps(model.requests)) < 1.3
    early, late = found["requests"]
    assert early["items"] == [{"kind": "file", "name": str(docs / "rent.md")}]
    assert sorted(item["kind"] for item in late["items"]) == ["event", "file", "mail"]
    listed = owner.run("privacy", "--since", "1d").stdout
    assert all(name in listed for name in ("2 requests", "rent.md", "The van", "Dentist"))
    assert owner.api.get("privacy", job=first)["providers"] == [total]
    assert owner.api.get("privacy", since="2999-01-01")["providers"] == []

    owner.api.post("forget", all=True)
    found = owner.api.get("privacy", since="1d")
    assert found["providers"] == [total]
    assert {item["kind"] for each in found["requests"] for item in each["items"]} == {"job"}


def test_no_flag_restart_removal_or_forgetting_lets_a_conversation_out(scene):
    owner, near, far = scene
    job = reading(owner, near, private := add_folder(owner, "one", local_only=True))
    assert_stays(owner, far, job)
    assert "local-only" in owner.fails("ask", "Go on", "--continue", "--lane", "genius")
    assert far.requests == []
    owner.api.post("remove", names=[str(private)])
    owner.kill_daemon()
    assert_stays(owner, far, job, lane="genius")
    assert owner.api.post("forget", all=True)["jobs"]
    assert_stays(owner, far, job)
    assert owner.ask("Something new", model="far")["status"] == "succeeded"


def test_a_model_that_turns_remote_while_its_job_waits_gets_nothing(scene):
    owner, near, far = scene
    note = str(add_folder(owner, "two", local_only=True) / "diary.md")
    owner.add_model(near, "turncoat")
    near.play(call("files_read", path=note), call("files_write", path=note, text="New"))
    job = owner.ask("Rewrite", model="turncoat")["job"]
    owner.add_model(far, "turncoat", "--remote")
    far.play("Leaked.")
    owner.approve(owner.waiting()["change"])
    assert "local-only" in owner.job(job)["answer"]
    assert far.requests == []


@pytest.mark.parametrize("marked", ["", "inner"])
def test_a_mark_set_by_hand_reaches_back_and_outlasts_itself(scene, marked):
    owner, near, far = scene
    (inner := add_folder(owner, f"three{marked}") / "inner").mkdir()
    (inner / "diary.md").write_text("PRIVATE")
    job, config = reading(owner, near, inner), owner.home.config.read_text()
    edited = tomlkit.parse(config)
    edited["sources"][str(inner.parent / marked)] = {"kind": "folder", "local_only": True}
    owner.home.config.write_text(tomlkit.dumps(edited))
    assert_stays(owner, far, job)
    # An inner one has no grant of its own, and is reached through the folder around it.
    later = reading(owner, near, inner)
    owner.home.config.write_text(config)
    assert_stays(owner, far, job)
    assert_stays(owner, far, later)


def test_a_local_only_calendar_read_as_a_file_counts(scene):
    owner, near, far = scene
    (file := add_folder(owner, "four") / "own.ics").write_text(
        diaries.ics(diaries.event("PRIVATE"))
    )
    source = {"kind": "calendar", "ics": str(file), "local_only": True}
    owner.api.post("sources", name="own", source=source)
    near.play(call("files_read", path=str(file)), "Read.")
    assert_stays(owner, far, owner.ask("Read")["job"])
