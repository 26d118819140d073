"""Which sources must stay on this machine, given that they can lie inside one another."""

from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath

from capabilities.sources import (
    BY_PATH,
    CalendarAccount,
    Database,
    MailAccount,
    NamedCommand,
    Repo,
    Source,
)


def inside(path: str, folder: str) -> bool:
    return f"{path}/".startswith(folder.rstrip("/") + "/")


def location(name: str, source: Source) -> str | None:
    """Where a source's content lies on this machine's disk, if it does."""
    path = name if source.kind in BY_PATH else None
    if isinstance(source, MailAccount):
        path = source.maildir
    elif isinstance(source, CalendarAccount):
        path = source.ics
    elif isinstance(source, Database | Repo):
        path = source.path
    return str(PurePosixPath(path)) if path and path.startswith("/") else None


def private_paths(sources: Mapping[str, Source]) -> list[str]:
    marked = (location(name, source) for name, source in sources.items() if source.local_only)
    return list(filter(None, marked))


def is_local_only(name: str, sources: Mapping[str, Source]) -> bool:
    """For a source or a path. What lies inside a local-only one counts, and so does an account
    that takes one in: unlike a folder, it cannot be shown with a piece cut out."""
    source, private = sources.get(name), private_paths(sources)
    if source and source.local_only:
        return True
    if isinstance(source, NamedCommand):
        return _in_any(source.cwd, private)
    if not source or source.kind in BY_PATH:
        return _in_any(name, private)
    path = location(name, source)
    return bool(path and (_in_any(path, private) or any(inside(each, path) for each in private)))


def _in_any(path: str, folders: Iterable[str]) -> bool:
    return any(inside(path, folder) for folder in folders)
