import errno
import os
import stat
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from mcp_servers.kit import diff, disk
from tests.support.cases import each_case, plain
from tests.support.folders import tree


@each_case("files")
def test_ordinary_documents(case, resident, docs):
    (docs / case["file"]).write_bytes(case["data"])
    (docs / "other.txt").write_text("Something else.")
    hit = resident.read("files_search", query=case["search"])["hits"][0]
    assert plain(Path(hit["path"]).name) == plain(case["file"])
    text = plain(resident.read("files_read", path=plain(case["file"]))["text"])
    assert [text.count(plain(part)) for part in case["text_contains"]] == [1] * len(
        case["text_contains"]
    )


def test_search_follows_the_disk_and_survives_a_bad_file(resident, docs):
    (docs / "broken.pdf").write_bytes(b"%PDF-1.4 nonsense")
    os.mkfifo(docs / "pipe")
    (docs / os.fsdecode(b"\xff")).write_text("heron")
    (docs / "a.md").write_text("filler\n\n" * 200 + "The heron nests by the weir.\n")
    (hit,) = resident.read("files_search", query="Where does the heron nest?")["hits"]
    assert ("by the weir" in hit["snippet"], hit["line"] > 300) == (True, True)
    (docs / "a.md").unlink()
    resident.json("sync")
    assert resident.read("files_search", query="heron")["hits"] == []
    assert "save a new copy" in resident.refused("files_read", path="broken.pdf")["message"]
    assert "not a file" in resident.refused("files_read", path="pipe")["message"]


def test_listing_and_forgiving_names(resident, docs):
    for name in ("a/plan.md", "b/plan.md", "b/Budget.PDF"):
        (docs / name).parent.mkdir(exist_ok=True)
        (docs / name).write_text(name)

    def listed(**arguments):
        entries = resident.read("files_list", **arguments)["entries"]
        return [os.path.relpath(entry["path"], docs) for entry in entries]

    assert (listed(), listed(path="a")) == (["a", "b"], ["a/plan.md"])
    assert listed(pattern="*.pdf") == ["b/Budget.PDF"]
    for name in ("a/plan.md", "docs/a/plan.md", str(docs / "b/../a/plan.md"), "a/plan"):
        assert resident.read("files_read", path=name)["text"] == "a/plan.md"
    assert resident.refused("files_read", path="plan.md")["code"] == "ambiguous"


@pytest.mark.parametrize(
    "text", ["a line\n" * 15_000, "x" * 100_000 + "\nend"], ids=["lines", "line"]
)
def test_a_long_file_says_how_to_get_the_rest(text, resident, docs):
    (docs / "long.txt").write_text(text)
    pages, more = [], {}
    while more is not None:
        page = resident.read("files_read", path="long.txt", **more)
        pages.append(page["text"])
        words = page.get("note", "").rstrip(".").split()
        more = {k: int(v) for k, v in (w.split("=") for w in words if "=" in w)} or None
    assert (len(pages), "".join(pages)) == (3, text)


def test_nothing_leads_out_of_a_grant(resident, docs):
    outside = docs.with_name("docs-old")
    outside.mkdir(exist_ok=True)
    (outside / "x").write_text("secret")
    (docs / "link").symlink_to(outside)
    (docs / "file").symlink_to(outside / "x")
    (docs / "dangling").symlink_to(outside / "new")
    for path in (outside / "x", "../docs-old/x", "link/x", "file", "dangling", outside / "none"):
        assert resident.refused("files_read", path=str(path))["code"] == "denied"
        assert resident.refused("files_write", path=str(path), text="")["code"] == "denied"
    assert resident.refused("files_move", sources=["file"], destination="link/")["code"] == "denied"
    assert resident.refused("files_trash", paths=[str(docs)])["code"] == "denied"
    assert resident.read("files_search", query="secret")["hits"] == []
    resident.do("files_trash", paths=["file"])
    assert tree(outside).keys() == {"x"}


def test_a_link_swapped_in_after_the_preview_is_not_followed(resident, docs, tmp_path):
    (docs / "sub").mkdir()
    change = resident.propose("files_write", path="sub/new.md", text="x")
    (docs / "sub").rmdir()
    (docs / "sub").symlink_to(tmp_path)
    assert resident.approve(change)["status"] == "stale"
    assert tree(tmp_path) == {}


def test_equerrys_own_files_are_out_of_reach_under_a_wide_grant(owner):
    owner.folder(".", "--write")
    for path in ("home/config.toml", "home/data/vault", "home/data/new", "passphrase"):
        assert owner.refused("files_read", path=path)["code"] == "denied"
        assert owner.refused("files_write", path=path, text="x")["code"] == "denied"
    assert owner.refused("files_move", sources=["home"], destination="h2")["code"] == "denied"
    assert owner.read("files_search", query="correct horse send_hold_seconds")["hits"] == []
    assert owner.read("files_list", path="home")["entries"] == []
    assert "Equerry's own" in owner.fails("add", "folder", owner.home.data)


