import difflib
import os
import re
import subprocess
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from mcp_servers.kit import decoding, patches
from tests.support.folders import fill, start_as_a_user, tree
from tests.support.owner import Owner, eventually
from tests.support.servers import program


def do_and_undo(owner, folder, tool, **arguments):
    """The finished change, and the contents that it left."""
    before = tree(folder)
    change = owner.propose(tool, **arguments)
    assert tree(folder) == before
    done, after = owner.approve(change), tree(folder)
    assert (done["status"], owner.undo(change)["status"]) == ("done", "undone")
    assert tree(folder) == before
    return done, {name: content for name, (_, content, _) in after.items()}


def test_append(resident, docs):
    fill(docs, {"a.txt": "Brühe\r\nMehl".encode("cp1252")})
    _, after = do_and_undo(resident, docs, "files_append", path="a.txt", text="Käse\nÖl")
    assert after == {"a.txt": "Brühe\r\nMehl\r\nKäse\r\nÖl\r\n".encode("cp1252")}
    assert do_and_undo(resident, docs, "files_append", path="b", text="x")[1]["b"] == b"x\n"


def test_make_a_folder(resident, docs):
    assert do_and_undo(resident, docs, "files_mkdir", path="a/b")[1] == {"a": None, "a/b": None}
    change = resident.do("files_mkdir", path="a")["change"]
    assert resident.refused("files_mkdir", path="a")["code"] == "already_done"
    fill(docs, {"a/later": "x"})
    assert (resident.undo(change)["status"], (docs / "a/later").exists()) == ("stale", True)


def test_copy(resident, docs):
    fill(docs, {"a/run": b"\0\1", "a/sub/b.md": "b", "a/.env": "SECRET"})
    (docs / "a/run").chmod(0o700)
    (docs / "a/link").symlink_to("run")
    done, _ = do_and_undo(resident, docs, "files_copy", sources="a", destination="c")
    assert "Left out: 1 key" in done["warnings"][0]
    change = resident.propose("files_copy", sources="a", destination="c")
    wanted = {name: facts for name, facts in tree(docs / "a").items() if name != ".env"}
    fill(docs, {"a/sub/b.md": "edited after the preview"})
    assert (resident.approve(change)["status"], tree(docs / "c")) == ("done", wanted)
    for destination, code in (("c/run", "invalid_state"), ("a/sub/", "invalid_argument")):
        assert resident.refused("files_copy", sources="a", destination=destination)["code"] == code


def test_a_copy_can_come_from_a_folder_that_is_only_read(owner):
    fill(owner.folder("shelf", "--local-only"), {"a.md": "a"})
    desk = owner.folder("desk", "--write")
    done, after = do_and_undo(owner, desk, "files_copy", sources="a.md", destination="b.md")
    assert (after, "local-only" in done["warnings"][0]) == ({"b.md": b"a"}, True)


def test_bulk_renames_are_one_change(resident, docs):
    fill(docs, {"in/IMG_1.jpg": "1", "in/IMG_2.JPG": "2", "in/note.md": "3"})
    for name, month in (("IMG_1.jpg", 3), ("IMG_2.JPG", 4)):
        os.utime(docs / "in" / name, (0, time.mktime((2020, month, 15, 12, 0, 0, 0, 0, 0))))

    def files(tool="files_rename", sources="in/*.jpg", **arguments):
        after = do_and_undo(resident, docs, tool, sources=sources, **arguments)[1]
        return [name for name in sorted(after, key=lambda n: after[n] or b"") if after[name]][:2]

    assert files(to="{year}/{month}/") == ["in/2020/03/IMG_1.jpg", "in/2020/04/IMG_2.JPG"]
    assert files(old="IMG", new="Rome") == ["in/Rome_1.jpg", "in/Rome_2.JPG"]
    assert files(to="{n}-trip.{ext}") == ["in/1-trip.jpg", "in/2-trip.JPG"]
    assert files(to=["IMG_2.JPG", "IMG_3.JPG"]) == ["in/IMG_2.JPG", "in/IMG_3.JPG"]
    assert files("files_move", "**/img_*", destination="out/") == ["out/IMG_1.jpg", "out/IMG_2.JPG"]
    for to in (
        "same.jpg",
        "note.md",
        "{hour}",
        ["IMG_2.JPG", "IMG_1.jpg"],
        list("abc"),
        "../../{n}",
    ):
        resident.refused("files_rename", sources="in/*.jpg", to=to)


PATCH = """Here is the fix:
diff --git a/src/a.py b/src/a.py
--- a/src/a.py
+++ b/src/a.py
@@ -40,4 +40,4 @@ def f():
 one

-two
+zwei ü
--- /dev/null
+++ "b/new/\\303\\244.md"
@@ -0,0 +1 @@
+hello
\\ No newline at end of file
--- a/old.md
+++ /dev/null
@@ -1 +0,0 @@
-bye
"""


