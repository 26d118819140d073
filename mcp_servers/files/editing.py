"""The tools that propose to write and edit text files."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from capabilities.changes import Change
from capabilities.errors import EquerryError
from mcp_servers.files import changes, locate, moving, placing
from mcp_servers.files.reading import FilePath
from mcp_servers.files.server import Files
from mcp_servers.kit import decoding, disk, documents, patches, paths, plans
from mcp_servers.kit.tools import Call, Toolbox, about

MAX_WRITE_BYTES = 5_000_000

_LINE_END = r"(?:\r\n|\r(?!\n)|(?<!\r)\n)"

toolbox = Toolbox()


@toolbox.tool("change", "Write a file")
def files_write(
    files: Files,
    call: Call,
    path: Annotated[str, about("A path, or a name for a new file")],
    text: Annotated[str, about("The whole new content")],
) -> Change:
    """Save a new note or text file, or replace one."""
    target = locate.to_write(call, path)
    with disk.explained(target):
        old = disk.read(target, MAX_WRITE_BYTES) if target.exists() else None
    saved = decoding.read_saved(old or b"")
    if saved is None:
        raise EquerryError(
            "invalid_state", f"{target} is not text. Trash it first, or pick another name."
        )
    # A text that brings line ends of its own keeps them.
    lines = text if "\r" in text else text.replace("\n", saved.line_end)
    return _writing(files, call, target, old, _in_encoding(saved, lines))


@toolbox.tool("change", "Edit a file")
def files_edit(
    files: Files,
    call: Call,
    path: FilePath,
    old: Annotated[str, about("Text that occurs exactly once in the file", min_length=1)],
    new: Annotated[str, about("What replaces it")],
) -> Change:
    """Replace one piece of text in a file."""
    target = locate.existing(call, "change", path)
    data, saved = _editable(target)
    # The edit is made in the text as stored, so that no other line end or accent changes.
    stored = saved.stored
    forms = {unicodedata.normalize(form, decoding.unix_lines(old)) for form in ("NFC", "NFD")}
    pattern = "|".join(_LINE_END.join(map(re.escape, f.split("\n"))) for f in forms)
    found = list(re.finditer(pattern, stored))
    if not found:
        raw = " with `raw`" * documents.is_document(target.name)
        raise EquerryError(
            "not_found", f"That text is not in {target}. Read it{raw} and copy exactly."
        )
    if len(found) > 1:
        raise EquerryError(
            "ambiguous", f"That text is in {target} {len(found)} times. Give more of its line."
        )
    middle = decoding.unix_lines(new).replace("\n", saved.line_end)
    edited = stored[: found[0].start()] + middle + stored[found[0].end() :]
    return _writing(files, call, target, data, _in_encoding(saved, edited))


@toolbox.tool(
    "change",
    "Append to a file",
    only_adds=True,
    cues=(
        "append",
        "add ",
        "also",
        "onto",
        "a line",
        "bottom of",
        "the end of",
        "to my list",
        "to the list",
    ),
)
def files_append(
    files: Files,
    call: Call,
    path: FilePath,
    text: Annotated[str, about("The lines to add", min_length=1)],
) -> Change:
    """Add lines at the end of a text file."""
    try:
        target = locate.existing(call, "change", path)
    except EquerryError as error:
        if error.code != "not_found":
            raise
        target = locate.destination(call, path)
    data, saved = _editable(target)
    unended = saved.text[-1:] not in ("", "\n") and not text.startswith(("\n", "\r"))
    lines = "\n" * unended + decoding.unix_lines(text).removesuffix("\n") + "\n"
    added = saved.stored + lines.replace("\n", saved.line_end)
    return _writing(files, call, target, data, _in_encoding(saved, added))


@toolbox.tool("change", "Apply a patch", cues=("patch", "diff "))
def files_patch(
    files: Files,
    call: Call,
    patch: Annotated[str, about("A unified diff of one or more files", max_length=MAX_WRITE_BYTES)],
    path: Annotated[str | None, about("The file, or the folder that its names start in")] = None,
) -> Change:
    """Apply a unified diff to text files."""
    start = locate.existing(call, "change", path) if path else None
    each: dict[Path, Change] = {}
    for one in patches.parse(patch):
        target = _patched(call, one, start)
        if target in each:
            raise EquerryError("invalid_argument", f"{target} comes twice. Give it one header.")
        data, saved = _editable(target)
        if one.old is None and data is not None:
            raise placing.taken(target)
        text = patches.applied(one, saved, target)
        if one.new is None and data is not None and not text:
            part = changes.trashing(call.scope, target, disk.version(target), [])
            each[target] = changes.listing(f"Trash {target}", [part])
        else:
            each[target] = _writing(files, call, target, data, _in_encoding(saved, text))
        if one.executable:
            each[target] = _executable(each[target])
    return Change(
        summary=f"Patch {moving.named(list(each))}",
        preview="\n".join(change.preview for change in each.values()),
        format="diff",
        parts=tuple(part for change in each.values() for part in change.parts),
        warnings=tuple(dict.fromkeys(w for change in each.values() for w in change.warnings)),
    )


def _executable(change: Change) -> Change:
    (part,) = change.parts
    preview = f"{change.preview}\n\\ It is made executable"
    items = tuple(item.model_copy(update={"shown": preview}) for item in part.facts.items)
    facts = part.facts.model_copy(update={"items": items})
    part = part.model_copy(update={"payload": {**part.payload, "mode": 0o755}, "facts": facts})
    return change.model_copy(update={"parts": (part,), "preview": preview})


def _patched(call: Call, patch: patches.Patch, start: Path | None) -> Path:
    if start and start.is_file():
        return start
    names = [str(start / name) if start else name for name in patch.names()]
    if not names:
        raise EquerryError("invalid_argument", "The patch names no file. Pass `path`.")
    if patch.old is None:
        return locate.destination(call, names[0])
    for name in names[:-1]:
        with suppress(EquerryError):
            return locate.existing(call, "change", name)
    return locate.existing(call, "change", names[-1])


def _editable(target: Path) -> tuple[bytes | None, decoding.Saved]:
    """A file's bytes, or None if it is missing, and its text, which gives those bytes back."""
    with disk.explained(target):
        data = disk.read(target, MAX_WRITE_BYTES) if target.exists() else None
    saved = decoding.read_saved(data or b"")
    if not saved or saved.mark + saved.stored.encode(saved.encoding, "replace") != (data or b""):
        raise EquerryError("invalid_argument", f"{target} is not plain text. Edit it in its app.")
    return data, saved


