import os
import re
import sqlite3
import subprocess
import tempfile
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import HealthCheck, example, given, settings
from hypothesis import strategies as st

from capabilities.changes import Part
from capabilities.grants import Scope
from capabilities.wire import Setup
from mcp_servers.files.server import Files
from mcp_servers.kit import disk, plans
from mcp_servers.kit.plans import Node, Step
from mcp_servers.kit.tools import Call
from tests.support.folders import as_a_user, empty, fill, tree
from tests.support.owner import eventually
from tests.support.servers import program

GIT = "git -c user.name=Kim -c user.email=kim@example.org"


def test_a_read_needs_no_yes(resident, work):
    fill(work, {"a": "one two\n"})
    command = "awk '{print $2}' a; touch a; echo x > /tmp/x; echo y > b; rm b; exit 3"
    assert resident.read("shell_run", command=command) == {"exit_code": 3, "output": "two\n"}
    assert resident.api.get("approvals") == []


def test_a_yes_applies_what_was_shown_without_running_it_again(resident, work):
    before = tree(fill(work, {"a": "old\n", "b": "b", "c": "c", "d": "d"}))
    command = "head -c 9 /dev/urandom | base64 | tee a; rm b; mv c e; chmod 700 d; ln -s a f"
    asked = resident.change(resident.propose("shell_run", command=command))
    assert (tree(work), asked["undoable"], asked["warnings"]) == (before, True, [])
    result = resident.approve(asked["change"])["result"]
    assert result == {"exit_code": 0, "output": (work / "a").read_text()}
    shown = (f"$ {command}", f"> {result['output']}", f"-old\n+{result['output'].strip()}")
    shown += (f"Delete {work}/b", f"Move {work}/c to {work}/e", "from 644 to 700", "a link to a")
    assert [text for text in shown if text not in asked["preview"]] == []
    undoing = resident.undo(asked["change"])["by"]
    assert tree(work) == before
    resident.undo(undoing)
    assert (work / "a").read_text() == result["output"]


NAMES = st.sampled_from(["a", "b", "d", "d/a", "d/e", "d/e/b", "f", "l", "n", "n/a", "'s p'"])
MODES = st.sampled_from(["700", "755", "555", "u+x", "u-w", "u+w", "-R go-rwx"])
COMMANDS = st.one_of(
    *(
        st.builds(form.format, *(MODES if kind == "m" else NAMES for kind in kinds))
        for form, kinds in {
            "echo {} > {}": "nn",
            "echo more >> {}": "n",
            ": > {}": "n",
            "sed -i s/a/b/ {}": "n",
            "mkdir -p {}": "n",
            "cp {} {}": "nn",
            "cp -R {} copy": "n",
            "mv {} {}": "nn",
            "ln -sfn {} {}": "nn",
            "ln -f {} {}": "nn",
            "chmod {} {}": "mn",
            "rm -rf {}": "n",
            "rm -rf {0}; mkdir {0}": "n",
        }.items()
    )
)


def behaves_alike(commands):
    """Leaves out where an overlay is known to differ, which docs/shell.md lists."""
    copying = r"(ln -f .*; (cp|mv) |chmod (555|u-w) .*; mv )"
    return not re.search(copying, "; ".join(commands))


def seeded(folder):
    fill(folder, {"a": "a", "b": "b", "d/a": "a", "d/e/b": "deep", "s p": ""})
    (folder / "f").mkdir()
    (folder / "l").symlink_to("d/a")
    return folder