def test_a_patch_of_several_files(resident, docs):
    fill(docs, {"src/a.py": "é\r\none\r\n\r\ntwo\r\nend".encode("cp1252"), "old.md": "bye\n"})
    done, after = do_and_undo(resident, docs, "files_patch", patch=PATCH)
    assert {name: data for name, data in after.items() if data} == {
        "src/a.py": "é\r\none\r\n\r\nzwei ü\r\nend".encode("cp1252"),
        "new/ä.md": b"hello",
    }
    assert str(docs / "src/a.py") in done["preview"]
    fill(docs, {"twice": "a\nb\na\nb\n"})
    for patch, code in (
        ("@@\n a\n-b\n+c", "ambiguous"),
        ("@@ -1 +1 @@\n-z\n+c", "not_found"),
        ("make it better", "invalid_argument"),
    ):
        assert resident.refused("files_patch", patch=patch, path="twice")["code"] == code
    escape = "--- /dev/null\n+++ b/../out\n@@ -0,0 +1 @@\n+x\n"
    assert resident.refused("files_patch", patch=escape)["code"] == "denied"


LINES = st.lists(st.sampled_from(["a\n", "b\n", "\n", "-- x\n", "++ y\n", "- \n"]), max_size=12)


@given(LINES, LINES, st.integers(0, 3))
def test_any_diff_turns_the_old_text_into_the_new(old, new, context):
    if text := "".join(difflib.unified_diff(old, new, "a/f", "b/f", n=context)):
        (patch,) = patches.parse(text)
        assert patches.applied(patch, decoding.read_saved("".join(old).encode()), "f") == "".join(
            new
        )


GUARDED = [
    *(".ssh/config", "p/.env", "p/.env.local", ".bashrc", ".ZSHRC", "p/.git/hooks/pre-commit"),
    *("p/server.pem", "id_ed25519", ".config/autostart/a.desktop", ".aws/credentials"),
    *("id_rsa.bak", ".env~", ".env-prod"),
]


@pytest.mark.parametrize("name", GUARDED)
def test_keys_and_start_up_files_are_out_of_reach(name, resident, docs, found):
    fill(docs, {"plain.md": "x"})
    assert "names it" in resident.refused("files_write", path=name, text="x")["message"]
    for tool in ("files_move", "files_copy"):
        assert (
            resident.refused(tool, sources="plain.md", destination=f"./{name}")["code"] == "denied"
        )
    fill(docs, {name: "heron"})
    (docs / "link").symlink_to(name)
    for path in (name, "link"):
        assert resident.refused("files_read", path=path)["code"] == "denied"
    assert resident.refused("files_trash", paths=name.split("/")[0])["code"] == "denied"
    assert found("files_search", query="heron") == found("files_grep", pattern="heron") == []
    assert name not in found("files_list", type="file") + found("files_list")


def test_a_start_up_file_that_is_a_link_is_guarded_too(resident, docs):
    (fill(docs, {"dot/bashrc": "x"}) / ".bashrc").symlink_to("dot/bashrc")
    assert resident.refused("files_append", path=".bashrc", text="y")["code"] == "denied"
    resident.do("files_write", path="linux/.config", text="CONFIG_X=y")


def test_a_read_only_folder_is_refused_before_the_yes(owner):
    docs = fill(start_as_a_user(owner).folder("docs", "--write"), {"a": "a"})
    for name, mode in (("shut", 0), ("fixed", 0o555)):
        (docs / name).mkdir(mode)
        assert owner.refused("files_mkdir", path=f"{name}/new")["code"] == "denied"
        for tool in ("files_copy", "files_move"):
            assert owner.refused(tool, sources="a", destination=f"{name}/")["code"] == "denied"


def test_patterns_and_names_mean_what_they_say(resident, docs):
    fill(docs, dict.fromkeys(["s/x/10.jpg", "s/y/2.jpg", "s/x/9.jpg", "r 1", "todo.txt.bak"], "x"))
    assert resident.refused("files_trash", paths="r [1]")["code"] == "not_found"
    assert resident.do("files_append", path="todo.txt", text="y")["summary"].startswith("Create")
    renamed = resident.do("files_rename", sources="s/*/*.jpg", to="../{n}-{name}")
    assert re.findall(r"s/(\d-\d+)", renamed["preview"]) == ["1-9", "2-10", "3-2"]
    resident.do("files_rename", sources="s/*", to="all/")
    assert sorted(os.listdir(docs / "s")) == ["all", "x", "y"]


