import os
import socket
import subprocess
import uuid
from contextlib import ExitStack, closing

import pytest

from mcp_servers.kit.sandbox import seatbelt
from mcp_servers.kit.sandbox.view import View
from mcp_servers.shell.survey import Survey
from tests.support.folders import fill, start_as_a_user, tree
from tests.support.owner import Owner, eventually, gone
from tests.support.scripted import call
from tests.support.servers import program


def output(owner, command, **more):
    """What a command prints, after a yes if it needs one."""
    called = owner.call("shell_run", command=command, **more)
    ended = owner.approve(called["change"]) if called["status"] == "waiting" else called
    return ended["result"]["output"]


def test_it_sees_nothing_else(resident, work):
    (resident.root / "private").write_text("hunter2")
    (resident.folder("unshelled") / "private").write_text("hunter2")
    seen = output(resident, "cat ../private ../unshelled/private; env; ls ..; touch ../escaped")
    assert ("hunter2" in seen, (resident.root / "escaped").exists()) == (False, False)
    assert "--shell" in resident.refused("shell_run", command="ls", cwd="../unshelled")["message"]


def test_without_write_it_cannot_write(resident, work):
    shelf = resident.folder("shelf", "--shell")
    assert resident.read("shell_run", command="touch new", cwd=str(shelf))["exit_code"] != 0
    inner = resident.folder("shelf/inner", "--write")
    assert (
        "--write" in resident.refused("shell_run", command="touch new", cwd=str(shelf))["message"]
    )
    resident.do("shell_run", command="touch inner/new", cwd=str(shelf))
    assert sorted(tree(shelf)) == ["inner", "inner/new"]
    for folder in (shelf, inner):
        resident.json("remove", folder)


def test_keys_are_hidden_at_once_and_cannot_be_made(resident, work):
    look = "grep -r SECRET .; find . -name .env -o -name .ssh"
    assert output(resident, look) == ""
    fill(work, {"p/q/.env": "SECRET", ".ssh/id": "SECRET", "r/.git/config": "[core]\n"})
    assert output(resident, look) == ""
    (work / "p").rename(work / "moved")
    before = tree(work)
    assert output(resident, look) == ""
    for command in (
        "echo x > moved/q/.env",
        "rm -r moved",
        "mv moved elsewhere",
        "echo x > .bashrc",
        "mkdir r/.git/hooks; echo x > r/.git/hooks/pre-commit",
        "mkdir x; ln -s ../../x r/.git/hooks",
        "echo 'gitdir: x' > .git",
        "printf '[pager]\\n\\tremote = x' >> r/.git/config",
        "echo 'fsmonitor = x' >> r/.git/config",
    ):
        assert "names it" in resident.refused("shell_run", command=command)["message"]
    assert tree(work) == before
    resident.json("add", "folder", work / "moved/q/.env", "--shell")
    assert output(resident, "cat .ssh/id moved/q/.env 2>/dev/null") == "SECRET"
    resident.json("remove", work / "moved/q/.env")


@pytest.mark.parametrize("watched", [True, False])
def test_the_survey_follows_the_folder(watched, tmp_path):
    root = fill(tmp_path.resolve() / "r", {"a/b/.env": "", "a/c/x": "", "node_modules/.npmrc": ""})
    survey = Survey(str(root), ())
    if not watched:
        survey._inotify = None
    for command, wanted in (
        ("true", ["a/b/.env"]),
        ("mv a z; mkdir a; : > a/.netrc", ["a/.netrc", "z/b/.env"]),
        ("mv z/b/.env z/c/k.pem", ["a/.netrc", "z/c/k.pem"]),
        ("rm -r z; mkdir -p z/c/.ssh; : > z/c/.ssh/.env", ["a/.netrc", "z/c/.ssh"]),
        ("cd ..; rm -r r; mkdir r; : > r/.zshrc", [".zshrc"]),
    ):
        # Without a watch, the clock of the disk has to move on.
        subprocess.run(f"sleep 0.02; {command}", shell=True, cwd=root, check=True)
        assert [os.path.relpath(path, root) for path in survey.guarded()] == wanted


REACH = """python3 - <<'E'
from socket import *
for family, address in {}:
    try:
        socket(family).connect(address)
        print("reached")
    except OSError:
        print("no")
E"""


@pytest.mark.parametrize("who", ["owner", "flat"])
def test_no_socket_is_reached_and_the_network_always_asks(who, request):
    owner = request.getfixturevalue(who)
    work = owner.folder("w", "--write", "--shell")
    with ExitStack() as stack:
        port = stack.enter_context(socket.create_server(("127.0.0.1", 0))).getsockname()
        targets = [(1, "s"), (1, f"\0{uuid.uuid4()}"), (2, port)]
        folder = os.open(work, os.O_RDONLY)
        stack.callback(os.close, folder)
        for address in (f"/proc/self/fd/{folder}/s", targets[1][1]):
            stack.enter_context(socket.create_server(address, family=socket.AF_UNIX))
        command = REACH.format(targets)
        assert owner.read("shell_run", command=command)["output"].split() == ["no"] * 3
        done = owner.do("shell_run", command=command + "\necho x > out", network=True)
    assert done["result"]["output"].split() == ["no", "no", "reached"]
    assert (done["undoable"], len(done["warnings"]), (work / "out").exists()) == (False, 1, True)


