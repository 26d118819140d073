"""Reads a Markdown file that may begin with YAML between two lines of dashes."""

import json
import re
from functools import lru_cache
from pathlib import Path
from typing import Any

from capabilities.text import size
from mcp_servers.kit import decoding

MAX_FILE_BYTES = 256_000

_HEAD = re.compile(r"\s*---[ \t]*\n(.*?)^---[ \t]*$", re.DOTALL | re.MULTILINE)
_BARE_COLON = re.compile(r"^([\w-]+): +([^\s\"'\[{|>].*: .*)$", re.MULTILINE)


def text_of(path: Path) -> str:
    """Raises ValueError with the reason, as `split` does."""
    try:
        # Opening a pipe would block the daemon.
        if not path.is_file():
            raise ValueError("it is not a file")
        with path.open("rb") as file:
            data = file.read(MAX_FILE_BYTES + 1)
    except OSError as error:
        raise ValueError(str(error.strerror)) from None
    if len(data) > MAX_FILE_BYTES:
        raise ValueError(f"it is larger than {size(MAX_FILE_BYTES)}")
    if not (saved := decoding.read_saved(data)):
        raise ValueError("it is not text")
    return saved.text


@lru_cache(256)
def split(text: str) -> tuple[dict[str, Any], str]:
    """The fields and the body. Every plain value is a string, so `no` stays a word."""
    if not (head := _HEAD.match(text)):
        if text.lstrip().startswith("---"):
            raise ValueError("its front matter has no closing line of three dashes")
        return {}, text.strip()
    try:
        fields = _parsed(head[1])
    except ValueError:
        # A colon in an unquoted sentence is not YAML, but people write it all the time.
        fields = _parsed(_BARE_COLON.sub(lambda line: f"{line[1]}: {json.dumps(line[2])}", head[1]))
    if not isinstance(fields, dict):
        raise ValueError("its front matter must be lines like `name: value`")
    return fields, text[head.end() :].strip()


def _parsed(head: str) -> Any:
    import yaml

    try:
        return yaml.load(head, yaml.BaseLoader) or {}
    except (yaml.YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        where = f" at line {mark.line + 2}" if mark else ""
        raise ValueError(f"its front matter is not valid YAML{where}") from None
