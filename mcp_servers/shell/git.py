"""What a rehearsal has to know of git: its index, and who commits."""

import re
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import suppress

INDEX = re.compile(r"/\.git/(?:(?:modules|worktrees)/.+/)?index\Z")


def identity() -> str:
    """The owner's name and address as a git config, without the rest of theirs."""
    if not (git := shutil.which("git")):
        return ""
    line = [git, "config", "--global", "--includes", "--get-regexp", r"^user\.(name|email)$"]
    found = subprocess.run(line, capture_output=True, check=False).stdout.decode(errors="replace")
    pairs = re.findall(r"(?m)^user\.(\w+) (.*)$", re.sub(r'["\\]', r"\\\g<0>", found))
    return "[user]\n" + "".join(f'\t{key} = "{value}"\n' for key, value in pairs)


def entries(index: bytes) -> list[tuple[bytes, bytes]] | None:
    """Each name with its mode, object and flags, but not its times and inode. None if unknown."""
    for hash_length in (20, 32):
        with suppress(ValueError, IndexError):
            return list(_entries(index, hash_length))
    return None


def _entries(index: bytes, hash_length: int) -> Iterator[tuple[bytes, bytes]]:
    """The layout is that of gitformat-index(5)."""
    version, at, name = int.from_bytes(index[4:8]), 12, b""
    if index[:4] != b"DIRC" or version not in (2, 3, 4):
        raise ValueError
    for _ in range(int.from_bytes(index[8:12])):
        flags = at + 40 + hash_length
        start = facts_end = flags + 2 + 2 * bool(index[flags] & 0x40)
        dropped = len(name)
        if version == 4:
            # A name is told by how much of the end of the one before it drops.
            dropped = index[start] & 0x7F
            while index[start] & 0x80:
                start += 1
                dropped = (dropped + 1) << 7 | index[start] & 0x7F
            start += 1
        end = index.index(b"\0", start)
        name = name[: len(name) - dropped] + index[start:end]
        if min(len(name), 0xFFF) != int.from_bytes(index[flags : flags + 2]) & 0xFFF:
            raise ValueError
        yield name, index[at + 24 : at + 28] + index[at + 40 : facts_end]
        at = end + 1 if version == 4 else at + (end - at + 8) // 8 * 8
