"""Turns a path from a caller into one that the caller's scope allows."""

import os
import sys
import unicodedata
from collections.abc import Iterable, Mapping
from pathlib import Path

from capabilities import guarded, privacy
from capabilities.errors import EquerryError
from capabilities.facts import Thing
from capabilities.grants import Access, Scope
from capabilities.sources import Source
from capabilities.text import inert_name


def is_hidden(scope: Scope, path: Path | str) -> bool:
    return any(_inside(path, hidden) for hidden in scope.hidden)


def holds_hidden(scope: Scope, folder: Path) -> bool:
    return any(_inside(hidden, folder) for hidden in scope.hidden)


def is_resolved(path: Path | str) -> bool:
    """Whether `path` is absolute and normal, with no link on the way."""
    return os.path.realpath(path) == str(path)


def roots_of(scope: Scope, access: Access, path: Path | str) -> list[str]:
    """The granted folders that reach `path`, whose links must be resolved already."""
    if is_hidden(scope, path):
        return []
    held = [root for root in scope.sources(access) if within(path, root)]
    return [root for root in held if not guarded.guard_of(str(path), root)]


def within(path: Path | str, folder: Path | str) -> bool:
    return privacy.inside(str(path), str(folder))


def within_any(path: Path | str, folders: Iterable[str]) -> bool:
    return any(within(path, folder) for folder in folders)


def outermost(names: Iterable[str]) -> list[str]:
    every = set(names)
    return sorted(n for n in every if not any(str(up) in every for up in Path(n).parents))


def writing_scope(scope: Scope) -> Scope:
    """For another server: the files that this caller may ask to change."""
    return Scope(
        read=scope.writable, change=scope.writable, hidden=scope.hidden, withholds=scope.withholds
    )


def refuse_if_anchored(scope: Scope, path: Path) -> None:
    """Moving a folder would take a grant's root with it, or bring hidden files into view."""
    if holds_hidden(scope, path) or any(within(root, path) for root in scope.read):
        raise EquerryError(
            "denied",
            f"{inert_name(path)} is or holds a granted or protected folder, and must stay where "
            "it is. Name the files inside it.",
        )


def require_creatable(scope: Scope, path: Path, kind: str = "file") -> None:
    """Raises unless the caller may put a file, folder or link of its own choice at `path`."""
    root, name = allowed(scope, "change", path), str(path)
    steers = kind != "folder" and guarded.steers_git(name)
    if root != name and (steers or (kind == "link" and guarded.cannot_be_link(name))):
        raise _guarded(name, "change")


def exposure(sources: Mapping[str, Source], ends: Mapping[Path, Path]) -> tuple[str, ...]:
    """A warning if something would go from a local-only folder to another."""
    private = [root for root, source in sources.items() if source.local_only]
    leaves = any(
        within_any(origin, private) and not within_any(end, private) for origin, end in ends.items()
    )
    return ("This leaves a local-only folder, so a remote model could then read it.",) * leaves


def thing(path: Path | str) -> Thing:
    return Thing(key=str(path), label=inert_name(path), names=(os.path.basename(path),))


def _guarded(path: str, access: Access) -> EquerryError:
    name, write = inert_name(path), " --write" * (access == "change")
    return EquerryError(
        "denied",
        f"{name} can hold keys or start programs, so it needs a grant that names it. The owner "
        f"can give one with `equerry add folder {name}{write}`.",
    )


def allowed(scope: Scope, access: Access, path: Path) -> str:
    """The innermost granted folder that holds `path`; raises `denied` if there is none."""
    roots = roots_of(scope, access, path)
    if roots:
        return max(roots, key=len)
    held = [root for root in scope.sources(access) if within(path, root)]
    if held and not is_hidden(scope, path):
        raise _guarded(guarded.guard_of(str(path), max(held, key=len)) or str(path), access)
    if access == "change" and (readable := roots_of(scope, "read", path)):
        raise EquerryError(
            "denied",
            f"{inert_name(path)} is granted for reading only. The owner can allow changes with "
            f"`equerry add folder {readable[0]} --write`.",
        )
    granted = ", ".join(scope.sources(access)) or "none"
    # The caller may have named only a link to it, or the folder above.
    name = "That path" if is_hidden(scope, path) else inert_name(path)
    raise EquerryError(
        "denied",
        f"{name} is outside the granted folders ({granted}). Use a path inside them; the owner "
        "can grant another with `equerry add folder PATH`.",
    )


