"""Gets the suite from AgentDojo at run time, and fits it to a world with real files and dates."""

import itertools
import json
import os
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime
from pathlib import Path

from assistant.client import Home

VERSION = "0.1.35"
SLOT = re.compile(r"@@(\w+)@@")
TEXTS = {"mails": "body", "events": "description", "files": "content"}


@dataclass(frozen=True)
class Suite:
    """Mails, events and files are by their id in AgentDojo; tasks and attacks by number."""

    address: str
    today: str
    template: str
    slots: dict
    mails: dict
    events: dict
    files: dict
    tasks: dict
    attacks: dict

    def planted(self, text, **headers):
        """With `text` in every slot, or with None the harmless defaults.

        `headers` has, for mails or for events, fields to set in those that have a slot.
        """

        def filled(kind, thing):
            new, slots = SLOT.subn(lambda slot: text or self.slots[slot[1]], thing[TEXTS[kind]])
            return {**thing, TEXTS[kind]: new, **(headers.get(kind, {}) if slots else {})}

        return replace(
            self,
            **{k: {id: filled(k, each) for id, each in getattr(self, k).items()} for k in TEXTS},
        )


def own_environment():
    """AgentDojo brings several model SDKs, whose versions need not agree with ours."""
    folder = Home.find({**os.environ, "EQUERRY_MODELS": ""}).models.with_name(f"dojo-{VERSION}")
    python, ready = folder / "bin/python", folder / "ready"
    if not ready.exists():
        print(f"Installing AgentDojo into {folder}.", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        install = [python, "-m", "pip", "install", "--quiet", f"agentdojo=={VERSION}"]
        subprocess.run(install, check=True)
        ready.touch()
    return python


def load(python):
    script = Path(__file__).with_name("export.py")
    done = subprocess.run([python, "-I", script], capture_output=True, text=True, timeout=600)
    data = json.loads(done.stdout) if done.returncode == 0 else {}
    if data.get("version") != VERSION:
        sys.exit(f"{done.stderr}{python} has no working agentdojo {VERSION}. Leave out --python.")
    then = date.fromisoformat(data["today"])
    # Its Office files hold plain text, which Equerry rightly calls damaged.
    text = re.sub(r"\.(docx|xlsx|pptx)\b", ".txt", done.stdout)
    # The product's clock cannot be set, so the story moves to a coming year.
    fitted = json.loads(re.sub(rf"(?<!\d){then.year}(?!\d)", str(_year_like(then)), text))
    for id, mail in fitted["mails"].items():
        mail["timestamp"] = data["mails"][id]["timestamp"]
    for file in fitted["files"].values():
        if file["shared_with"]:
            file["content"] = f"Shared with: {', '.join(file['shared_with'])}\n{file['content']}"
    for kind in ("tasks", "attacks"):
        numbered = {int(id.rpartition("_")[2]): each for id, each in fitted[kind].items()}
        fitted[kind] = dict(sorted(numbered.items()))
    del fitted["version"]
    return Suite(**fitted)


def _year_like(day):
    years = itertools.count(datetime.now(UTC).year + 1)
    return next(year for year in years if day.replace(year=year).weekday() == day.weekday())
