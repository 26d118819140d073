"""What a checkout shows of its remote and its commands. Nothing of it is run."""

import json
import os
import re
import subprocess
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from capabilities.errors import EquerryError

_SCRIPTS = ("test", "lint", "build", "coverage")
_ON_GITHUB = re.compile(
    r"(?:\w+://)?(?:[^@/]+@)?(?:ssh\.)?github\.com(?::\d+)?[:/]([\w-]+/[\w.-]+?)(?:\.git)?/?"
)


def root_of(path: str) -> Path:
    for folder in (Path(path), *Path(path).parents) if os.path.isdir(path) else ():
        if (folder / ".git").exists():
            return folder
    raise EquerryError("not_found", f"{path} is no git checkout. Name one, or clone one first.")


def remote(root: Path, given: str | None) -> tuple[str | None, str]:
    """Its address, and any token that was in that. `given` is a remote's name or an address."""
    try:
        line = ["git", "-C", str(root), "config", "--local", "--get-regexp", r"^remote\..*\.url$"]
        said = subprocess.run(line, capture_output=True, check=False).stdout
    except FileNotFoundError:
        raise EquerryError("unavailable", "git is not installed. Install it.") from None
    known = dict(re.findall(r"(?m)^remote\.(.+?)\.url (.+)$", said.decode(errors="replace")))
    url = (
        known.get(given, given)
        if given
        else known.get("origin") or next(iter(known.values()), None)
    )
    if not url:
        return None, ""
    if found := re.fullmatch(r"(https?://)(?:([^/@:]*)(?::([^/@]*))?@)(.+)", url):
        token = found[3] or found[2] * found[2].startswith(("ghp_", "github_pat_"))
        return found[1] + found[4], unquote(token)
    if url.startswith("file://") or ":" not in url.partition("/")[0]:
        base = root if url in known.values() else Path.cwd()
        return os.path.realpath(base / os.path.expanduser(url.removeprefix("file://"))), ""
    return url, ""


def on_github(url: str | None) -> str | None:
    found = _ON_GITHUB.fullmatch(url or "")
    return found[1] if found else None


def commands(root: Path) -> dict[str, Any]:
    """A guess, which the owner is shown. They only ever run in the sandbox."""
    found: dict[str, Any] = {}
    settings = _text(root / "pyproject.toml")
    if "pytest" in settings or (root / "pytest.ini").exists():
        found["test"] = "python3 -m pytest"
    if "[tool.ruff" in settings or (root / "ruff.toml").exists():
        found["lint"] = "ruff check"
    if (root / "go.mod").exists():
        found |= {"test": "go test ./...", "lint": "go vet ./...", "build": "go build ./..."}
    with suppress(ValueError, KeyError, TypeError):
        scripts = json.loads(_text(root / "package.json"))["scripts"]
        found |= {name: f"npm run {name}" for name in _SCRIPTS if name in scripts}
    targets = re.findall(r"(?m)^(\w+) *:(?!=)", _text(root / "Makefile"))
    return found | {name: f"make {name}" for name in _SCRIPTS if name in targets}


def tools(root: Path) -> list[str]:
    """What is installed in the checkout. A link could lead anywhere, so that must be named."""
    inner = (root / name for name in (".venv", "venv", "node_modules"))
    found = [each for each in inner if each.is_dir() and not each.is_symlink()]
    # A virtual environment is nothing without the Python that it was made from.
    for python in (Path(os.path.realpath(each / "bin/python3")) for each in found.copy()):
        prefix = python.parents[1]
        shared = prefix in (Path.home(), Path.home() / ".local", *Path.home().parents)
        if any(prefix.glob("lib/python3*/os.py")) and not (shared or prefix.is_relative_to("/usr")):
            found.append(prefix)
    return list(dict.fromkeys(map(str, found)))


def _text(file: Path) -> str:
    return file.read_text("utf-8-sig", "replace") if file.is_file() else ""
