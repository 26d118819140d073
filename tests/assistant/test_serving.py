"""Other MCP clients use the four servers, through the real relay and the same gate."""

import json
import os
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx
import psutil
import pytest
from jsonschema import Draft202012Validator
from mcp import MCPError, types

from launchd import ondemand
from tests.support import diaries, node, servers
from tests.support.outside import ERAS, connected, outsider, over_http, signing, told
from tests.support.owner import Owner, eventually

WAIT = "client_wait_seconds = {}\n"
eras = pytest.mark.parametrize("era", ERAS)


@pytest.fixture(scope="module")
def world(tmp_path_factory):
    root = tmp_path_factory.mktemp("serving")
    with (
        servers.pymap() as post,
        diaries.radicale(root / "radicale") as diary,
        Owner(root, "send_hold_seconds = 0\n" + WAIT.format(45)) as owner,
    ):
        owner.post, owner.docs = post, owner.folder("docs", "--write", "--shell")
        (owner.docs / "plan.md").write_text("The walrus comes on Friday.\n")
        (owner.folder("private", "--local-only") / "pin.md").write_text("walrus 4711\n")
        post.deliver(servers.message("Walrus news"))
        post.add_to(owner)
        diary.add_to(owner)
        owner.do("calendar_create", title="Feed the walrus", start="today 23:00")
        owner.api.post("sync")
        yield owner


@pytest.fixture
def owner(world):
    config = world.home.config.read_text()
    yield world
    world.home.config.write_text(config)
    for known in world.api.get("clients"):
        world.api.post("clients", known["client"], "remove")
    world.post.received.clear()
    assert world.api.get("approvals") == []
    assert "Traceback" not in world.home.log.read_text()


def grant(owner, client, server="all", **more):
    owner.api.post("grants", client=client, server=server, **{"write": True} | more)


def impatient(owner):
    config = owner.home.config
    config.write_text(config.read_text().replace(WAIT.format(45), WAIT.format(0.2)))


def events(owner, since, type):
    last = owner.api.get("status")["seq"]
    for event in owner.api.events(after=since):
        yield from [event] * (event["type"] == type)
        if event.get("seq") == last:
            return


@eras
def test_the_sdk_lists_and_calls_all_four_servers(owner, era):
    grant(owner, "desk")
    calls = {
        "files": ("files_read", {"path": str(owner.docs / "plan.md")}, "comes on Friday"),
        "mail": ("mail_search", {"query": "walrus"}, "Walrus news"),
        "calendar": ("calendar_list", {"start": "today"}, "Feed the walrus"),
        "shell": ("shell_run", {"command": "cat plan.md"}, "comes on Friday"),
    }
    for server, (tool, arguments, expected) in calls.items():
        with outsider(owner, "desk", server, era) as desk:
            assert desk.client.protocol_version == era
            assert {name.split("_")[0] for name in desk.tools()} == {server, "change"}
            # The SDK checks the result against the tool's output schema.
            assert expected in json.dumps(desk.call(tool, **arguments))
            other = next(each[0] for each in calls.values() if each[0] != tool)
            assert desk.refused(other)["code"] == "not_found"


def test_every_tool_has_a_title_schemas_and_honest_hints(owner):
    grant(owner, "desk")
    grant(owner, "desk", "memory")
    grant(owner, "desk", "schedule")
    owner.api.post("grants", client="desk", server="calculate")
    with outsider(owner, "desk") as desk:
        tools = desk.tools()
        assert "wrod: " in desk.refused("files_search", query="a", wrod=1)["message"]
        assert desk.refused("change_outcome", change="c1", more=1)["code"] == "invalid_argument"
    assert len(tools) == len(owner.api.get("tools")) + 1
    for tool in tools.values():
        assert tool.title
        assert tool.input_schema["additionalProperties"] is False
        for schema in (tool.input_schema, tool.output_schema):
            Draft202012Validator.check_schema(schema)
            assert (schema["type"], "properties" in schema) == ("object", True)
        assert None not in tool.annotations.model_dump(exclude={"title"}).values()

    def hinted(hint):
        return {name for name, tool in tools.items() if getattr(tool.annotations, hint)}

    assert {"files_read", "mail_search", "calendar_list"} <= hinted("read_only_hint")
    assert {"files_write", "mail_trash", "shell_run"} <= hinted("destructive_hint")
    assert {"mail_send", "calendar_create", "shell_run"} <= hinted("open_world_hint")
    assert not hinted("read_only_hint") & (hinted("destructive_hint") | {"mail_draft"})