def test_what_git_and_diff_print_applies_whole(resident, docs, tmp_path):
    old = {"bom": "\ufeffa\nb\n", "dos": "a\r\nb\r\n", "gone": "x\n", "was empty": ""}
    new = {"bom": "\ufeffz\nb\n", "dos": "a\nb\n", "run": "x\r\n", "p/__init__.py": ""}
    fill(tmp_path / "a", old)
    (fill(tmp_path / "b", new) / "run").chmod(0o755)

    def printed(*line):
        return subprocess.run(line, cwd=tmp_path, capture_output=True).stdout.decode()

    patch = printed(program("git"), "diff", "--no-index", "--no-renames", "a", "b")
    patch = re.sub(
        r"(?m)(^diff.*|^---.*|^\+\+\+.*)", lambda m: re.sub("([ab])/[ab]/", r"\1/", m[0]), patch
    )
    done = resident.do("files_patch", patch=patch, path=str(fill(docs, old)))
    assert tree(docs) == tree(tmp_path / "b")
    resident.undo(done["change"])
    resident.do("files_patch", patch=printed("diff", "-ruN", "a", "b"))
    assert sorted(tree(docs)) == ["bom", "dos", "run", "was empty"]


def test_no_move_makes_a_start_up_file(resident, docs):
    fill(docs, {"x/hooks/pre-commit": "x", "y/config": "x", "r/.git/config": "[core]", "f": "x"})
    (docs / "link").symlink_to("x")
    for source in ("x", "y", "link", "f"):
        assert (
            resident.refused("files_move", sources=source, destination=".git")["code"] == "denied"
        )
    assert resident.read("files_read", path="r/.git/config")["text"] == "[core]"
    assert resident.refused("files_append", path="r/.git/config", text="x")["code"] == "denied"
    fill(docs, {"r/.git/hooks/push.sample": "", "r/.env.example": "", "r/node_modules/a.pem": ""})
    do_and_undo(resident, docs, "files_move", sources="r", destination="renamed")


def test_a_grant_that_names_one_reaches_it(owner):
    home = fill(owner.folder("me", "--write"), {".ssh/id_rsa": "key", "p/.env": "A=1\n"})
    owner.json("add", "folder", home / ".ssh")
    owner.folder("me/.config/nvim")
    assert owner.refused("files_read", path=f"{home}/.config/nvim/.env")["code"] == "denied"
    owner.json("add", "folder", home / "p/.env", "--write")
    assert owner.read("files_read", path=".ssh/id_rsa")["text"] == "key"
    assert owner.refused("files_write", path=".ssh/config", text="x")["code"] == "denied"
    _, after = do_and_undo(owner, home, "files_append", path=str(home / "p/.env"), text="B=2")
    assert after["p/.env"] == b"A=1\nB=2\n"
    assert owner.do("files_write", path="note.md", text="x")["result"]["path"] == f"{home}/note.md"


def test_a_change_too_big_for_the_undo_store_says_so(tmp_path):
    with Owner(tmp_path, "[undo]\nmegabytes = 0.01\n") as owner:
        docs = fill(
            owner.folder("docs", "--write"), {"a": "a" * 20_000, "b": "b" * 20_000, "c": "c"}
        )
        for tool, arguments in (
            ("files_write", {"path": "a", "text": "short"}),
            ("files_trash", {"paths": ["b", "c"]}),
        ):
            asked = owner.change(owner.propose(tool, **arguments))
            assert (asked["undoable"], "undo store (10.0 kB)" in asked["warnings"][0]) == (
                False,
                True,
            )
            assert owner.approve(asked["change"])["status"] == "done"
        assert f"Delete {docs}/b for good" in asked["preview"]
        owner.undo(asked["change"])
        assert sorted(tree(docs)) == ["a", "c"]
        assert not list(owner.home.data.glob("servers/files/trash/*/b"))


def test_the_undo_store_is_pruned_by_age_and_size_but_not_of_what_waits(tmp_path):
    with Owner(tmp_path, "[undo]\nmegabytes = 0.015\ndays = 7\n") as owner:
        docs = fill(owner.folder("docs", "--write"), {name: name * 10_000 for name in "abcd"})
        aged = set()

        def days_ago(days, change):
            stored = {*owner.home.data.glob("blobs/*"), *owner.home.data.glob("*/files/trash/*")}
            for path in stored - aged:
                os.utime(path, (0, time.time() - days * 86_400))
            aged.update(stored)
            return change

        fill(docs, {"junk": "j" * 20_000})
        waiting = days_ago(9, owner.propose("files_copy", sources="d", destination="e"))
        old = days_ago(8, owner.do("files_write", path="a", text="new")["change"])
        crowded_out = days_ago(2, owner.do("files_trash", paths="b")["change"])
        kept = days_ago(1, owner.do("files_trash", paths="c")["change"])
        rejected = owner.propose("files_copy", sources="junk", destination="j")
        owner.json("reject", days_ago(0.5, rejected))
        (docs / "junk").unlink()
        owner.json("daemon", "stop")
        owner.json("daemon", "start")
        eventually(lambda: len(list(owner.home.data.glob("*/files/trash/*"))) == 1)
        for change in (old, crowded_out):
            assert "undo store" in owner.fails("undo", change, "--yes")
        assert (owner.undo(kept)["status"], owner.approve(waiting)["status"]) == ("undone", "done")
        assert (sorted(tree(docs)), (docs / "a").read_text()) == (list("acde"), "new")