@settings(max_examples=80, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(COMMANDS, min_size=1, max_size=6).filter(behaves_alike))
@example(["mv a n", "mv b a", "mv n b"])
@example(["mv d/a n", "rm -rf d", "echo x > d", "rm a", "mkdir a", "mv b a/b"])
@example(["ln -f a d/a", "ln b n", "echo more >> n", "chmod 555 d"])
@example(["rm -r d", "mkdir -p d/e", "mkfifo n", "ln -s /nowhere d/e/b"])
def test_rehearse_and_apply_equals_a_direct_run_and_undo_restores(resident, work, commands):
    empty(work)
    before, command = tree(seeded(work)), "; ".join(commands)
    direct = seeded(Path(tempfile.mkdtemp(dir=resident.root)))
    subprocess.run([*as_a_user(), "sh", "-c", command], cwd=direct, capture_output=True)
    called = resident.call("shell_run", command=command)
    assert (tree(work), called["status"] == "error") == (before, False)
    if called["status"] == "waiting":
        assert resident.approve(called["change"])["status"] == "done"
    assert tree(work) == tree(direct)
    if called["status"] == "waiting":
        assert resident.undo(called["change"])["status"] == "undone"
        assert tree(work) == before


@pytest.mark.parametrize(
    "command", ["chmod 0 a d/e d", "chmod -R 644 d", "rm a", "echo x > a", "mv a c", "chmod 700 ."]
)
def test_undo_restores_what_is_locked_or_hard_linked(command, resident, work):
    os.link(seeded(work) / "a", work / "f/twin")
    before = tree(work), work.stat().st_mode
    done = resident.do("shell_run", command=command)
    assert any("hard links" in text for text in done["warnings"]) == (command == "echo x > a")
    assert resident.undo(done["change"])["status"] == "undone"
    assert (tree(work), work.stat().st_mode) == before


def test_nothing_is_applied_or_undone_over_a_later_edit(resident, work):
    command = "echo 1 > a; echo 2 > b; rm -r d"
    for later in ({"b": "mine"}, {"d/e/new": "mine"}):
        change = resident.propose("shell_run", command=command, cwd=str(seeded(work)))
        before = tree(fill(work, later))
        assert (resident.approve(change)["status"], tree(work)) == ("stale", before)
        empty(work)
    change = resident.do("shell_run", command=command, cwd=str(seeded(work)))["change"]
    before = tree(fill(work, {"b": "mine"}))
    assert (resident.undo(change)["status"], tree(work)) == ("stale", before)


def test_caches_cause_no_prompt_but_real_changes_to_them_do(resident, work):
    program("git")
    fill(work, {"m.py": "print(6 * 7)", "notes": "a"})
    resident.do("shell_run", command=f"git init -q && git add . && {GIT} commit -qm first")
    assert subprocess.run(["git", "fsck"], cwd=work, capture_output=True).returncode == 0
    before = tree(work)
    command = "git status -s; git diff; python3 -c 'import m'; mkdir .ruff_cache; : > .ruff_cache/a"
    assert resident.read("shell_run", command=command)["output"] == "42\n"
    assert tree(work) == before
    fill(work, {"__pycache__/m.pyc": "x", ".mypy_cache/a": "y"})
    resident.do("shell_run", command="rm .mypy_cache/*")
    for command in ("git rm -q --cached notes", "rm -r __pycache__", "echo > __pycache__/n.txt"):
        assert resident.approve(resident.propose("shell_run", command=command))["status"] == "done"
        (work / "__pycache__").mkdir(exist_ok=True)


def test_everyday_git(owner):
    program("git")
    owner.env["HOME"] = str(
        fill(owner.root, {".gitconfig": '[user]\nname = K\\"m\nemail = k@x.org'})
    )
    work = fill(owner.folder("work", "--write", "--shell"), {"a": "a"})
    owner.do("shell_run", command="git init -q && git add . && git commit -qm first")
    assert owner.read("shell_run", command="git log --format=%an")["output"] == 'K"m\n'
    for command in (
        "git config pull.rebase true && git remote add origin https://example.org/a.git",
        "git worktree add -q other && git clone -q --no-hardlinks . copy",
        "git update-index --index-version 4 && echo b > ab && git add ab",
    ):
        assert owner.do("shell_run", command=command)["result"]["exit_code"] == 0
    subprocess.run("echo x > .npmrc; git add .npmrc", shell=True, cwd=work, check=True)
    assert "by name" in owner.refused("shell_run", command="git commit -qam two")["message"]
    assert f"Move {work}/a to" in owner.do("shell_run", command="mv a .git/x")["preview"]