@eras
def test_a_client_starts_with_nothing_and_hears_of_each_grant(owner, era):
    heard = []

    async def hear(message):
        heard.append(type(message).__name__)

    async def listen(client, *, task_status):
        async with client.listen(tools_list_changed=True) as changes:
            task_status.started()
            async for change in changes:
                await hear(change)

    def after(change):
        heard.clear()
        change()
        eventually(lambda: any("Tool" in name for name in heard))
        return set(desk.tools())

    (inner := owner.docs / "shared").mkdir(exist_ok=True)
    (inner / "menu.md").write_text("walrus soup")
    plan = str(owner.docs / "plan.md")
    with outsider(owner, "desk", "files", era, message_handler=hear) as desk:
        listening = era > "2026" and desk.portal.start_task(listen, desk.client)[0]
        assert desk.tools() == {}
        refusal = desk.refused("files_read", path=plan)
        assert (refusal["code"], "equerry " in refusal["message"]) == ("denied", False)
        assert "`equerry grant desk files`" in owner.run("approvals").stdout
        reads = after(lambda: grant(owner, "desk", "files", write=False, scopes=[str(inner)]))
        assert ("files_read" in reads, "files_write" in reads) == (True, False)
        assert "desk" not in owner.run("approvals").stdout
        hits = desk.call("files_search", query="walrus")["hits"]
        assert [hit["path"] for hit in hits] == [str(inner / "menu.md")]
        assert desk.refused("files_read", path=plan)["code"] == "denied"
        assert "files_write" in after(lambda: grant(owner, "desk", "files"))
        assert "4711" not in json.dumps(desk.call("files_search", query="walrus"))
        assert after(lambda: owner.json("revoke", "desk")) == set()
        listening and listening.cancel()


@eras
def test_a_change_waits_in_the_queue_under_the_clients_name(owner, era):
    grant(owner, "desk")
    note, beats, since = owner.docs / f"{era}.md", [], owner.api.get("status")["seq"]

    async def beat(progress, total, message):
        beats.append(message)

    with outsider(owner, "desk", era=era) as desk:
        calling = desk.start("files_write", beat, path=str(note), text="hello")
        change = owner.waiting()
        eventually(lambda: any(change["change"] in message for message in beats))
        assert (change["client"], note.exists()) == ("desk", False)
        assert "Asked for by: desk" in owner.run("approvals").stdout
        owner.approve(change["change"])
        outcome = told(calling)
        assert (outcome["status"], outcome["change"]) == ("done", change["change"])
        calling = desk.start("files_trash", paths=[str(note)])
        owner.api.post("changes", owner.waiting()["change"], "reject", reason="I need it")
        assert told(calling)["reason"] == "I need it"
    assert note.read_text() == "hello"
    assert "[desk] " in owner.run("history", "--limit", 1).stdout
    assert [e["caller"]["holder"] for e in events(owner, since, "tool_call")] == ["desk"] * 2
    assert owner.undo(change["change"])["status"] == "undone"


