"""Makes a new tree from a unified diff: all of it, or none."""

import re
import tempfile
from typing import NamedTuple

from capabilities.errors import EquerryError
from capabilities.text import inert_name
from mcp_servers.git.project import Project
from mcp_servers.kit import decoding, patches

MAX_FILES = 200
_FILE, _PROGRAM = "100644", "100755"


class Entry(NamedTuple):
    mode: str
    blob: str


def patched(project: Project, tree: str, text: str) -> str:
    found = patches.parse(text)
    if len(found) > MAX_FILES:
        raise EquerryError("too_large", f"A patch may have {MAX_FILES} files. Split it.")
    with tempfile.TemporaryDirectory(dir=project.folder) as folder:
        index = {"GIT_INDEX_FILE": f"{folder}/index"}
        project.in_clone("read-tree", tree, env=index).checked()
        listed = project.in_clone("ls-files", "--stage", "-z", env=index).checked()
        entries = {m[3]: Entry(m[1], m[2]) for m in re.finditer(r"(\d+) (\w+) 0\t([^\0]+)", listed)}
        lines = []
        for patch in found:
            name = _name(patch, entries)
            if entry := _applied(project, patch, name, entries.pop(name, None)):
                entries[name] = entry
            lines.append("{} {}\t{}\0".format(*entry or ("0", "0" * len(tree)), name))
        given = "".join(lines).encode()
        done = project.in_clone("update-index", "-z", "--index-info", given=given, env=index)
        # It passes over a path that it does not like, such as one in .git.
        if done.code or done.complaint:
            raise EquerryError("invalid_argument", f"git says: {done.complaint}. Use another path.")
        return project.in_clone("write-tree", env=index).checked()


def _name(patch: patches.Patch, entries: dict[str, Entry]) -> str:
    names = [name.removeprefix("./") for name in patch.names()]
    if not names or not all(name.isprintable() for name in names):
        raise EquerryError("invalid_argument", "Name each file, in lines with --- and +++.")
    if len({name.removeprefix("a/").removeprefix("b/").split("/")[-1] for name in names}) > 1:
        raise EquerryError("invalid_argument", "To rename a file, delete it and add another.")
    name = next((each for each in names if each in entries), names[0])
    if patch.old is not None and name not in entries:
        raise EquerryError("not_found", f"There is no file {name}. Give its path within the repo.")
    if patch.old is None and name in entries:
        raise EquerryError("invalid_state", f"{name} is there already. Patch what is in it.")
    # git would drop the file or the folder that is in the way.
    if any(name.startswith(f"{each}/") or each.startswith(f"{name}/") for each in entries):
        raise EquerryError("invalid_argument", f"{name} is a folder, or below a file. Use another.")
    return name


def _applied(project: Project, patch: patches.Patch, name: str, old: Entry | None) -> Entry | None:
    plain = not old or old.mode in (_FILE, _PROGRAM)
    read = project.in_clone("cat-file", "blob", old.blob) if old and plain else None
    data = read.data if read else b""
    saved = decoding.read_saved(data)
    if (
        not plain
        or saved is None
        or saved.mark + _encoded(saved.stored, saved, name) != data
        or (read and read.cut)
    ):
        raise EquerryError("invalid_argument", f"{inert_name(name)} is no text file. Leave it out.")
    text = patches.applied(patch, saved, name)
    if patch.new is None:
        return None
    given = saved.mark + _encoded(text, saved, name)
    blob = project.in_clone("hash-object", "-w", "--stdin", given=given).checked()
    return Entry(old.mode if old else _PROGRAM if patch.executable else _FILE, blob)


def _encoded(text: str, saved: decoding.Saved, name: str) -> bytes:
    try:
        return text.encode(saved.encoding)
    except UnicodeError:
        raise EquerryError(
            "invalid_argument", f"{name} is in {saved.encoding}, which lacks a character. Avoid it."
        ) from None
