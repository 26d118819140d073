"""Search by meaning, with the real model."""

import os
import sys
from contextlib import closing

import psutil
import pytest

from capabilities.wire import Setup
from mcp_servers.kit.index import Filter, Index, Item, Passage, drop_other_indexes, index_file
from mcp_servers.kit.meaning import Meaning, embedder
from mcp_servers.kit.meaning.model import Model
from tests.support import servers
from tests.support.mail import found
from tests.support.owner import Owner, eventually, gone
from tests.support.servers import message

pytestmark = pytest.mark.spawned

MODEL = "Xenova/all-MiniLM-L6-v2"
TEXTS = {
    "tap": "The plumber repaired the leaking kitchen tap and the water pipe under the sink.",
    "trip": "Our flight to Lisbon departs from Gatwick at nine.",
    "vet": "The spaniel was vomiting, so the vet kept him overnight.",
    "code": "zorblatt quuxify",
}
FAUCET = "dripping faucet"


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """A folder that the model was downloaded to, as it is for an owner."""
    folder = str(tmp_path_factory.mktemp("models"))
    with closing(embedder.Embedder(Model(MODEL, folder))) as first:
        assert first.embed("hello").result(), first.fault
    return folder


class Shelf:
    """One index, and the search over it."""

    def __init__(self, folder, models):
        self.folder, self.models = folder, models
        self.index = Index(index_file(folder, "shelf"))
        self.meaning = Meaning(self.setup(""))

    def setup(self, model):
        unused = {"sources": {}, "secrets": {}, "zone": "UTC", "data": "", "blobs": ""}
        return Setup(**unused, search_model=model, models=self.models)

    def use(self, model=MODEL):
        self.meaning.configure(self.setup(model))
        self.meaning.follow([self.index])

    def put(self, **texts):
        with self.index.writing() as writer:
            for id, text in texts.items():
                writer.put(Item(id, "", "note", 0, [Passage(part) for part in text.split("\n")]))

    def until(self, state="is ready"):
        eventually(lambda: state in self.meaning.state())

    def search(self, query, where=None, limit=5, offset=0):
        return self.meaning.search(query, {self.index: where or Filter()}, limit, offset)

    def ids(self, *asked):
        return [hit.id for _, hit in self.search(*asked).hits]


@pytest.fixture
def shelf(tmp_path, models):
    shelf = Shelf(tmp_path, models)
    shelf.put(**TEXTS)
    yield shelf
    shelf.meaning.close()
    eventually(lambda: not workers())


def workers():
    def is_one(process):
        try:
            return "mcp_servers.kit.meaning.worker" in process.cmdline()
        except psutil.Error:
            return False

    return list(filter(is_one, psutil.Process().children()))


def test_ranking(shelf):
    shelf.use()
    shelf.put(diary="We walked to the old lighthouse.\nThe dentist filled a cavity in my molar.")
    shelf.until()
    result = shelf.search(FAUCET)
    assert (shelf.ids(FAUCET), result.close, result.note) == (["tap"], {"tap"}, None)
    ((_, hit),) = shelf.search("tooth decay").hits
    assert "dentist" in hit.passage.text
    assert shelf.ids("quantum chromodynamics") == shelf.ids("zorblutt") == shelf.ids("?") == []
    assert shelf.ids("faucet \ud800 dripping") == ["tap"]

    shelf.put(stray="Candle wax was dripping on the score of the symphony all through rehearsal.")
    shelf.until()
    assert shelf.ids("dripping faucet plumbing") == ["tap", "stray"]
    assert shelf.ids("dripping faucet plumbing", None, 1, 1) == ["stray"]
    shelf.put(words="Words for the spelling test: dripping, giraffe, faucet, parliament, oboe.")
    shelf.until()
    assert (shelf.ids(FAUCET)[0], shelf.search(FAUCET).exact) == ("words", True)


def test_a_filter_applies_before_the_limit(shelf):
    shelf.put(**{f"hidden{n}": "A faucet that leaks." for n in range(40)})
    shelf.use()
    shelf.until()
    assert shelf.ids(FAUCET, Filter("id NOT LIKE ?", ("hidden%",)), 1) == ["tap"]


def test_what_is_changed_or_dropped_is_not_found(shelf):
    shelf.use()
    shelf.until()
    shelf.put(tap="Sow the broad beans in February.")
    with shelf.index.writing() as writer:
        writer.drop("vet")
    assert shelf.ids(FAUCET) == shelf.ids("sick dog") == []
    shelf.until()
    assert shelf.ids("planting vegetables") == ["tap"]
    drop_other_indexes(shelf.folder, [])
    assert not list(shelf.folder.glob("*.index*"))


