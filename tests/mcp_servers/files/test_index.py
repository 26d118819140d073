import errno
import os
import threading
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from capabilities.errors import EquerryError
from capabilities.grants import Scope
from mcp_servers.files import catalog, items, watch
from mcp_servers.kit import disk
from tests.support.documents import PICTURE, pdf
from tests.support.folders import fill, start_as_a_user
from tests.support.owner import eventually


def paths(owner, query):
    hits = owner.read("files_search", query=query)["hits"]
    return sorted(os.path.relpath(hit["path"], owner.root / "big") for hit in hits)


def test_a_large_folder_is_followed_by_its_watch_and_rescanned_at_start(owner):
    big = fill(
        owner.root / "big", {f"d{n % 9}/{n}.txt": "x" for n in range(catalog.SMALL_FOLDER + 9)}
    )
    owner.folder("big")
    assert owner.api.post("sync")[0]["text"] == "1,009 files"

    def becomes(query, *wanted):
        eventually(lambda: paths(owner, query) == list(wanted), 20)

    fill(big, {"new/deep/a.md": "heron"})
    becomes("heron", "new/deep/a.md")
    fill(big, {"new/deep/.a.md.swap": "bittern"})
    (big / "new/deep/.a.md.swap").rename(big / "new/deep/a.md")
    becomes("bittern", "new/deep/a.md")
    (big / "new").rename(big / "old")
    becomes("bittern", "old/deep/a.md")
    fill(big, {"old/.gitignore": "deep/"})
    becomes("bittern")
    (big / "old/.gitignore").unlink()
    becomes("bittern", "old/deep/a.md")
    (big / "old").rename(owner.root / "away")
    becomes("bittern")

    owner.json("daemon", "stop")
    fill(big, {"meanwhile.md": "egret"})
    owner.json("daemon", "start")
    (file,) = owner.home.data.glob("servers/files/*.index")
    index = catalog.Index(file)
    eventually(lambda: index.count("egret"))
    index.close()

    big.rename(owner.root / "replaced")
    fill(big, {"other.md": "egret"})
    becomes("egret", "other.md")


def test_ignore_rules(docs, found):
    rules = "\ufeffbuild/\r\n*.log\r\n!keep.log\r\n/top.md\r\n[z-a\r\n!\r\n"
    names = ["build/a.md", "x.log", "keep.log", "top.md", "sub/top.md", "sub/y.log", "sub/z.md"]
    fill(docs, dict.fromkeys([*names, "node_modules/a.md", ".hidden/a.md"], "heron"))
    fill(docs, {".gitignore": rules, "sub/.gitignore": "!y.log", "sub/.equerryignore": "z.md"})
    kept = ["keep.log", "sub/top.md", "sub/y.log"]
    assert sorted(found("files_search", query="heron")) == kept
    assert found("files_grep", pattern="heron") == kept
    assert found("files_grep", pattern="heron", path="build") == ["build/a.md"]


def test_hits_cite_the_line_or_page_and_a_scan_says_so(resident, docs):
    fill(docs, {"a.md": "Birds\n\nA wren\nThe heron nests here\n", "receipt.pdf": pdf([PICTURE])})
    fill(docs, {"b.pdf": pdf(["Cover"], [], ["Index", "A bittern booms"])})
    (hit,) = resident.read("files_search", query="heron nest")["hits"]
    assert (hit["line"], "page" in hit) == (4, False)
    for called in (
        resident.call("files_search", query="bittern"),
        resident.call("files_grep", pattern="bittern"),
    ):
        (hit,) = called["result"]["hits"]
        assert (hit["page"], "(page 3)" in called["words"]) == (3, True)
        lines = {"start_line": hit["line"], "end_line": hit["line"]}
        assert resident.read("files_read", path="b.pdf", **lines)["text"] == "A bittern booms\n"
    assert "scan" in resident.read("files_search", query="receipt")["hits"][0]["note"]
    assert "1 known only by name" in resident.api.post("sync")[0]["text"]


@given(st.lists(st.sampled_from(["\n", "\n\n", "word ", "x" * 900, "line " * 150]), max_size=30))
def test_passages_add_up_to_the_text_and_know_their_lines(pieces):
    before = ""
    for passage in items._passages("".join(pieces)):
        assert (passage.line, 0 < len(passage.text) <= 2000) == (before.count("\n") + 1, True)
        before += passage.text
    assert before == "".join(pieces)


def test_a_folder_that_the_system_denies_is_never_empty(owner):
    docs = fill(owner.root / "docs", {"open.md": "heron", "shut/a.md": "heron"})
    start_as_a_user(owner).folder("docs")
    (docs / "shut").chmod(0)
    said = [
        owner.read("files_search", query="heron")["note"],
        owner.read("files_grep", pattern="heron")["note"],
        owner.read("files_list", pattern="*.md")["note"],
        owner.refused("files_list", path="shut")["message"],
        owner.refused("files_read", path="shut/a.md")["message"],
        owner.api.post("sync")[0]["text"],
        owner.run("doctor").stdout,
        owner.fails("add", "folder", docs / "shut"),
    ]
    assert [text for text in said if not ("shut" in text and "Privacy & Security" in text)] == []
    (docs / "shut").chmod(0o700)
    searched = owner.read("files_search", query="heron")
    assert (len(searched["hits"]), "note" in searched) == (2, False)


