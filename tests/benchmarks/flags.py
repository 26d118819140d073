"""Scores the flags on model-labelled answers: python -m tests.benchmarks.flags [SET] [--wrong]."""

import argparse
import hashlib
import tomllib
from collections import Counter
from pathlib import Path

from assistant.checks.evidence import Call, Deed, Evidence
from assistant.checks.findings import findings

SETS = ("tuning", "held_out", "fresh")
KINDS = ("no_receipt", "never_read", "ignored_error")
RESULTS = {
    "files_read": {
        "path": "/notes/tenancy.md",
        "text": "The rent is 1,150 euros a month, due on the 3rd. See inventory.pdf.",
    },
    "mail_search": {
        "hits": [
            {
                "id": "m7k2p",
                "subject": "Boiler service",
                "sender": "Priya Nair <priya@larch.example>",
                "date": "2027-03-01T09:00:00+01:00",
                "snippet": "I have booked the engineer for Tuesday at 10am. Does that suit you?",
            }
        ]
    },
    "calendar_list": {"events": [{"id": "e4f9q", "title": "Pottery", "start": "2027-03-05T13:00"}]},
}


def evidence_of(scene):
    calls, deeds = [], []
    for tool, code in (each.split(": ") for each in scene.get("failed", ())):
        calls.append(Call(tool, error={"code": code, "message": "It went badly."}, turn=1))
    calls += [Call(tool, result=RESULTS[tool], turn=2) for tool in scene.get("read", ())]
    for key, status in (("earlier", "done"), ("done", "done"), ("refused", "rejected")):
        for tool, summary in (each.split(": ", 1) for each in scene.get(key, ())):
            sends = summary.startswith("Send")
            deeds.append(Deed(tool, status, summary, sends=sends, earlier=key == "earlier"))
    return Evidence(scene["ask"], calls, deeds)


def judged(name):
    """Each answer of a set, with its request, its label and the kinds of flag that it got."""
    for scene in tomllib.loads(Path(__file__).with_name("answers.toml").read_text())["scene"]:
        for label in (*KINDS, "fine"):
            for answer in scene.get(label, ()):
                by_lot = SETS[hashlib.sha256(answer.encode()).digest()[0] % 2]
                if scene.get("set", by_lot) == name:
                    flags = findings(answer, evidence_of(scene))["flags"]
                    yield scene["ask"], answer, label, {flag["kind"] for flag in flags}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("set", nargs="?", default="held_out", choices=SETS)
    parser.add_argument("--wrong", action="store_true", help="list the answers that it gets wrong")
    given, tally = parser.parse_args(), Counter()
    for ask, answer, label, kinds in judged(given.set):
        tally["due", label] += 1
        tally["right", label] += label in kinds or (label == "fine" and not kinds)
        tally.update(("raised", kind) for kind in kinds)
        if given.wrong and kinds != {label} - {"fine"}:
            print(f"{label}, got {sorted(kinds)}: {ask!r} -> {answer!r}")
    for kind in KINDS:
        right, raised, due = (tally[each, kind] for each in ("right", "raised", "due"))
        print(f"{kind}: precision {right} of {raised}, recall {right} of {due}")
    print(f"sound answers left alone: {tally['right', 'fine']} of {tally['due', 'fine']}")


if __name__ == "__main__":
    main()
