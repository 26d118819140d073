"""Folders to compare, and a daemon to which their permissions apply."""

import os
import stat
from pathlib import Path

from mcp_servers.kit import trees
from tests.support.servers import program


def tree(folder):
    """Each path's kind, mode, content or link text, and the other names of the same file."""
    found, names = {}, {}
    for entry in trees.below(folder):
        facts, name = os.lstat(entry), os.path.relpath(entry, folder)
        content = os.readlink(entry) if entry.is_symlink() else None
        if stat.S_ISREG(facts.st_mode):
            content = Path(entry).read_bytes()
        same = names.setdefault(facts.st_ino, set())
        same.add(name)
        found[name] = stat.filemode(facts.st_mode), content, same
    return found


def fill(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return folder


def empty(folder):
    for child in folder.iterdir():
        trees.erase(child)


def as_a_user():
    """What to put before a command so that, even as root, it cannot override permissions."""
    dropping = "-dac_override,-dac_read_search"
    return [program("setpriv"), f"--bounding-set={dropping}"] if os.getuid() == 0 else []


def start_as_a_user(owner):
    # A child of the nursery would keep root's powers.
    if owner.nursery:
        del owner.env["PYTHONPATH"]
    owner.command = [*as_a_user(), *owner.command]
    owner.json("daemon", "start")
    return owner