def _in_encoding(saved: decoding.Saved, text: str) -> bytes:
    if "\0" in text:
        raise EquerryError("invalid_argument", "Text cannot hold a NUL character. Leave it out.")
    try:
        return saved.mark + text.encode(saved.encoding)
    except UnicodeEncodeError as error:
        raise EquerryError(
            "invalid_argument",
            f"The file is saved as {saved.encoding}, which has no {text[error.start]!r}. "
            "Leave that character out, or write a new file.",
        ) from None


def _writing(files: Files, call: Call, target: Path, old: bytes | None, new: bytes) -> Change:
    paths.require_creatable(call.scope, target)
    if documents.is_binary_format(target.name):
        raise EquerryError(
            "invalid_argument", f"Text would not make a valid {target.suffix}. Use .md or .txt."
        )
    if new == old:
        raise EquerryError("already_done", f"{target} has that text already. Nothing is needed.")
    if len(new) > MAX_WRITE_BYTES:
        raise EquerryError("too_large", "The text is over the limit of 5 MB. Split it.")
    change = changes.writing(call.scope, files.blobs, target, old, new)
    if old is None or len(old) <= files.setup.undo_bytes:
        return change
    part = change.parts[0].model_copy(update={"undoable": False})
    warning = plans.too_big(len(old), files.setup.undo_bytes)
    return change.model_copy(update={"parts": (part,), "warnings": (*change.warnings, warning)})
