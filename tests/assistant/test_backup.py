import gzip
import io
import json
import os
import shutil
import tarfile
from types import SimpleNamespace

import pytest

from assistant.backup import sealing, staging, swapping
from assistant.client import Home, NeedsPassphrase
from capabilities.errors import EquerryError
from launchd import ondemand
from tests.support import servers
from tests.support.folders import fill, tree
from tests.support.mail import id_of
from tests.support.owner import Owner
from tests.support.scripted import Scripted, call

PASSPHRASE = "crème brûlée"
LETTER = {"to": ["kim@example.test"], "subject": "Invoice", "body": "Please pay."}


def machine(root):
    root.mkdir()
    (user := root / "user").mkdir()
    owner = Owner(root)
    owner.env["HOME"] = str(user)
    return owner, user


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """One machine makes a backup and goes on. Then one with another home folder takes over."""
    root = tmp_path_factory.mktemp("backup")
    (old, was), (new, user) = machine(root / "old"), machine(root / "new")
    with old, new, servers.pymap() as post, Scripted() as model:
        fill(docs := was / "docs", {"a.md": "first", "box/b.md": "boxed", "c.md": "copied"})
        (docs / "box/link").symlink_to("/nowhere")
        fill(root / "dotfiles", {"warm.md": "Be warm."})
        old.home.config.with_name("personas").symlink_to(root / "dotfiles")
        old.home.config.write_text("# Mine\n" + old.home.config.read_text())
        old.api.post("sources", name=str(docs), source={"kind": "folder"}, write=True)
        post.add_to(old)
        post.deliver(servers.message("Receipt"))
        old.add_model(model)
        start = tree(docs)
        done = [
            old.do("files_write", path="a.md", text="second"),
            old.do("files_trash", paths=["box"]),
            old.do("files_copy", sources=["c.md"], destination="d.md"),
            old.do("mail_trash", ids=[id_of(old, "Receipt")]),
        ]
        old.api.post("memory", text="The spare key is with Kim.")
        standing = old.propose("files_write", path="log.md", text="one")
        old.api.post("changes", standing, "standing")
        model.play(call("files_read", path="c.md"), "It says copied.")
        old.ask("What does the zebra note say?")
        model.play(call("mail_send", **LETTER), "Sent.")
        job = old.ask("Send kim@example.test the invoice")
        (letter,) = (each["change"] for each in old.api.get("approvals") if each["job"])
        made = old.json("backup", root / "backup", "--passphrase-stdin", stdin=PASSPHRASE + "\r\n")

        assert old.approve(letter)["status"] == "done"
        old.job(job["job"])
        requests = len(model.requests)
        ondemand.stop(old.home)
        docs = docs.rename(user / "docs")
        shutil.rmtree(was)
        shutil.rmtree(root / "dotfiles")
        (new.root / "passphrase").write_text("another machine's")
        new.api.post("memory", text="Only the new machine knew this.")
        typed = "cre\u0300me bru\u0302le\u0301e"
        told = new.json("restore", made["path"], "--yes", "--passphrase-stdin", stdin=typed)
        yield SimpleNamespace(**locals())


def test_everything_arrives_and_the_journal_is_whole(moved):
    new = moved.new
    assert new.api.get("audit")["ok"]
    assert [each["text"] for each in new.api.get("memory")] == ["The spare key is with Kim."]
    assert new.home.config.with_name("personas").joinpath("warm.md").read_text() == "Be warm."
    assert new.home.config.read_text().startswith("# Mine\n")
    assert new.read("files_read", path=str(moved.docs / "a.md"))["text"] == "second"
    assert new.read("memory_search", query="zebra")["hits"]
    sealed = (moved.root / "backup").read_bytes()
    assert (b"SQLite" in sealed, os.stat(moved.made["path"]).st_mode & 0o77) == (False, 0)
    kept = new.home.data / moved.told["kept"]
    assert "Only the new machine" in (kept / "data/servers/memory/memories.json").read_text()
    assert {"data/vault", "data/journal.db", "config/config.toml"} <= tree(kept).keys()


def test_nothing_that_the_old_machine_went_on_to_do_is_done_again(moved):
    new, told = moved.new, moved.told
    assert moved.letter in told["cancelled"]
    assert (told["aborted"], len(told["standing"])) == ([moved.job["job"]], 1)
    assert new.api.get("approvals") == new.api.get("standing") == []
    with pytest.raises(EquerryError, match="was cancelled"):
        new.approve(moved.letter)
    assert (len(moved.post.received), len(moved.model.requests)) == (1, moved.requests)


def test_what_was_done_on_the_old_machine_can_be_undone_on_the_new(moved):
    moved.new.api.post("sync")
    for outcome in reversed(moved.done):
        assert moved.new.undo(outcome["change"])["status"] == "undone"
    assert {k: v for k, v in tree(moved.docs).items() if k != "log.md"} == moved.start
    assert moved.post.subjects("INBOX") == ["Receipt"]
    assert moved.new.api.get("audit")["ok"]


