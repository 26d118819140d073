"""A bulk change as a checklist."""

import re
from collections.abc import Sequence
from typing import Any

from capabilities import preview
from capabilities.text import inert_name
from tui.app.lines import text
from tui.app.previews import files
from tui.app.sheet import Checklist, Row


def boxes(change: dict[str, Any]) -> list[Row]:
    """A row for each item, whose key is its number."""
    labels = [preview.unpadded(inert_name(label)) for label in change["items"]]
    folder = _shared_folder(labels) if change["tool"].startswith(("files_", "shell_")) else ""
    if folder:
        labels = [label.replace(f" {folder}/", " ./") for label in labels]
    rows = [Row(text(label), Checklist.BOX, key=str(n)) for n, label in enumerate(labels, 1)]
    return [Row(text(f"In {folder}", "quiet"))] * bool(folder) + rows


def checklist(change: dict[str, Any]) -> list[Row]:
    """The items, after whatever else the preview says."""
    labels = {preview.unpadded(inert_name(label)).strip() for label in change["items"]}
    labels |= {re.sub(r" \[→ [\w ]+\]$", "", label) for label in labels}
    rest = [line.text for line in preview.body(change) if line.text.strip() not in labels]
    said = (
        map(files.rehearsed, rest) if files.is_rehearsal(change) else (Row(text(r)) for r in rest)
    )
    return [*said, *boxes(change)]


def _shared_folder(labels: Sequence[str]) -> str:
    paths = [path for label in labels for path in label.split(" /")[1:]] or [""]
    folder = paths[0][: files.alike(paths)].rpartition("/")[0]
    return f"/{folder}" * bool(folder)