def test_a_command_with_the_network_is_held_to_the_rules_for_files(resident, work):
    before = tree(fill(work, {"a": "old"}))
    change = resident.propose("shell_run", command="echo x > a; echo x > .envrc", network=True)
    assert (resident.approve(change)["status"], tree(work)) == ("partial", before)
    done = resident.do("shell_run", command="echo x > a", network=True)
    assert (resident.undo(done["change"])["status"], tree(work)) == ("undone", before)


@pytest.mark.spawned
def test_limits(tmp_path):
    program("bwrap")
    config = "[shell]\nmemory_megabytes = 200\nprocesses = 20\ndisk_megabytes = 30\n"
    with Owner(tmp_path, config) as owner:
        work = owner.folder("work", "--write", "--shell")
        printed = output(owner, "echo first; seq 1 100000; echo last")
        assert (printed[:5], printed[-5:], "left out" in printed) == ("first", "last\n", True)
        assert len(printed) < 41_000
        hog = "python3 -c 'import time; a = b\"x\" * 90_000_000; time.sleep(99)'"
        shared = "import mmap, time; m = mmap.mmap(-1, 3 << 27)\n"
        shared += "m[::4096] = bytes(3 << 15); time.sleep(99)"
        for command, seconds, limit in (
            ("echo x > a; setsid sleep 99 & sleep 99", 1, "after 1 s"),
            ("yes", 60, "after printing"),
            ("for n in $(seq 30); do sleep 99 & done; wait", 60, "20 processes"),
            (f"{hog} & {hog} & {hog}", 60, "200.0 MB of memory"),
            (f"python3 -c '{shared}'", 60, "200.0 MB of memory"),
            ("cat /dev/zero > big", 60, "30.0 MB of disk"),
        ):
            assert limit in owner.read("shell_run", command=command, seconds=seconds)["note"]
        assert "MemoryError" in output(owner, "python3 -c 'bytearray(10**9)'")
        assert "No space" in output(
            owner, "for n in 1 2 3 4 5; do head -c 25M /dev/zero > /tmp/$n; done"
        )
        eventually(lambda: not owner.server("shell").children())
        assert tree(work) == {}


@pytest.mark.parametrize("network", [False, True])
@pytest.mark.spawned
def test_output_streams_and_cancel_kills_the_tree(network, owner, model):
    program("bwrap")
    work = owner.folder("work", "--write", "--shell")
    owner.add_model(model)
    command = "touch a; setsid sleep 300 & echo begun; sleep 300"
    model.play(call("shell_run", command=command, network=network, seconds=300), "Done.")
    with closing(owner.api.events(after=0)) as events:
        job = owner.api.post("jobs", goal="Try")["job"]
        if network:
            approving = subprocess.Popen(
                [*owner.command, "approve", owner.waiting()["change"], "--yes"], env=owner.env
            )
        streamed = next(event for event in events if event["type"] == "output")
    assert (streamed["job"], streamed["text"]) == (job, "begun\n")
    tree_of_processes = owner.server("shell").children(recursive=True)
    owner.json("cancel", job)
    eventually(lambda: all(map(gone, tree_of_processes)), 20)
    assert (len(tree_of_processes) > 3, tree(work)) == (True, {})
    assert not network or approving.wait() != 0


def test_leaving_a_call_kills_its_command(resident, work):
    line = [*resident.command, "call", "shell_run", '{"command": "sleep 300", "seconds": 300}']
    with subprocess.Popen(line, env=resident.env) as calling:
        eventually(lambda: len(resident.server("shell").children(recursive=True)) > 2)
        calling.kill()
    eventually(lambda: not resident.server("shell").children(), 20)


@pytest.mark.parametrize("who", ["owner", "flat"])
def test_a_wide_grant_hides_equerry_and_local_only_folders(who, request, model):
    owner = request.getfixturevalue(who)
    owner.folder(".", "--write", "--shell")
    fill(owner.folder("deep/private", "--local-only"), {"diary": "SECRET", "../.env": "SECRET"})
    owner.add_model(model, "far", "--remote")
    config = owner.home.config.read_text()
    look = "cat passphrase deep/.env */private/diary; find . -type s; echo fine > made"
    harm = "mv deep moved; mv home away; echo x > home/config.toml; rm -rf home/data"
    model.play(call("shell_run", command=look), call("shell_run", command=harm), "Done.")
    job = owner.ask("Try")["job"]
    done = owner.approve(owner.waiting()["change"])
    assert done["undoable"] == (who == "owner")
    if who == "flat":
        owner.approve(owner.waiting()["change"])
    assert owner.job(job)["status"] == "succeeded"
    assert not [w for w in ("SECRET", "horse", "daemon.sock") if w in done["result"]["output"]]
    assert (owner.home.config.read_text(), (owner.root / "made").read_text()) == (config, "fine\n")
    assert (owner.home.data / "vault").exists()
    assert (owner.root / "deep/private/diary").exists()


