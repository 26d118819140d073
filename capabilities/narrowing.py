"""The part of the assistant's grants that a routine keeps. It can never add to them."""

from collections.abc import Iterable, Iterator
from fnmatch import fnmatchcase
from pathlib import PurePosixPath

from capabilities import guarded
from capabilities.grants import Access, Grant
from capabilities.privacy import inside
from capabilities.records import Record


class Limit(Record):
    server: str
    access: Access
    # A path, a granted folder's name with any path below it, a source, or `account/folder`.
    # None is all that the assistant has on this server.
    name: str | None = None

    def holds(self, other: "Limit") -> bool:
        over = self.name is None or (other.name is not None and inside(other.name, self.name))
        return over and self.server == other.server and other.access in ("read", self.access)

    def cut(self, grant: Grant) -> Grant | None:
        """What this leaves of a grant."""
        if grant.server != self.server:
            return None
        if self.access == "read":
            grant = grant.model_copy(update={"access": "read"})
        if self.name is None or (self.name in (grant.source, grant.name) and not grant.is_path):
            return grant
        if grant.is_path:
            return _cut_folder(grant, self.name)
        if grant.source == f"{grant.server}:{self.name}":
            return grant
        account, _, section = self.name.partition("/")
        if (account, grant.section) != (grant.source, None):
            return None
        return grant.model_copy(update={"section": section})


def _cut_folder(grant: Grant, name: str) -> Grant | None:
    first, _, rest = name.partition("/")
    if first and first != PurePosixPath(grant.root).name:
        return None
    path = str(PurePosixPath(grant.root, rest)) if first else name
    if inside(grant.root, path):
        return grant
    smaller = grant.model_copy(update={"section": path})
    # A grant opens the guarded file that it names, which only `add folder` may bring about.
    opens = guarded.steers_git(path) or guarded.cannot_be_link(path)
    return smaller if grant.covers(smaller) and not opens else None


class Narrowing(Record):
    # None keeps every grant, or every tool.
    limits: tuple[Limit, ...] | None = None
    tools: tuple[str, ...] | None = None
    # A hash of what the routine does with them.
    seal: str = ""

    def of(self, grants: Iterable[Grant]) -> Iterator[Grant]:
        for grant in grants:
            cuts = [grant] if self.limits is None else (each.cut(grant) for each in self.limits)
            yield from filter(None, cuts)

    def allows(self, tool: str) -> bool:
        server = tool.partition("_")[0]
        return self.tools is None or any(e == server or fnmatchcase(tool, e) for e in self.tools)

    def holds(self, other: "Narrowing") -> bool:
        """Whether `other` does the same, and reaches no further."""
        limits = self.limits is None or (
            other.limits is not None
            and all(any(ours.holds(each) for ours in self.limits) for each in other.limits)
        )
        tools = self.tools is None or (
            other.tools is not None and all(map(self.allows, other.tools))
        )
        return limits and tools and self.seal == other.seal


NOTHING = Narrowing(limits=(), tools=())