def test_grants_take_effect_at_once_for_waiting_changes_too(owner):
    notes = owner.folder("notes", "--write")
    change = owner.propose("files_write", path="a.md", text="a")
    owner.folder("notes")
    assert "--write" in owner.refused("files_write", path="b.md", text="b")["message"]
    assert owner.approve(change)["status"] == "cancelled"
    assert tree(notes) == {}
    owner.json("remove", "notes")
    assert owner.refused("files_list")["code"] == "denied"
    assert not list(owner.home.data.rglob("*.index*"))


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_an_edit_keeps_encoding_line_ends_and_mode(encoding, resident, docs):
    file = docs / "a.txt"
    file.write_bytes("Grüße\r\nalt\r\nEnde\n".encode(encoding))
    file.chmod(0o640)
    before = tree(docs)
    done = resident.do("files_edit", path="a.txt", old="Grüße\nalt", new="Grüße\nneu €")
    assert "-alt\n+neu €" in done["preview"]
    assert file.read_bytes() == "Grüße\r\nneu €\r\nEnde\n".encode(encoding)
    assert stat.S_IMODE(file.stat().st_mode) == 0o640
    resident.undo(done["change"])
    assert tree(docs) == before


def test_a_preview_hides_nothing(resident, docs):
    (docs / "run.sh").write_text("echo hi\n")
    (docs / "photo.png").write_bytes(b"\x89PNG\0")
    (docs / "two\nlines").write_text("x")
    change = resident.propose("files_write", path="run.sh", text="echo hi\r# ; touch ran\n")
    assert "+echo hi\\r# ; touch ran" in resident.run("show", change).stdout
    assert (
        "\n" not in resident.change(resident.propose("files_trash", paths="two\nlines"))["preview"]
    )
    for path, text in (
        ("new", "a\0b"),
        ("photo.png", "a"),
        ("a\nb", ""),
        ("run.sh/x", ""),
        ("x" * 300, ""),
    ):
        assert resident.refused("files_write", path=path, text=text)["code"].startswith("invalid")


@given(*[st.lists(st.sampled_from("abcdefghijkl"), max_size=30)] * 2)
def test_the_quick_diff_turns_the_old_lines_into_the_new(old, new):
    steps = diff._Anchored(None, old, new).get_opcodes()
    rebuilt = [old[i1:i2] if tag == "equal" else new[j1:j2] for tag, i1, i2, j1, j2 in steps]
    assert [line for lines in rebuilt for line in lines] == new


def test_one_edit_in_a_long_file_is_one_small_hunk():
    old = "".join(f"row {number % 5000}\n" for number in range(9000))
    preview = diff.unified(Path("/a"), old.encode(), old.replace("row 4500", "row x").encode())
    assert preview.splitlines()[2:8:4] == ["@@ -4498,7 +4498,7 @@", "-row 4500"]
    assert len(preview.splitlines()) == 11


def test_a_bare_name_means_the_file_that_has_it(resident, docs):
    (docs / "sub").mkdir()
    (docs / "sub/todo.md").write_text("a")
    assert resident.refused("files_write", path="todo.md", text="b")["code"] == "ambiguous"
    resident.do("files_move", sources="todo.md", destination="done.md")
    assert tree(docs).keys() == {"sub", "sub/done.md"}


def test_a_granted_folder_swapped_for_a_link_shows_nothing(owner):
    lib = owner.folder("lib")
    (owner.root / "outside").mkdir()
    (owner.root / "outside/secret.txt").write_text("x")
    lib.rmdir()
    lib.symlink_to(owner.root / "outside")
    assert owner.refused("files_list", pattern="*")["code"] == "denied"
    assert owner.read("files_search", query="secret")["hits"] == []


@pytest.mark.skipif(not hasattr(os, "setxattr"), reason="Python reads tags only on Linux")
def test_an_edit_keeps_tags_and_warns_of_hard_links(resident, docs):
    (docs / "a").write_text("old")
    try:
        os.setxattr(docs / "a", "user.tag", b"red")
    except OSError:
        pytest.skip("this disk has no extended attributes")
    os.link(docs / "a", docs / "b")
    assert "hard links" in resident.do("files_edit", path="a", old="old", new="new")["warnings"][0]
    assert os.getxattr(docs / "a", "user.tag") == b"red"


def test_an_edit_needs_one_match(resident, docs):
    (docs / "a.txt").write_text("la la")
    assert resident.refused("files_edit", path="a.txt", old="la", new="")["code"] == "ambiguous"
    assert resident.refused("files_edit", path="a.txt", old="do", new="")["code"] == "not_found"


def test_neither_a_yes_nor_an_undo_overwrites_a_later_edit(resident, docs):
    file = docs / "a.md"
    late = resident.propose("files_write", path="a.md", text="late")
    done = resident.do("files_write", path="a.md", text="first")
    assert resident.approve(late)["status"] == "stale"
    file.write_text("by hand")
    assert "changed since" in resident.fails("undo", done["change"], "--yes")
    assert (file.read_text(), resident.change(done["change"])["status"]) == ("by hand", "done")


