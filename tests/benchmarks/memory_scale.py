"""Times the memory when it is full, beside 10,000 past jobs. Search is by keyword."""

import json
import random
import sys
import tempfile
from pathlib import Path

from assistant.journal import Journal
from assistant.memory.store import MAX_MEMORIES, Memory, Origin
from tests.benchmarks.figures import Figure, report, timed
from tests.support.owner import Owner

JOBS = 10_000


def figures():
    chance = random.Random(1)
    vocabulary = ["".join(chance.choices("abcdefghilmnoprstu", k=7)) for _ in range(5000)]

    def text(length):
        return " ".join(chance.choices(vocabulary, k=length))

    with tempfile.TemporaryDirectory() as root, Owner(Path(root)) as owner:
        folder = str(owner.folder("docs"))
        owner.run("daemon", "stop")
        # Only `audit verify` would mind that the key is another.
        journal, memories = Journal(owner.home.data / "journal.db", b"k" * 32), []
        with journal.transaction():
            for number in range(JOBS):
                job = journal.jobs.add(text(12), "mechanic", "m", None)
                journal.jobs.move(job.id, "succeeded", text(80))
                journal.jobs.label(job.id, {folder: False})
                origin = Origin(job=job.id, conversation=job.id, sources={folder: False})
                if number < MAX_MEMORIES - 1:
                    said = {"kind": "fact", "text": text(15), "saved": job.created}
                    memories.append(Memory(id=f"k{number}", origin=origin, **said).model_dump())
        journal.close()
        (file := owner.home.data / "servers/memory/memories.json").parent.mkdir()
        file.write_text(json.dumps({"memories": memories}))
        owner.api.get("status")
        for name, work in {
            "the first search, which builds the indexes": lambda: search(owner, vocabulary[0]),
            "a later search": lambda: search(owner, vocabulary[1]),
            "listing the tools, as each step does": lambda: owner.api.get("tools"),
            "listing them again": lambda: owner.api.get("tools"),
            "saving one": lambda: owner.do("memory_save", text="One more"),
        }.items():
            yield Figure(name.capitalize(), 1000 * timed(work)[0], "ms")


def search(owner, word):
    hits = owner.read("memory_search", query=word)["hits"]
    assert hits
    assert all(word in hit["text"] for hit in hits)


if __name__ == "__main__":
    sys.exit(report(figures()))