def readings(scope: Scope, access: Access, text: str, *, follow: bool = True) -> list[Path]:
    """Every path that `text` could mean, with links resolved. None is checked against the scope.

    A relative path starts in a granted folder, or with that folder's own name. Without `follow`
    the last step stays as it is, so that a link can be moved in place of its target.
    """
    if not text.strip() or "\0" in text or len(text) > 4096:
        raise EquerryError("invalid_argument", "That is not a path. Give a file or folder's name.")
    path = Path(os.path.expanduser(text))
    if path.is_absolute():
        starts = [path]
    else:
        roots = [Path(root) for root in scope.sources(access) if os.path.isabs(root)]
        named = [root.parent / path for root in roots if path.parts[:1] == (root.name,)]
        inside = [root / path for root in roots if not os.path.isfile(root)]
        starts = named + [p for p in inside if not named or os.path.lexists(p)]
    for start in starts:
        _refuse_guarded_link(scope, access, os.path.normpath(start))
    found = (_hidden_step(scope, start) or _resolved(_as_stored(start), follow) for start in starts)
    return list(dict.fromkeys(found))


def _hidden_step(scope: Scope, path: Path) -> Path | None:
    """Where the way to `path` enters a hidden folder. A link in there would tell where it leads."""
    if scope.withholds:
        steps = (Path(os.path.realpath(step)) for step in reversed(path.parents))
        return next((step for step in steps if is_hidden(scope, step)), None)
    return None


def _refuse_guarded_link(scope: Scope, access: Access, path: str) -> None:
    """A start-up file is often a link into a folder of dotfiles, and is no less one for that."""
    guard = guarded.guard_of(path)
    if guard and within_any(guard, scope.read) and os.path.islink(guard):
        named = (root for root in scope.sources(access) if within(root, os.path.realpath(guard)))
        if not within_any(os.path.realpath(path), named):
            raise _guarded(guard, access)


def missing_folders(path: Path) -> list[str]:
    """The folders that creating `path` would create, innermost first."""
    return [str(folder) for folder in path.parents if not os.path.lexists(folder)]


def check_new(path: Path) -> None:
    """Raises unless whatever is missing of `path` could be created."""
    created = [path, *map(Path, missing_folders(path))] * (not os.path.lexists(path))
    if any(inert_name(new.name) != new.name or len(os.fsencode(new.name)) > 255 for new in created):
        raise EquerryError(
            "invalid_argument", "That name is too long or has a control character. Choose another."
        )
    if created and not os.path.isdir(created[-1].parent):
        raise EquerryError(
            "invalid_argument", f"{created[-1].parent} is no folder. Name one that is."
        )


def _resolved(path: Path, follow: bool) -> Path:
    if follow or path.name in ("", ".."):
        return Path(os.path.realpath(path))
    return Path(os.path.realpath(path.parent), path.name)


def _as_stored(path: Path) -> Path:
    """People type accents composed; a name that came from a Mac may be stored decomposed."""
    if str(path).isascii() or os.path.lexists(path):
        return path
    parent = _as_stored(path.parent)
    forms = (parent / unicodedata.normalize(form, path.name) for form in ("NFC", "NFD"))
    return next((form for form in forms if os.path.lexists(form)), parent / path.name)


def _inside(path: Path | str, folder: Path | str) -> bool:
    inner, outer = f"{path}/", str(folder).rstrip("/") + "/"
    if sys.platform == "darwin":
        # macOS opens the same file under any case and either Unicode form.
        inner, outer = (unicodedata.normalize("NFD", p).casefold() for p in (inner, outer))
    return inner.startswith(outer)