def test_a_backup_and_a_restore_need_the_approval_passphrase(moved):
    new, file = moved.new, moved.root / "second"
    client = new.api
    client.post("passphrase", new="approve it")
    with pytest.raises(NeedsPassphrase):
        client.post("backup", path=str(file), passphrase=PASSPHRASE)
    assert "approval passphrase" in new.fails("restore", moved.made["path"], "--yes")
    assert "--yes" in new.fails("restore", moved.made["path"])
    client.passphrase = "approve it"
    client.post("passphrase", new=None)
    for path, passphrase, said in (
        (file, "short", "8 characters"),
        (moved.made["path"], PASSPHRASE, "exists already"),
        (new.home.data / "vault", PASSPHRASE, "outside Equerry's own"),
        (file / "inside", PASSPHRASE, "No such file"),
    ):
        with pytest.raises(EquerryError, match=said):
            client.post("backup", path=str(path), passphrase=passphrase)
    assert sorted(os.listdir(moved.root)) == ["backup", "new", "old"]


@pytest.fixture(scope="module")
def plain(moved):
    with open(moved.made["path"], "rb") as file:
        return sealing.Opener(file, PASSPHRASE).readall()


@pytest.fixture
def home(tmp_path, monkeypatch):
    """With things in it, and with keys that are quick to derive."""
    monkeypatch.setattr(sealing, "COST", 4)
    monkeypatch.setattr("vault.keys.from_passphrase", lambda file, salt: bytes(32))
    monkeypatch.setenv("EQUERRY_PASSPHRASE_FILE", "unread")
    fill(tmp_path / "home", {"config.toml": "# old", "data/vault": "old", "data/blobs/x": "old"})
    return Home.find({"EQUERRY_HOME": str(tmp_path / "home")})


def sealed(plain):
    sealer = sealing.Sealer(file := io.BytesIO(), PASSPHRASE)
    sealer.write(plain)
    sealer.finish()
    return file.getvalue()


def staged(home, content, passphrase=PASSPHRASE):
    (file := home.data.parent.with_name("backup")).write_bytes(content)
    return staging.stage(home, file, passphrase)


def flipped(at):
    return lambda data: data[:at] + bytes([data[at] ^ 1]) + data[at:][1:]


@pytest.mark.parametrize(
    ("damage", "said"),
    [
        (lambda data: b"", "not a backup"),
        (lambda data: data[:90], "cut short"),
        (lambda data: data[:-1], "cut short"),
        (lambda data: data[: data.index(b"\n") + 57 + 16_400], "cut short"),
        (lambda data: data + b"\0", "altered"),
        (flipped(-1), "altered"),
        (flipped(5000), "altered"),
        (lambda data: data.replace(b'"cost":4', b'"cost": 4'), "passphrase is wrong"),
        (lambda data: data.replace(b'"cost":4', b'"cost":40'), "damaged"),
        (lambda data: data.replace(b'backup":1', b'backup":2'), "newer Equerry"),
    ],
)
def test_a_damaged_file_is_refused_with_nothing_touched(damage, said, home, plain):
    before = tree(home.data.parent)
    # The padding, which gzip passes over, makes it longer than one chunk.
    with pytest.raises(EquerryError, match=f"Nothing was restored.*{said}"):
        staged(home, damage(sealed(plain + bytes(20_000))))
    assert tree(home.data.parent) == before


def test_so_are_a_wrong_passphrase_and_a_machine_with_no_keyring(home, plain, monkeypatch):
    from keyring.backends import fail

    before = tree(home.data.parent)
    with pytest.raises(EquerryError, match="passphrase is wrong"):
        staged(home, sealed(plain), "creme brulee")
    monkeypatch.delenv("EQUERRY_PASSPHRASE_FILE")
    monkeypatch.setattr("keyring.get_keyring", fail.Keyring)
    with pytest.raises(EquerryError, match=r"no keyring.*EQUERRY_PASSPHRASE_FILE"):
        staged(home, sealed(plain))
    assert tree(home.data.parent) == before


@pytest.mark.parametrize("name", ["data/blobs/../../../escaped", "/escaped", "config/other"])
def test_nothing_is_unpacked_outside_its_places(name, home, plain):
    packed = io.BytesIO(gzip.decompress(plain))
    with tarfile.open(fileobj=packed, mode="a") as tar:
        tar.addfile(tarfile.TarInfo(name))
    with pytest.raises(EquerryError, match="damaged"):
        staged(home, sealed(gzip.compress(packed.getvalue(), 1)))
    assert not list(home.data.parent.parent.rglob("escaped"))


def test_a_swap_that_is_cut_short_at_every_step_loses_nothing(home, plain, monkeypatch):
    ready = staged(home, sealed(plain))
    wanted, move, steps = tree(ready / "data"), swapping._move, []

    def one_step(origin, target):
        steps.append(move(origin, target))
        raise KeyboardInterrupt

    monkeypatch.setattr(swapping, "_move", one_step)
    while list(home.data.glob("restore.*")):
        try:
            swapping.finish(home)
        except KeyboardInterrupt:
            continue
    assert len(steps) > 8
    assert wanted.items() <= tree(home.data).items()
    kept = home.data / json.loads((home.data / swapping.ARRIVAL).read_text())["kept"]
    assert [(kept / n).read_text() for n in ("config/config.toml", "data/blobs/x")] == [
        "# old",
        "old",
    ]