def test_a_database_in_use_is_read_but_never_replaced(resident, work):
    with closing(sqlite3.connect(work / "app.db")) as db:
        db.executescript("PRAGMA journal_mode = WAL; CREATE TABLE t (n); INSERT INTO t VALUES (7);")
        code = "import sqlite3; c = sqlite3.connect('app.db')\n"
        code += "print(*c.execute('SELECT * FROM t')); c.close()"
        result = resident.read("shell_python", code=code)
    assert (result["output"], "in use" in result["note"]) == ("(7,)\n", True)


def test_a_folder_of_many_files_moves_as_one_line(resident, work):
    before = tree(fill(work, {f"d/{n % 3}/{n}": str(n) for n in range(300)}))
    done = resident.do("shell_run", command="mv d e")
    assert done["preview"].endswith(f":\nMove {work}/d and all in it to {work}/e")
    removed = resident.do("shell_run", command="cp -r e f; cp -r e g; rm -r e")
    assert [resident.undo(one["change"])["status"] for one in (removed, done)] == ["undone"] * 2
    assert tree(work) == before


def test_a_tree_too_deep_for_a_path_is_refused_and_cleared_away(resident, work):
    code = "import os\nfor _ in range(30): os.mkdir('x' * 200); os.chdir('x' * 200)"
    assert len(resident.refused("shell_python", code=code)["message"]) < 1000
    eventually(lambda: not list(resident.home.data.glob("servers/shell/stage/*/upper*")))


def test_a_folder_cannot_be_renamed_in_one_step_and_the_answer_says_what_to_do(resident, work):
    result = resident.read(
        "shell_python", code="import os; os.rename('d', 'n')", cwd=str(seeded(work))
    )
    assert (result["exit_code"], "Use `mv`" in result["note"]) == (1, True)


def test_python_runs_the_same_way(resident, work):
    assert resident.read("shell_python", code="print('$HOME \"q\"')")["output"] == '$HOME "q"\n'
    done = resident.do("shell_python", code="open('n', 'w').write('x')\nraise SystemExit(2)")
    assert ((work / "n").read_text(), "exit code 2" in done["warnings"][0]) == ("x", True)


def test_output_and_odd_names_cannot_forge_the_preview(resident, work):
    command = r"""printf 'Create x\n'; printf a > "$(printf 'b\nDelete y\377')" """
    done = resident.do("shell_run", command=command)
    assert not [line for line in done["preview"].split("\n") if line in ("Create x", "Delete y")]
    assert os.listdir(bytes(work)) == [b"b\nDelete y\xff"]
    assert resident.undo(done["change"])["status"] == "undone"


def test_an_interrupted_plan_says_how_far_it_came_and_can_be_undone(tmp_path, monkeypatch):
    folder = fill(tmp_path.resolve() / "work", {"a": "old", "gone": "x"})
    places = {"data": str(tmp_path / "data"), "blobs": str(tmp_path / "blobs")}
    files = Files(Setup(sources={}, secrets={}, zone="UTC", **places))
    call, before = Call(Scope(change=(str(folder),))), tree(folder)
    new = Node("file", files.blobs.put(b"new"), 0o644)
    afters = {"a": new, "gone": None, "n": Node("folder", mode=0o755), "n/b": new}
    steps = [Step(str(folder / n), plans.node_at(folder / n), after) for n, after in afters.items()]
    (part,) = plans.as_change(files, call.scope, "", steps).parts
    assert files.check(call, part).status == "failed"
    with monkeypatch.context() as patched:
        patched.setattr(disk, "write_from", lambda *_, **__: 1 / 0)
        with pytest.raises(ZeroDivisionError):
            files.apply(call, part)
    receipt = files.check(call, Part(**part.model_dump()))
    assert (receipt.status, sorted(tree(folder))) == ("partial", ["a", "n"])
    assert (files.apply(call, receipt.inverse.parts[0]).status, tree(folder)) == ("done", before)