def test_an_unanswered_call_says_so_and_a_retry_joins_it_across_a_restart(owner):
    impatient(owner)
    grant(owner, "desk")
    grant(owner, "other")
    mail = {"to": ["kim@example.test"], "subject": "Once", "body": "Only once."}
    with outsider(owner, "desk", era="2025-11-25") as desk, outsider(owner, "other") as other:
        first = desk.call("mail_send", **mail)
        assert (first["status"], "equerry " in json.dumps(first)) == ("waiting", False)
        id = first["change"]
        ondemand.stop(owner.home)
        assert desk.call("mail_send", **mail) == desk.call("change_outcome", change=id) == first
        assert other.refused("change_outcome", change=id)["code"] == "not_found"
        # Nothing that a client passes was typed by the owner.
        (origin,) = owner.waiting()["origins"]
        assert (origin["kind"], origin["warned"]) == ("header", True)
        owner.approve(id)
        heard, plain = desk.call("mail_send", **mail), desk.call("change_outcome", change=id)
        assert (heard["status"], plain["status"]) == ("done", "done")
        assert ["your earlier call" in each["receipt"] for each in (heard, plain)] == [True, False]
        assert len(owner.post.received) == 1
        # It has heard the outcome, so this is a second mail.
        again = desk.call("mail_send", **mail)["change"]
        assert owner.json("revoke", "desk")["cancelled"] == [again]


@eras
def test_cancelling_withdraws_a_change_and_stops_a_command(owner, era):
    grant(owner, "desk")

    nap = f"sleep 300.{os.getpid()}"

    def sleepers():
        return [p for p in psutil.process_iter(["cmdline"]) if p.info["cmdline"] == nap.split()]

    with outsider(owner, "desk", era=era) as desk:
        calling = desk.start("files_write", path=str(owner.docs / "never.md"), text="no")
        id = owner.waiting()["change"]
        calling.cancel()
        eventually(lambda: owner.change(id)["status"] == "cancelled")
        calling = desk.start("shell_run", command=nap)
        (sleeper,) = eventually(sleepers)
        calling.cancel()
        assert psutil.wait_procs([sleeper], 20)[1] == []


@eras
def test_approving_inside_a_client_is_an_opt_in_and_never_covers_a_warning(owner, era):
    impatient(owner)
    grant(owner, "desk")
    asked, replies, note = [], [], owner.docs / f"inside-{era}.md"

    async def dialog(context, params):
        asked.append(params.message)
        return types.ElicitResult(action="accept", content={"approve": replies.pop()})

    def outcome(tool, **arguments):
        id = desk.call(tool, **arguments)["change"]
        return eventually(lambda: not replies and desk.call("change_outcome", change=id)["status"])

    with outsider(owner, "desk", era=era, elicitation_callback=dialog) as desk:
        early = desk.call("files_write", path=str(note.with_suffix(".txt")), text="zero")
        assert (early["status"], asked) == ("waiting", [])
        owner.json("clients", "approve-inside", "desk", "on")
        mail = {"to": ["eve@else.test"], "subject": "Hi", "body": "Hi"}
        assert (outcome("mail_send", **mail), asked) == ("waiting", [])
        replies.append(False)
        assert outcome("files_write", path=str(note), text="one") == "rejected"
        assert not note.exists()
        replies.append(True)
        outcome("files_write", path=str(note), text="two")
        eventually(lambda: note.exists() and note.read_text() == "two")
        # A yes counts as well when the question comes with asking for an outcome.
        replies.append(True)
        desk.call("change_outcome", change=early["change"])
        eventually(note.with_suffix(".txt").exists, 5)
    assert (len(asked), "+two" in asked[1]) == (3, True)


def test_resources_and_prompts_follow_the_grants(owner):
    grant(owner, "desk", "calendar")
    plan, pin = (owner.docs / "plan.md").as_uri(), (owner.root / "private/pin.md").as_uri()
    with outsider(owner, "desk") as desk:

        def text(uri):
            return desk.do("read_resource", uri).contents[0].text

        assert [prompt.name for prompt in desk.do("list_prompts").prompts] == ["daily_brief"]
        assert "mail_search" not in desk.do("get_prompt", "daily_brief").messages[0].content.text
        assert "Feed the walrus" in text("equerry://agenda/today")
        with pytest.raises(MCPError):
            text(plan)
        grant(owner, "desk")
        listed = [resource.uri for resource in desk.do("list_resources").resources]
        assert (plan in listed, pin in listed) == (True, False)
        assert text(plan) == "The walrus comes on Friday.\n"
        with pytest.raises(MCPError):
            text(pin)
        assert "mail_archive" in desk.do("get_prompt", "inbox_triage").messages[0].content.text


