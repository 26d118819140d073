"""Checks that a model fits before it is downloaded or loaded, and says how far it may grow."""

import json
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from capabilities.errors import EquerryError
from capabilities.text import size

_CACHE_BYTES = 1_500_000_000
_WORKING_BYTES = 250_000_000
_USUAL_BYTES_PER_TOKEN = 200_000
_BLOCK_TOKENS = 512
_OTHER_WAYS = (
    "Or use a model that needs none of it here: one in Ollama (--provider ollama), or a cloud "
    "model with a key (--provider anthropic or openai, and --key-stdin)."
)


def to_convert(weights: int) -> int:
    """Memory to quantise weights of this many bytes. Measured: 6.7 GB for 3.4 GB."""
    return int(weights * 2.0 + 3e8)


def to_run(quantised: int) -> int:
    """Memory to load a quantised model and hold a prompt. Measured: 3.4 to 4.2 GB for 1 GB."""
    return int(quantised * 4.2 + 3e8)


@dataclass(frozen=True)
class Allowance:
    """The memory of a worker. On a CPU the engine keeps every prompt that it has read."""

    # The most that the worker may ever hold.
    ceiling: int
    per_token: int

    @classmethod
    def of(cls, folder: Path, window: int) -> "Allowance":
        per_token = _USUAL_BYTES_PER_TOKEN
        with suppress(OSError, ValueError, KeyError, TypeError, ZeroDivisionError):
            shape = json.loads((folder / "config.json").read_bytes())
            heads = shape["num_attention_heads"]
            width = shape.get("head_dim") or shape["hidden_size"] // heads
            # A key and a value, of two bytes each.
            per_token = (
                4 * shape["num_hidden_layers"] * shape.get("num_key_value_heads", heads) * width
            )
        stored = sum(file.stat().st_size for file in folder.glob("*.uqff"))
        return cls(to_run(stored) + max(_CACHE_BYTES, window * per_token * 3 // 2), per_token)

    def for_request(self, tokens: int) -> int:
        """What reading and writing this many tokens adds at most, while it lasts."""
        return (tokens // _BLOCK_TOKENS + 1) * _BLOCK_TOKENS * self.per_token + _WORKING_BYTES


def free_memory() -> int:
    free = int(psutil.virtual_memory().available)
    # A container may be allowed less than the machine has. Its file cache can be given back.
    with suppress(OSError, ValueError, KeyError):
        group = Path("/sys/fs/cgroup")
        used = dict(line.split() for line in (group / "memory.stat").read_text().splitlines())
        free = min(free, int((group / "memory.max").read_text()) - int(used["anon"]))
    return free


def need_memory(model: str, needed: int) -> None:
    if (free := free_memory()) < needed:
        raise EquerryError(
            "too_large",
            f"{model} needs {size(needed)} of free memory and there is {size(free)}, so it was "
            f"not started. Close some programs. {_OTHER_WAYS}",
        )


def need_disk(model: str, folder: Path, needed: int) -> None:
    existing = next(path for path in (folder, *folder.parents) if path.exists())
    if (free := shutil.disk_usage(existing).free) < needed:
        raise EquerryError(
            "too_large",
            f"{model} needs {size(needed)} in {folder} and there is {size(free)}, so it was not "
            f"started. Free some space. {_OTHER_WAYS}",
        )
