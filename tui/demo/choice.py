"""The demo's model: the one chosen, else a suitable one in Ollama, else the embedded one."""

import json
import os
import re
from http.client import HTTPException
from typing import Any
from urllib.parse import urlsplit
from urllib.request import ProxyHandler, Request, build_opener

import psutil

from capabilities.errors import EquerryError
from capabilities.hosts import is_loopback
from capabilities.text import size

EMBEDDED = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_MIN_BILLIONS = 1.5
# Weights, and room for the context.
_MEMORY_PER_BYTE = 1.3


def choose(provider: str | None, model: str | None, url: str | None) -> dict[str, Any]:
    """The settings for `add model`. A cloud model is never picked, only accepted."""
    if provider is None and (model or url):
        raise EquerryError("invalid_argument", "Say whose model that is, with --provider.")
    if provider in ("anthropic", "openai") and not model:
        raise EquerryError("invalid_argument", f"Say which {provider} model, with --model.")
    if provider in (None, "ollama"):
        url = url or local_ollama()
        if url and (model or (model := next(iter(suitable(url) or ()), None))):
            _check_fit(url, model)
            return {"provider": "ollama", "model": model, "url": url}
        if provider:
            raise EquerryError(
                "not_found",
                "No Ollama on this machine has a chat model of 1.5B parameters or more that fits "
                "in free memory. Start it and pull one, or name one with --model and --url.",
            )
        url = None
    return {"provider": provider or "embedded", "model": model or EMBEDDED, "url": url}


def local_ollama() -> str | None:
    given = os.environ.get("OLLAMA_HOST") or "127.0.0.1"
    try:
        url = urlsplit(given if "://" in given else f"http://{given}")
        # A server told to listen everywhere is reached on loopback.
        host = "127.0.0.1" if url.hostname in (None, "0.0.0.0", "::") else url.hostname
        address = f"[{host}]" if ":" in str(host) else host
        return f"{url.scheme}://{address}:{url.port or 11434}" if is_loopback(host) else None
    except ValueError:
        return None


def suitable(url: str) -> list[str] | None:
    """The best first: native tool calls count for most, and then size. None if nothing answers."""
    ranked, tags = [], _ask(url, "tags")
    for model in tags.get("models") or []:
        counted = re.fullmatch(r"([\d.]+)B", model.get("details", {}).get("parameter_size", ""))
        hosted = model.get("remote_host") or model["name"].endswith("cloud")
        if counted and float(counted[1]) >= _MIN_BILLIONS and not hosted and _fits(url, model):
            can = _ask(url, "show", model=model["name"]).get("capabilities", [])
            if "completion" in can:
                ranked.append(("tools" in can, float(counted[1]), model["name"]))
    return [name for *_, name in sorted(ranked, reverse=True)] if tags else None


def _check_fit(url: str, name: str) -> None:
    if not is_loopback(urlsplit(url).hostname):
        return
    for model in _ask(url, "tags").get("models") or []:
        if model["name"] in (name, f"{name}:latest") and not _fits(url, model):
            raise EquerryError(
                "too_large",
                f"{name} ({size(model['size'])}) does not fit in free memory, so it was not "
                "started. Choose a smaller Ollama model, or a cloud one with --key-stdin.",
            )


def _fits(url: str, model: dict[str, Any]) -> bool:
    loaded = any(m["name"] == model["name"] for m in _ask(url, "ps").get("models") or [])
    return loaded or bool(model["size"] * _MEMORY_PER_BYTE < psutil.virtual_memory().available)


def _ask(url: str, route: str, **body: str) -> dict[str, Any]:
    try:
        request = Request(f"{url}/api/{route}", json.dumps(body).encode() if body else None)
        with build_opener(ProxyHandler({})).open(request, timeout=3) as response:
            return dict(json.load(response))
    except (OSError, ValueError, TypeError, HTTPException):
        return {}