@pytest.mark.parametrize(
    "reading",
    [call("shell_run", command="cat private/diary"), call("files_search", query="nothing")],
    ids=["command", "note"],
)
def test_what_came_from_an_inner_local_only_folder_stays_local(reading, owner, model):
    program("bwrap")
    start_as_a_user(owner).folder("docs", "--shell")
    private = fill(owner.folder("docs/private", "--local-only"), {"diary": "SECRET"})
    (private / "lawyer").mkdir(0)
    owner.add_model(model)
    owner.add_model(model, "far", "--remote")
    model.play(reading, "Read.")
    later = owner.ask("And?", follows=owner.ask("Read")["job"], model="far")
    assert "local-only" in later["error"]["message"]


def test_with_no_overlay_a_read_is_settled_and_a_write_asks_and_is_final(flat):
    assert (
        "cannot be undone"
        in flat.json("add", "folder", fill(flat.root / "w", {"a": "x"}), "--write", "--shell")[
            "found"
        ]
    )
    assert flat.read("shell_run", command="cat a")["output"] == "x"
    assert flat.read("shell_run", command="grep y a")["exit_code"] == 1
    for command in ("echo y >> a; true", "rm a 2>/dev/null; true"):
        before = tree(flat.root / "w")
        asked = flat.change(flat.propose("shell_run", command=command))
        assert (asked["undoable"], tree(flat.root / "w")) == (False, before)
        assert flat.approve(asked["change"])["status"] == "done"
        assert tree(flat.root / "w") != before
    assert "cannot be undone" in flat.fails("undo", asked["change"], "--yes")


def test_with_no_sandbox_the_shell_is_off_until_turned_on_and_then_always_asks(owner):
    work = fill(owner.root / "work", {"a": "x"})
    owner.env["PATH"] = str(owner.root)
    assert "bubblewrap" in owner.fails("add", "folder", work, "--shell")
    assert owner.refused("shell_run", command="true")["code"] == "denied"
    assert "--yes" in owner.fails("shell", "--without-sandbox")
    owner.json("shell", "--without-sandbox", stdin="y\n")
    owner.folder("work", "--shell")
    done = owner.do("shell_run", command="cat a")
    assert (done["result"]["output"], "no sandbox" in done["warnings"][0]) == ("x", True)
    change = owner.propose("shell_run", command="rm a")
    owner.json("shell", "--only-in-sandbox")
    assert (owner.approve(change)["status"], (work / "a").exists()) == ("failed", True)


def test_tool_folders_are_read_only_and_on_the_path(resident, work):
    tools = fill(
        resident.root / "tools", {"bin/greet": "#!/bin/sh\necho hello", ".npmrc": "SECRET"}
    )
    (tools / "bin/greet").chmod(0o755)
    assert "not found" in output(resident, "greet")
    resident.json("add", "tools", tools)
    printed = output(resident, f"greet; cat {tools}/.npmrc; touch {tools}/x")
    assert (printed[:6], "SECRET" in printed, "Read-only" in printed) == ("hello\n", False, True)
    assert resident.refused("files_read", path=str(tools / "bin/greet"))["code"] == "denied"
    assert resident.refused("shell_run", command="ls", cwd=str(tools))["code"] == "denied"
    resident.json("remove", tools)
    assert "not found" in output(resident, "greet")


def test_a_named_command_runs_exactly_as_registered_after_a_yes(owner):
    def register(*words):
        assert owner.run("add", "command", "backup", "--", *words).returncode == 0

    register("cp", "passphrase", "a copy; of it")
    assert owner.read("shell_named", name="")["commands"] == ["backup"]
    assert owner.refused("shell_named", name="backup; ls")["code"] == "not_found"
    assert owner.refused("shell_run", command="ls")["code"] == "denied"
    done = owner.do("shell_named", name="Backup")
    assert (done["undoable"], (owner.root / "a copy; of it").exists()) == (False, True)
    change = owner.propose("shell_named", name="backup")
    register("touch other")
    assert owner.approve(change)["status"] == "cancelled"
    assert owner.run("doctor").returncode == owner.run("sync").returncode == 0


def test_the_seatbelt_profile_takes_paths_as_parameters_and_denies_last():
    odd = '/Users/a") (allow default) ("'
    *options, profile = seatbelt.arguments(View(odd, "/s", (odd,), (odd,), (f"{odd}/hidden",)))
    assert "allow default" not in profile
    assert "network" not in profile
    assert profile.count("(") == profile.count(")")
    assert profile.rindex("(allow") < profile.index("(deny file-read*")
    assert sum(option.endswith(f"={odd}") for option in options) == 3