def test_a_cloud_placeholder_is_known_by_name_and_never_opened(tmp_path, monkeypatch):
    root = fill(tmp_path.resolve() / "docs", {"lease.md": "heron", ".deed.pdf.icloud": "heron"})
    cloud = (root / "lease.md").stat().st_ino
    monkeypatch.setattr(disk, "in_cloud", lambda facts: facts.st_ino == cloud)
    known = catalog.Catalog(str(root), tmp_path, ())
    known.sync()
    assert [known.index.count(word) for word in ("lease", "deed", "heron")] == [1, 1, 0]
    assert "only in the cloud" in known.index.get(str(root / "lease.md")).fields["fault"]
    with pytest.raises(EquerryError, match="only in the cloud"):
        disk.read(root / "lease.md")
    monkeypatch.undo()
    known.sync()
    assert known.index.count("heron") == 1
    known.close()


def test_a_folder_that_cannot_be_watched_is_scanned(tmp_path, monkeypatch):
    def refuse(*_, **__):
        raise OSError(errno.ENOSPC, "inotify watch limit reached")

    monkeypatch.setattr(watch.Observer, "schedule", refuse)
    monkeypatch.setattr(catalog, "SMALL_FOLDER", 0)
    root = fill(tmp_path.resolve() / "docs", {"a.md": "wren"})
    known = catalog.Catalog(str(root), tmp_path, ())
    assert "max_user_watches" in known.sync()
    fill(root, {"b.md": "heron"})
    assert (known.current(Scope()), known.index.count("heron")) == ([], 1)
    known.close()


def test_a_slow_document_holds_up_no_other_file_and_a_long_text_is_whole(tmp_path, monkeypatch):
    read, released = items.read, threading.Event()
    monkeypatch.setattr(
        items, "read", lambda p: (p.suffix != ".pdf" or released.wait(60)) and read(p)
    )
    root = fill(tmp_path.resolve() / "docs", {f"{n}.pdf": pdf(["heron"]) for n in range(6)})
    known = catalog.Catalog(str(root), tmp_path, ())
    eventually(lambda: known.progress.total == 6)
    fill(root, {"note.md": "wren", "long.txt": "filler text\n" * 50_000 + "egret"})
    eventually(lambda: known.index.count("wren"), 20)
    released.set()
    known.sync()
    assert [known.index.count(word) for word in ("heron", "egret")] == [6, 1]
    assert not known.index.rows("SELECT id FROM items WHERE instr(version, '?')")
    known.close()


def test_a_missing_folder_does_not_hide_the_others(owner):
    fill(owner.folder("docs"), {"a.html": "<script>apiUrl</script><p>Buy &amp; go"})
    owner.folder("usb").rmdir()
    listed, grepped = owner.read("files_list"), owner.read("files_grep", pattern="apiUrl")
    assert (len(listed["entries"]), len(grepped["hits"])) == (1, 1)
    assert ["usb is missing" in result["note"] for result in (listed, grepped)] == [True] * 2
    assert "&amp;" in owner.read("files_read", path="a.html", raw=True)["text"]


def test_listing_with_filters(resident, docs, found):
    fill(docs, {"a/old.JPG": b"1" * 3000, "a/new.heic": b"1" * 10, "b.pdf": b"1" * 2_000_000})
    os.utime(docs / "a/old.JPG", (0, time.mktime((2020, 3, 15, 12, 0, 0, 0, 0, 0))))
    assert found("files_list", type="pictures") == ["a/new.heic", "a/old.JPG"]
    assert found("files_list", type=".pdf") == found("files_list", type="document") == ["b.pdf"]
    assert found("files_list", type="folder") == ["a"]
    assert found("files_list", since="2020-03-01", until="2020-03-15") == ["a/old.JPG"]
    assert found("files_list", type="file", since="yesterday") == ["a/new.heic", "b.pdf"]
    assert found("files_list", min_size=100, max_size="1.5 MB") == ["a/old.JPG"]
    assert found("files_list", type="file", sort="largest", limit=2) == ["b.pdf", "a/old.JPG"]
    assert "1.5 MB" in resident.refused("files_list", min_size="big")["message"]


def test_exact_and_regex_search(resident, docs, found):
    fill(docs, {"a.py": "x = f(1)\r\nX = f(22)\r\n", "b.txt": "Grüße f(1)".encode("utf-16")})
    fill(docs, {"c.png": b"\x89PNG\0f(1)"})

    def lines(**arguments):
        hits = resident.read("files_grep", **arguments)["hits"]
        return [(hit["line"], hit["snippet"]) for hit in hits]

    assert found("files_grep", pattern="f(1)") == ["a.py", "b.txt"]
    assert found("files_grep", pattern="f(1)", name="*.py") == ["a.py"]
    assert lines(pattern=r"\(\d\d\)$", regex=True) == [(2, "X = f(22)")]
    assert lines(pattern="gru\u0308ße", ignore_case=True) == [(1, "Grüße f(1)")]
    assert "offset=1" in resident.read("files_grep", pattern="f(", limit=1)["note"]
    assert lines(pattern="f(", limit=1, offset=1) == [(2, "X = f(22)")]
    assert resident.refused("files_grep", pattern="f(", regex=True)["code"] == "invalid_argument"
