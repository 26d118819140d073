import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from assistant.client import API_REVISION, ROOT, Client, Condition, stamp
from launchd import upgrade
from tests.support.folders import fill
from tests.support.owner import eventually
from tests.support.scripted import Reply


def upgraded(owner):
    """As if other files had been installed since the daemon loaded its own."""
    said = Condition.read(owner.home)
    said._replace(stamp="older").write(owner.home)
    return said.pid


def test_the_stamp_follows_the_code_and_not_its_caches(tmp_path):
    fill(tmp_path, {"assistant/a.py": "one", "vault/b.py": "two"})
    before = stamp(str(tmp_path))
    fill(tmp_path, {"assistant/__pycache__/a.pyc": "", "assistant/.#a.py": ""})
    assert stamp(str(tmp_path)) == before
    os.utime(tmp_path / "vault/b.py", (1, 1))
    assert before != stamp(str(tmp_path)) != stamp(str(tmp_path / "gone"))


@pytest.mark.parametrize(
    ("api", "root", "same_files", "outdated"),
    [
        (0, ROOT, True, False),
        (0, ROOT, False, True),
        (-1, "/other", True, True),
        (0, "/other", True, False),
        (0, "/other", False, True),
        (1, "/other", False, False),
        # An app that has been open since before the upgrade.
        (1, ROOT, True, False),
    ],
)
def test_only_an_older_daemon_is_replaced(api, root, same_files, outdated):
    said = Condition("running", 7, root, stamp(root) if same_files else "older")
    status = {"pid": 7, "api": API_REVISION + api, "manager": None}
    assert upgrade.outdated(status, said) == outdated


@pytest.mark.parametrize("released", [False, True])
def test_it_is_replaced_between_changes(released, owner, post, monkeypatch, capsys):
    owner.home.config.write_text(owner.home.config.read_text().replace("ds = 0", "ds = 600"))
    client = owner.api
    post.add_to(owner)
    change = owner.propose("mail_send", to=["kim@example.test"], subject="Hello", body="Hello")
    with ThreadPoolExecutor(5) as pool:
        pool.submit(client.post, "changes", change, "approve")
        eventually(lambda: owner.change(change)["status"] == "approved")
        old = Condition.read(owner.home).pid if released else upgraded(owner)
        if released:
            as_released(old, monkeypatch)
        assert owner.api.get("status")["pid"] == old
        assert f"restarted once change {change} has ended" in capsys.readouterr().err
        owner.api.post("changes", change, "cancel")
        (new,) = set(pool.map(lambda _: owner.api.get("status")["pid"], range(4)))
    assert (new != old, post.received) == (True, [])


def as_released(pid, monkeypatch):
    """The first release says less in its status, and cannot be asked to retire."""
    get, post = Client.get, Client.post

    def older_get(self, *route, **query):
        found = get(self, *route, **query)
        if route == ("status",) and found["pid"] == pid:
            del found["manager"]
        return found

    def older_post(self, *route, **body):
        return post(self, *(["unknown"] if route == ("retire",) else route), **body)

    monkeypatch.setattr(Client, "get", older_get)
    monkeypatch.setattr(Client, "post", older_post)


def test_the_relay_replaces_it_too_and_a_job_goes_on(owner, model):
    owner.add_model(model)
    held = threading.Event()
    model.play(Reply(pieces=(str(held.wait(60)) for _ in "1")), "Heard.")
    job = owner.api.post("jobs", goal="Say something")["job"]
    eventually(lambda: model.requests)
    old = upgraded(owner)
    ping = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "ping"})
    assert owner.run("mcp", "all", "--client", "c", stdin=ping + "\n").returncode == 0
    held.set()
    assert Condition.read(owner.home).pid != old
    assert owner.job(job)["answer"] == "Heard."
