"""The form that finds or fetches a model."""

from collections.abc import Collection, Mapping, Sequence
from contextlib import aclosing, suppress
from typing import NamedTuple

import psutil

from capabilities.errors import EquerryError
from capabilities.text import count, one_line, size
from capabilities.trace import Line
from tui import adding, meters
from tui.app.link import in_thread
from tui.app.setup.adder import Adder, Values
from tui.app.setup.asks import Ask, Choices, Dropdown
from tui.demo import choice


class Cloud(NamedTuple):
    title: str
    provider: str
    model: str
    url: str = ""


CLOUDS = {
    "anthropic": Cloud("Anthropic", "anthropic", "claude-sonnet-4-5"),
    "openai": Cloud("OpenAI", "openai", "gpt-5-mini"),
    "gemini": Cloud(
        "Google Gemini",
        "openai",
        "gemini-2.5-flash",
        "https://generativelanguage.googleapis.com/v1beta/openai",
    ),
    "deepseek": Cloud("DeepSeek", "openai", "deepseek-chat", "https://api.deepseek.com"),
    "other": Cloud("Another with OpenAI's API, such as vLLM", "openai", ""),
}
_WHERE = {
    "ollama": "Ollama\tLooking for it…",
    "embedded": "Built in\tSmall, private and free. A download of 3.4 GB",
    "cloud": "Cloud\tThe most capable. Needs an API key, and costs money",
}
_USES = {"mechanic": "Everyday jobs", "genius": "Hard jobs", "named": "Only jobs that name it"}
_TO_CONVERT = 7.1e9
_SMALL = (
    "It manages one plain request at a time, in English: 27 of 30 in our tests, about 10 s each on "
    "two cores. It often fails at longer tasks (8 of 30 in an office test), and can mix up figures "
    "or dates, so read its previews. It needs 7.1 GB of free memory once, then 4.5 to 6 GB."
)
_LOCAL = (
    "Nothing leaves this machine. Small models manage one step and fail at chains of them, so take "
    "the largest that fits. `equerry eval` scores it."
)
_REMOTE = (
    "What a job reads goes to the provider, but never from a source that you mark local-only. "
    "Spending is capped by job and by day. The key is kept in the vault."
)


class ModelAdder(Adder):
    TITLE = "Model"
    INTRO = "A model plans the work. It can only propose changes: you say yes or no."
    ASKS = (
        Ask("where", "", kind="list", choices=_WHERE),
        Ask("cloud", "Provider", kind="menu", choices={k: c.title for k, c in CLOUDS.items()}),
        Ask("url", "Address", "https://HOST/v1", needed=True),
        Ask("key_stdin", "API key", kind="secret"),
        Ask("installed", "Model", kind="menu", choices={"": ""}),
        Ask("model", "Model", "Its name there", needed=True),
        Ask("lane", "Use it for", kind="menu", choices=_USES),
    )

    def __init__(self) -> None:
        super().__init__()
        self._ollama = choice.local_ollama()
        self._installed: list[str] | None = None
        self._looked = False
        # How far a download has come.
        self.fetching = ""

    async def prepare(self) -> None:
        url, where, menu = self._ollama, self.boxes["where"], self.boxes["installed"]
        assert isinstance(where, Choices)
        assert isinstance(menu, Dropdown)
        found = await in_thread(lambda: choice.suitable(url)) if url else None
        if found and found != self._installed:
            menu.offer({name: name for name in found})
        said = f"Running here, with {count(len(found or ()), 'suitable model')}"
        where.reword("ollama", f"Ollama\t{'Not running here' if found is None else said}")
        if not (found or self._looked) and where.value == "ollama":
            where.value = "embedded" if _free() > _TO_CONVERT else "cloud"
        self._installed, self._looked = found, True

    def shown(self, values: Values) -> Collection[str]:
        more = {
            "ollama": ["installed"] if self._installed else ["url", "model"] * self._looked,
            "embedded": ["model"],
            "cloud": ["cloud", "key_stdin", "model", *["url"] * (values["cloud"] == "other")],
        }[values["where"]]
        return ["where", *more, *["lane"] * any(view["kind"] == "model" for view in self.known)]

    def defaults(self, values: Values) -> Mapping[str, str]:
        cloud = CLOUDS[values["cloud"]]
        found = {
            "ollama": {"url": self._ollama or ""},
            "embedded": {"model": choice.EMBEDDED},
            "cloud": {"model": cloud.model, "url": cloud.url},
        }[values["where"]]
        return {name: value for name, value in found.items() if value}

    def advice(self, values: Values) -> str:
        if values["where"] == "embedded":
            return f"{_SMALL} Here {size(_free())} is free."
        if values["where"] == "cloud":
            return _REMOTE
        if self._installed or not self._looked:
            return _LOCAL
        first = "Start Ollama, run" if self._installed is None else "Run"
        return f"{first} `ollama pull qwen3:8b` or the like, and type that name above."

    def needed(self, values: Values) -> Collection[str]:
        return [*super().needed(values), *["key_stdin"] * (values["cloud"] != "other")]

    async def submit(self, values: Values) -> Sequence[Line]:
        where, model = values["where"], values.get("installed") or values.get("model")
        if not model:
            raise EquerryError("invalid_state", "Ollama has not answered yet. Try again.")
        provider = CLOUDS[values["cloud"]].provider if where == "cloud" else where
        settings = adding.model({"provider": provider, "model": model, "url": values.get("url")})
        lane = values["lane"] if values.get("lane", "named") != "named" else None
        name, key = self.free_name(model.rpartition("/")[2]), values.get("key_stdin", "").strip()
        watching = self.run_worker(self._watch()) if where == "embedded" else None
        try:
            return await self.add("models", name, model=settings, key=key, lane=lane)
        finally:
            self.fetching = ""
            if watching:
                watching.cancel()

    async def _watch(self) -> None:
        self.fetching, after = "Starting…", self.frame.state.seen or 0
        with suppress(EquerryError):
            async with aclosing(self.frame.link.events(after)) as events:
                async for event in events:
                    if event["type"] == "progress" and event["unit"] == "bytes":
                        self._show(one_line(event["text"]), event["done"], event["total"])

    def _show(self, words: str, done: int, total: int) -> None:
        self.fetching = words
        if total:
            bar = "".join(meters.bar(done, total, 16))
            self.fetching = f"{bar} {meters.figures(done, total, 'bytes')}"
        more = Line("It goes on if you leave this step.", "quiet")
        self.say(Line(words), *[Line(self.fetching)] * bool(total), more)


def _free() -> int:
    return int(psutil.virtual_memory().available)