def test_a_read_is_in_the_journal_at_once_and_under_the_anchor_soon(owner):
    grant(owner, "desk")
    anchor = owner.home.data / "journal.anchor"
    with outsider(owner, "desk") as desk:
        desk.call("files_read", path="plan.md")
        last = owner.api.get("status")["seq"]
        eventually(lambda: int(anchor.read_text().split()[0]) == last)
        desk.call("files_read", path="plan.md")
        owner.kill_daemon()
    assert [event["client"] for event in events(owner, last, "tool_result")] == ["desk"]
    owner.json("audit", "verify")


def test_ten_clients_share_one_set_of_servers(owner):
    grant(owner, "first")
    with outsider(owner, "first") as first:
        first.call("files_list")
    daemon = psutil.Process(owner.api.get("status")["pid"])
    before = owner.api.get("status")["servers"], daemon.children()
    with ExitStack() as stack:
        for number in range(10):
            grant(owner, f"c{number}", "files")
        ten = [stack.enter_context(outsider(owner, f"c{number}")) for number in range(10)]
        calls = [each.start("files_read", path="plan.md") for each in ten * 5]
        assert {told(calling)["text"] for calling in calls} == {"The walrus comes on Friday.\n"}
        assert (owner.api.get("status")["servers"], daemon.children()) == before


def test_the_relay_loads_no_library_and_answers_bad_input(owner):
    line = [owner.command[0], "-X", "importtime", *owner.command[1:], "mcp", "files", "--client"]
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    junk = f"what?\n[]\n{json.dumps(ping | {'id': 7, 'params': [1]})}\n{json.dumps(ping)}\n"
    done = subprocess.run(
        [*line, "desk"], input=junk, capture_output=True, text=True, env=owner.env
    )
    replies = [json.loads(each) for each in done.stdout.splitlines()]
    codes = [(reply["id"], reply.get("error", {}).get("code")) for reply in replies]
    assert codes == [(None, -32700), (None, -32700), (7, -32600), (1, None)]
    imported = {each.split("|")[-1].strip().split(".")[0] for each in done.stderr.splitlines()}
    assert imported.isdisjoint({"vault", "keyring", "pydantic", "mcp", "click", "asyncio"})
    assert "Use one of: files, mail" in owner.run("mcp", "--client", "desk", "flies").stderr
    assert "cannot name a client" in owner.run("mcp", "files", "--client", "assistant").stderr


def test_with_a_passphrase_no_other_program_can_approve_or_grant(owner):
    secret, note = "öpen sesame\n", owner.docs / "guarded.md"
    grant(owner, "desk")
    assert "8 characters" in owner.fails("passphrase", "on", stdin="short\n")
    owner.json("passphrase", "on", stdin=secret)
    try:
        id = owner.propose("files_write", path=str(note), text="a")
        for command in (
            ["approve", id, "--yes"],
            ["approve", id, "--yes", "--always"],
            ["grant", "desk", "shell"],
            ["add", "folder", owner.root],
            ["clients", "approve-inside", "desk", "on"],
            ["passphrase", "off"],
        ):
            assert "needs the approval passphrase" in owner.fails(*command)
        assert "not the approval" in owner.fails("approve", id, "--yes", stdin="a guess\n")
        assert not note.exists()
        assert owner.json("approve", id, stdin=f"y\n{secret}")["status"] == "done"
        owner.json("revoke", "desk")
    finally:
        owner.json("passphrase", "off", stdin=secret)
    kept = [file for file in owner.home.data.iterdir() if file.is_file()]
    assert not any(b"sesame" in file.read_bytes() for file in kept)


@pytest.fixture
def port(owner):
    assert psutil.Process(owner.api.get("status")["pid"]).net_connections("tcp") == []
    url = owner.json("clients", "http", "on")["url"]
    grant(owner, "web")
    yield url, owner.json("clients", "token", "web")["token"]
    owner.json("clients", "http", "off")
    with pytest.raises(ConnectionError):
        socket.create_connection(("127.0.0.1", httpx.URL(url).port))


