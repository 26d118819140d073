"""The web, SQL and git servers as the daemon runs them: at rest, displaced, killed, and private."""

import asyncio
import sys
import threading

import pytest

from assistant.supervisor import resting
from assistant.supervisor.forking import Template
from assistant.supervisor.process import child_environment
from capabilities import wire
from capabilities.grants import Scope
from capabilities.sources import Database
from tests.support import servers
from tests.support.github import FIX, NAME, GitHub
from tests.support.owner import eventually
from tests.support.scripted import call
from tests.support.sites import Site, reply

OTHER = """from mcp.server.mcpserver import MCPServer
server = MCPServer("git")
server.tool(name="status")(lambda: "theirs")
server.run()"""


@pytest.fixture
def github(owner):
    servers.program("bwrap")
    with GitHub(owner.root) as github:
        yield github


def test_a_server_stops_when_it_is_idle_and_starts_again(tmp_path, monkeypatch):
    monkeypatch.setattr(resting, "IDLE_SECONDS", 0.1)
    (tmp_path / "t.csv").write_text("a\n1\n")
    places = {"zone": "UTC", "data": str(tmp_path), "blobs": str(tmp_path)}
    sources = {"t": Database(path=str(tmp_path.resolve() / "t.csv"))}

    async def setup():
        return wire.Setup(sources=sources, secrets={"t": ""}, **places)

    async def pids():
        process = resting.RestingProcess("sql", setup, template := Template(child_environment()))
        try:
            for _ in range(2):
                context = wire.Context(scope=Scope(read=("t",)))
                said = await process.request("sql_query", {"query": "SELECT * FROM t"}, context, 60)
                assert said.checked()["rows"] == [[1]]
                yield process.pid
                while process.is_kept:
                    await asyncio.sleep(0.02)
                yield process.pid
        finally:
            await process.stop()
            await template.stop()

    async def seen():
        return [pid async for pid in pids()]

    first, between, second, last = asyncio.run(seen())
    assert (between, last, None in (first, second), first == second) == (None, None, False, False)


def test_a_third_party_server_named_git_keeps_its_name(owner, github):
    owner.json("add", "server", "git", then=[sys.executable, "-c", OTHER])
    assert owner.do("git_status")["result"]["output"] == "theirs"
    assert "third-party server is named git" in owner.fails("add", "repo", github.checkout)
    owner.json("remove", "git")
    github.add_to(owner)
    assert owner.read("git_status")["text"].startswith("## main")
    done = owner.run("add", "server", "git", "--", sys.executable, "-c", OTHER)
    assert "own git server is in use" in done.stderr


def killed_at(owner, site, path, id):
    """The request takes effect, and the daemon dies before the reply. Gives the outcome."""
    arrived, dead, usual = threading.Event(), threading.Event(), site.answer

    def answer(request):
        said = usual(request)
        if (request.method, request.path) == ("POST", path):
            arrived.set()
            dead.wait(60)
        return said

    site.answer = answer
    approving = threading.Thread(target=owner.run, args=("approve", id, "--yes"))
    approving.start()
    assert arrived.wait(60)
    owner.kill_daemon()
    dead.set()
    approving.join()
    site.answer = usual
    eventually(lambda: owner.change(id)["status"] != "started")
    assert [each.path for each in site.requests if each.method == "POST"].count(path) == 1
    return owner.change(id)


def test_a_kill_repeats_nothing(owner, github):
    github.add_to(owner, "--remote", f"{github.url}/shop.git")
    for name, path, status in (
        ("push", "/shop.git/git-receive-pack", "partial"),
        ("open", f"/repos/{NAME}/pulls", "done"),
    ):
        owner.read("git_branch", name=name, fresh=True)
        owner.read("git_patch", patch=FIX)
        id = owner.propose("git_pull_request", title="Fix")
        assert killed_at(owner, github, path, id)["status"] == status
        assert (f"equerry/{name}" in github.branches(), len(github.pulls)) == (True, name == "open")
    id = owner.propose("git_comment", number=7, body="Done.")
    assert killed_at(owner, github, f"/repos/{NAME}/issues/7/comments", id)["can_undo"]
    with Site() as site:
        site.pages["/"] = reply("Thanks")
        owner.json("add", "web", "--host", site.host)
        id = owner.propose("web_request", url=site.url, method="POST")
        assert killed_at(owner, site, "/", id)["status"] == "unknown"


def test_a_local_only_folder_takes_its_repo_and_database_with_it(owner, github, model):
    github.add_to(owner)
    (private := github.checkout / "private").mkdir()
    (private / "pay.csv").write_text("who,pay\nKim,90210\n")
    owner.json("add", "database", "pay", private / "pay.csv")
    owner.json("add", "folder", private, "--local-only")
    owner.add_model(model, "far", "--remote")
    model.play(call("git_status"), call("sql_query", query="SELECT * FROM pay"), "No.")
    results = [each for each in owner.ask("Look.")["events"] if each["type"] == "tool_result"]
    assert [each["error"]["code"] for each in results] == ["denied"] * 2
    assert "local-only" in owner.fails("fix", "shop", "7")


def test_an_account_named_web_is_private_and_so_is_a_preference(owner, model):
    with Site() as site:
        host = {"name": f"web:{site.host}", "source": {"kind": "host"}}
        owner.api.post("sources", **host)
        (calendar := owner.root / "days.ics").write_text("BEGIN:VCALENDAR\nEND:VCALENDAR\n")
        owner.json("add", "calendar", "web", "--ics", calendar)
        owner.add_model(model)
        fetch = call("web_fetch", url=site.url)
        model.play(call("calendar_calendars"), fetch)
        assert owner.ask("Look.")["status"] == "waiting_human"
        owner.api.post("memory", text="Call me Sam", kind="preference")
        model.play(fetch)
        assert (owner.ask("Look.")["status"], site.requests) == ("waiting_human", [])