def test_vectors_outlive_a_restart_but_not_their_index(shelf, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    shelf.use()
    shelf.until()
    shelf.meaning.close()
    eventually(lambda: not workers())
    shelf.use()
    assert (shelf.meaning.state(), workers()) == ("search by meaning is ready", [])
    assert shelf.ids(FAUCET) == ["tap"]

    shelf.index.close()
    shelf.index.path.write_bytes(b"damaged" * 1000)
    shelf.index = Index(shelf.index.path)
    shelf.put(**dict(reversed(TEXTS.items())))
    shelf.use()
    shelf.until()
    assert shelf.ids(FAUCET) == ["tap"]


def test_the_worker_is_niced_and_exits_when_idle(shelf, monkeypatch):
    monkeypatch.setattr(embedder, "IDLE_SECONDS", 0.5)
    shelf.use()
    (worker,) = eventually(workers)
    eventually(lambda: worker.nice() > os.nice(0))
    shelf.until()
    eventually(lambda: gone(worker))
    assert (shelf.ids("Lisbon"), workers()) == (["trip"], [])
    assert shelf.ids(FAUCET) == ["tap"]


def test_without_the_model_words_are_matched_and_a_note_says_so(shelf, monkeypatch):
    assert shelf.search("Lisbon").note is None
    assert "turned off" in shelf.search("Lisbon hotel").note
    shelf.use(str(shelf.folder / "nowhere"))
    shelf.until("lacks tokenizer.json")
    assert (shelf.ids("Lisbon hotel"), shelf.ids(FAUCET)) == (["trip"], [])
    assert "only words are matched" in shelf.search("Lisbon").note

    monkeypatch.setitem(sys.modules, "apsw", None)
    shelf.use()
    assert shelf.ids("Lisbon") == ["trip"]
    assert "sqlite-vec could not be used" in shelf.search("Lisbon").note


def test_a_failed_download_is_tried_again(shelf, monkeypatch):
    monkeypatch.setattr(embedder, "BACK_OFF", (0.5,))
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    shelf.models = str(shelf.folder / "models")
    shelf.use()
    shelf.until("could not be downloaded")
    assert shelf.ids("Lisbon hotel") == ["trip"]
    monkeypatch.delenv("HF_HUB_OFFLINE")
    shelf.until()
    assert shelf.ids(FAUCET) == ["tap"]


@pytest.fixture
def reader(tmp_path, models):
    with Owner(tmp_path, f'search_model = "{Model(MODEL, models).folder}"\n') as owner:
        yield owner


def filled(owner, tool):
    owner.api.post("sync")
    eventually(lambda: "Search by meaning" not in owner.read(tool, query="zzz").get("note", ""))


def test_memories_and_past_conversations(reader, model):
    daemon = psutil.Process(reader.api.get("status")["pid"])
    reader.add_model(model)
    model.play(TEXTS["vet"])
    job = reader.ask("How is Rex?")["job"]
    ids = {name: reader.api.post("memory", text=TEXTS[name])["id"] for name in ("tap", "trip")}
    assert daemon.children() == []

    def found(query):
        return [hit["id"] for hit in reader.read("memory_search", query=query)["hits"]]

    assert (eventually(lambda: found(FAUCET)), found("sick dog")) == ([ids["tap"]], [job])
    (worker,) = daemon.children()
    assert "EQUERRY_PASSPHRASE_FILE" not in worker.environ()
    reader.api.post("memory", "delete", ids=[ids["tap"]])
    reader.api.post("forget", ids=[job])
    assert list((reader.home.data / "servers/memory").glob("*-vectors*")) == []
    assert (found(FAUCET), found("plane journey")) == ([], [ids["trip"]])
    reader.api.post("pause")
    eventually(lambda: gone(worker))


def test_mail(reader):
    with servers.maildir() as post:
        post.deliver(*(message(name, text) for name, text in TEXTS.items()))
        post.deliver(message("Bath", "The bathroom tap is leaking again."), folder="Old")
        post.add_to(reader, "post")
        filled(reader, "mail_search")

        def subjects(**more):
            return [hit["subject"] for hit in found(reader, query=FAUCET, **more)["hits"]]

        result = found(reader, query=FAUCET)
        assert (result["total"], "selection" in result) == (2, False)
        assert result["note"] == "No mail has all the words; these are close in meaning."
        assert sorted(subjects(limit=1) + subjects(limit=1, offset=1)) == ["Bath", "tap"]
        assert (subjects(folder="Old"), subjects(flagged=True)) == (["Bath"], [])
        exact = found(reader, query="leaking tap")
        assert (exact["total"], "selection" in exact, "note" in exact) == (2, True, False)
        post.shift("Bath", "Old")
        assert subjects() == ["tap"]
        assert any("mcp_servers.kit.meaning.worker" in line for line in reader.kill_daemon())


def test_files(reader):
    folder = reader.folder("papers")
    for name, text in TEXTS.items():
        (folder / f"{name}.txt").write_text(text)
    filled(reader, "files_search")

    def paths():
        return [hit["path"] for hit in reader.read("files_search", query=FAUCET)["hits"]]

    assert paths() == [str(folder / "tap.txt")]
    (folder / "tap.txt").unlink()
    reader.api.post("sync")
    assert paths() == []
