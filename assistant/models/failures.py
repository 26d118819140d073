"""A provider's refusals, in words with a next step."""

from collections.abc import Mapping

from assistant.config import ModelConfig
from capabilities.errors import Code, EquerryError


class Failure(EquerryError):
    """A model gave no reply. If that is `passing`, the same request may work after `pause`."""

    def __init__(
        self, code: Code, message: str, *, passing: bool = False, pause: float = 0
    ) -> None:
        super().__init__(code, message)
        self.passing, self.pause = passing, pause

    def adding(self, words: str) -> "Failure":
        return Failure(self.code, self.message + words, passing=self.passing, pause=self.pause)


def refused(
    config: ModelConfig,
    key: str | None,
    status: int,
    detail: str,
    headers: Mapping[str, str] | None = None,
) -> Failure:
    where, detail = config.address, detail.replace(key, "[key]") if key else detail
    asked = (headers or {}).get("retry-after", "")
    pause = int(asked[:9]) if asked.isascii() and asked.isdigit() else 0
    if status in (401, 403):
        # The detail is left out here, because providers quote the key in it.
        return Failure("denied", f"{where} refused the key. Give the right one with --key-stdin.")
    if status == 404:
        pull = (
            f"Run `ollama pull {config.model}`, or check"
            if config.provider == "ollama"
            else "Check"
        )
        return Failure(
            "not_found", f"{where} has no model {config.model}. {pull} the name and the URL."
        )
    if status == 429:
        text = f"{where} is limiting requests. Wait, or check your plan's quota."
        return Failure("rate_limited", text, passing=True, pause=pause)
    text = f"{where} failed ({detail[:300]}). Try again, or use another model."
    # An error in the middle of a stream has no status of its own.
    passing = status in (408, 409) or not 400 <= status < 500
    return Failure("unavailable", text, passing=passing, pause=pause)


def unreachable(config: ModelConfig) -> Failure:
    start = (
        "Start it with `ollama serve`" if config.provider == "ollama" else "Check the connection"
    )
    return Failure(
        "unavailable",
        f"No complete answer came from {config.address}. {start}, or correct the model's URL.",
        passing=True,
    )