def test_undoing_twice_acts_once_and_an_undo_can_be_undone(resident, docs):
    change = resident.do("files_write", path="a.md", text="a")["change"]
    undoing = resident.undo(change)["by"]
    assert "undone already" in resident.fails("undo", change, "--yes")
    resident.undo(undoing)
    assert ((docs / "a.md").read_text(), resident.change(change)["status"]) == ("a", "done")


def test_a_change_stops_at_a_failed_part_and_what_ran_can_be_undone(resident, docs):
    for name in "abc":
        (docs / name).write_text(name)
    change = resident.propose("files_move", sources=["a", "b", "c"], destination="new/place")
    (docs / "b").write_text("edited")
    before = tree(docs)
    outcome = resident.approve(change)
    assert (outcome["status"], "1 of its 3 parts did not run" in outcome["outcome"]) == (
        "partial",
        True,
    )
    assert tree(docs).keys() == {"new", "new/place", "new/place/a", "b", "c"}
    assert resident.undo(change)["status"] == "undone"
    assert tree(docs) == before


def test_an_undo_that_got_stuck_can_be_finished(resident, docs):
    for name in "abc":
        (docs / name).write_text(name)
    before = tree(docs)
    change = resident.do("files_move", sources=["a", "b", "c"], destination="to/")["change"]
    (docs / "b").write_text("in the way")
    assert resident.undo(change)["status"] == "partial"
    (docs / "b").unlink()
    assert resident.undo(change)["status"] == "undone"
    assert tree(docs) == before


def test_a_move_never_overwrites(resident, docs):
    (docs / "a").write_text("a")
    change = resident.propose("files_move", sources="a", destination="b")
    (docs / "b").write_text("b")
    assert resident.refused("files_move", sources="a", destination="b")["code"] == "invalid_state"
    assert resident.approve(change)["status"] == "stale"
    assert (docs / "b").read_text() == "b"


def test_a_move_across_disks(tmp_path, monkeypatch):
    rename = os.rename

    def rename_on_one_disk(old, new, **folders):
        if len(set(folders.values())) > 1:
            raise OSError(errno.EXDEV, "another disk")
        rename(old, new, **folders)

    (origin := tmp_path.resolve() / "a/tree").mkdir(parents=True)
    (origin / "run").write_text("x")
    (origin / "run").chmod(0o700)
    (origin / "link").symlink_to("nowhere")
    before = tree(origin.parent)
    monkeypatch.setattr(os, "rename", rename_on_one_disk)
    disk.move(origin, origin.parents[1] / "b/tree")
    assert (tree(tmp_path / "a"), tree(tmp_path / "b")) == ({}, before)


NAMES = st.sampled_from(["a", "b", "d", "d/a", "d/e/b", "e/"])
CALLS = st.one_of(
    st.tuples(st.just("files_write"), st.fixed_dictionaries({"path": NAMES, "text": NAMES})),
    st.tuples(
        st.just("files_trash"), st.fixed_dictionaries({"paths": st.lists(NAMES, max_size=2)})
    ),
    st.tuples(
        st.just("files_move"),
        st.fixed_dictionaries({"sources": st.lists(NAMES, max_size=2), "destination": NAMES}),
    ),
)


@settings(max_examples=25, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(CALLS, min_size=3, max_size=8))
def test_any_changes_undone_in_reverse_restore_the_folder(resident, docs, calls):
    (docs / "d").mkdir(exist_ok=True)
    for name in ("a", "d/a"):
        (docs / name).write_text("at first")
    done = []
    for tool, arguments in calls:
        before = tree(docs)
        called = resident.call(tool, **arguments)
        assert tree(docs) == before
        if called["status"] == "waiting":
            assert resident.approve(called["change"])["status"] == "done"
            done.append((called["change"], before))
    for change, before in reversed(done):
        assert resident.undo(change)["status"] == "undone"
        assert tree(docs) == before


def test_a_path_may_start_with_a_tilde_and_the_preview_shows_it_resolved(owner):
    owner.env["HOME"] = str(owner.root)
    (note := owner.folder("docs", "--write") / "a.md").write_text("old")
    assert owner.read("files_read", path="~/docs/a.md")["path"] == str(note)
    assert f"+++ {note}" in owner.do("files_write", path="~/docs/a.md", text="new")["preview"]


def test_a_write_that_fails_halfway_leaves_the_old_file_whole(tmp_path, monkeypatch):
    (file := tmp_path.resolve() / "a").write_text("old")
    before = tree(tmp_path)

    def fill_the_disk(_, draft):
        draft.write(b"ne")
        draft.flush()
        assert file.read_text() == "old"
        raise OSError(errno.ENOSPC, "full")

    monkeypatch.setattr(disk.shutil, "copyfileobj", fill_the_disk)
    with pytest.raises(OSError, match="full"):
        disk.write(file, b"new")
    assert tree(tmp_path) == before