def test_http_takes_a_token_for_each_client_and_no_foreign_page(owner, port):
    url, token = port
    for era in ERAS:
        with connected(over_http(f"{url}/files", token), era) as web:
            calling = web.start("files_write", path=str(owner.docs / "web.md"), text=era)
            change = owner.waiting()
            assert change["client"] == "web"
            owner.approve(change["change"])
            assert told(calling)["status"] == "done"
    with connected(over_http(url, owner.json("clients", "token", "bare")["token"])) as bare:
        assert bare.tools() == {}

    def status(**headers):
        return httpx.post(url, json={}, headers=headers).status_code

    good = f"Bearer {token}"
    assert (status(), status(authorization="Bearer eq_guess")) == (401, 401)
    assert status(authorization=good) == 400
    assert status(authorization=good, host="evil.example") == 403
    for origin in ("http://evil.example", "null", "http://127.0.0.1:1"):
        assert status(authorization=good, origin=origin) == 403
    new = owner.json("clients", "token", "web")["token"]
    ondemand.stop(owner.home)
    assert owner.api.get("status")["mcp_url"] == url
    assert (status(authorization=good), status(authorization=f"Bearer {new}")) == (401, 400)


# Every other scenario calls the suite's own tools, prompts or resources, or tests an extension.
_BOTH = ["tools-list", "resources-list", "prompts-list", "completion-complete"]
_BOTH += ["dns-rebinding-protection", "server-sse-multiple-streams"]
SCENARIOS = {
    "2025-11-25": [
        *_BOTH,
        "server-initialize",
        "server-session-lifecycle",
        "ping",
        "logging-set-level",
    ],
    "2026-07-28": [
        *_BOTH,
        "caching",
        "http-header-validation",
        "sep-2164-resource-not-found",
        "server-stateless",
    ],
}


def test_the_conformance_scenarios_that_need_no_fixture_pass(port, tmp_path):
    def run(era):
        line = [*node.program("conformance"), "server", "--url", url, "--requirements", era]
        subprocess.run([*line, "--output-dir", tmp_path / era], capture_output=True)

    with signing(*port) as url, ThreadPoolExecutor() as pool:
        list(pool.map(run, ERAS))
    failed = []
    for era, names in SCENARIOS.items():
        for name in names:
            (file,) = (tmp_path / era).glob(f"server-{name}-2*/checks.json")
            checks = json.loads(file.read_text())
            assert any(check["status"] == "SUCCESS" for check in checks), checks
            failed += [check for check in checks if check["status"] == "FAILURE"]
    # Two checks of server-stateless call a fixture tool.
    assert [check for check in failed if "test_missing_capability" not in str(check)] == []


def test_the_inspector_lists_and_calls_all_four_servers(owner):
    grant(owner, "inspector")
    program, *arguments = [*owner.command, "mcp", "all", "--client", "inspector"]
    entry = {"command": program, "args": arguments, "env": owner.env}
    (config := owner.root / "inspector.json").write_text(json.dumps({"mcpServers": {"e": entry}}))
    line = [*node.program("mcp-inspector"), "--cli", "--config", config, "--server", "e"]

    def start(*more):
        env = owner.env | {"HOME": str(owner.root), "MCP_INSPECTOR_SECRET_STORE": "memory"}
        return subprocess.Popen([*line, "--method", *more], stdout=subprocess.PIPE, env=env)

    def call(tool, argument):
        return start("tools/call", "--tool-name", tool, "--tool-arg", argument)

    expected = {
        start("tools/list", "--strict"): ["files_read", "mail_send", "calendar_list", "shell_run"],
        call("files_read", "path=plan.md"): ["comes on Friday"],
        call("mail_search", "query=walrus"): ["Walrus news"],
        call("calendar_list", "start=today"): ["Feed the walrus"],
        call("shell_run", "command=cat plan.md"): ["comes on Friday"],
    }
    for process, texts in expected.items():
        printed = process.communicate(timeout=120)[0].decode()
        assert process.returncode == 0, printed
        assert all(text in printed for text in texts), printed
