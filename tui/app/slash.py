"""The conversation's commands. Each is typed after a slash, or chosen in the palette."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Iterator, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

from capabilities.errors import EquerryError
from capabilities.text import count, inert, inert_name, one_line, some
from tui.app.exchange import can_open
from tui.app.pages import Command
from tui.app.picker import among
from tui.app.prompt import Completion

if TYPE_CHECKING:
    from tui.app.pages.chat import ChatPage

# A path such as /etc/hosts is no command.
_COMMAND = re.compile(r"/([a-z]+)(?:\s+(.*))?", re.DOTALL)
_MENTION = re.compile(r"(?:^|(?<=\s))@(\S{0,200})$")
# Each look walks the folders, so it waits for a pause in the typing.
_PAUSE_SECONDS = 0.1
_LANES = {"mechanic": "Quick jobs, on a small budget", "genius": "Plans first, and may spend more"}


class Slash(NamedTuple):
    name: str
    # In the palette. Without one, the command is there by its key, or needs words typed after it.
    title: str
    about: str
    run: Callable[[str], Awaitable[object]]
    needs: str = ""


class Slashes:
    def __init__(self, chat: "ChatPage") -> None:
        self._chat = chat
        key = self._key
        self.all = (
            Slash("new", "", "Start a new conversation", key("new")),
            Slash("resume", "Past conversations", "Search them, and go on with one", self._resume),
            Slash("model", "Switch model", "For the next requests", self._model),
            Slash("lane", "Switch lane", "Mechanic or genius", self._lane),
            Slash("persona", "Switch persona", "A voice, and fewer tools", self._persona),
            Slash("sources", "Open a source", "What the answers drew on", self._sources),
            Slash("copy", "Copy the answer", "The latest, to the clipboard", self._copy),
            Slash("next", "", "Ask once this job has ended, and not steer it", chat.queue, "TEXT"),
            Slash("background", "", "Ask in a job of its own, and be told", chat.detach, "TEXT"),
            Slash("stop", "", "Cancel the running job", key("stop")),
            Slash("undo", "", "Take back the latest change", key("app.undo")),
            Slash("trace", "", "Show or hide the trace", key("trace")),
            Slash("theme", "", "Light or dark", key("app.other_theme")),
            Slash("help", "", "Keys and commands", key("app.help")),
            Slash("quit", "", "Close the app; jobs go on", key("app.quit")),
        )

    def _key(self, action: str) -> Callable[[str], Awaitable[object]]:
        return lambda _: self._chat.app.run_action(action, self._chat)

    def commands(self) -> Iterator[Command]:
        exchanges = self._chat.conversation.exchanges
        useless = {
            "sources": not any(each.citations for each in exchanges),
            "copy": not any(each.answer for each in exchanges),
        }
        for each in self.all:
            if each.title and not useless.get(each.name):
                yield Command(each.title, each.about, partial(each.run, ""), f"/{each.name}")

    async def run(self, typed: str) -> bool:
        """False if it is no command, and so a request."""
        if not (found := _COMMAND.fullmatch(typed)):
            return False
        name, rest = found[1], found[2] or ""
        if not (command := next((each for each in self.all if each.name == name), None)):
            raise EquerryError("not_found", f"There is no /{name}. Type / to see the commands.")
        if command.needs and not rest:
            raise EquerryError("invalid_argument", f"Write what to ask after /{name}.")
        await command.run(rest)
        return True

    async def complete(self, typed: str, first_line: bool) -> Sequence[Completion]:
        if first_line and re.fullmatch(r"/[a-z]*", typed):
            return [
                Completion(f"/{c.name}", c.about, 0, f"/{c.name} ", whole=not c.needs)
                for c in self.all
                if c.name.startswith(typed[1:])
            ]
        if not (mention := _MENTION.search(typed)):
            return ()
        await asyncio.sleep(_PAUSE_SECONDS)
        # The path goes in as it is shown, as all in the prompt counts as typed by the owner.
        paths = map(inert_name, await self._chat.link.get("mentions", query=mention[1]))
        return [
            Completion(path, "", mention.start(), f'"{path}" ' if " " in path else f"{path} ")
            for path in paths
        ]

    async def _resume(self, words: str) -> None:
        async def find(query: str) -> list[Command]:
            return [
                Command(
                    each["goal"],
                    each["answer"],
                    partial(self._chat.open, each["job"]),
                    f"{count(each['jobs'], 'job')} · {each['created'][5:16].replace('T', ' ')}",
                )
                for each in await self._chat.link.get("conversations", query=query)
            ]

        await self._chat.frame.pick("Past conversations", find, words)

    async def _model(self, name: str) -> None:
        state = self._chat.frame.state
        state.lanes = await self._chat.link.get("lanes")
        choices = {
            each: f"{model['model']}, {'remote' if model['remote'] else 'local'}"
            for each, model in state.lanes["models"].items()
        }
        if not choices:
            raise EquerryError("not_found", "There is no model yet. Add one on the Sources page.")
        await self._choose("model", name, {"default": "Whichever the lane has"} | choices)

    async def _lane(self, name: str) -> None:
        await self._choose("lane", name, _LANES)

    async def _persona(self, name: str) -> None:
        found = await self._chat.link.get("personas")
        usable = {each["persona"]: each["description"] for each in found if not each["problem"]}
        await self._choose("persona", name, {"none": "Equerry as it is"} | usable)

    async def _choose(self, what: str, name: str, choices: dict[str, str]) -> None:
        frame = self._chat.frame

        def choose(name: str) -> None:
            frame.state.choose(what, name)
            frame.redraw()

        if name in choices:
            choose(name)
        elif name:
            wrong = f"No {what} is named {one_line(name, 60)}. Use {some(list(choices), 10)}."
            raise EquerryError("not_found", wrong)
        else:
            now = frame.state.chosen(what)
            commands = [
                Command(each, about, partial(choose, each), "in use" * (each == now))
                for each, about in choices.items()
            ]
            await frame.pick(f"Switch {what}", among(commands))

    async def _sources(self, words: str) -> None:
        cited: dict[str, Any] = {
            each["id"]: each
            for exchange in reversed(self._chat.conversation.exchanges)
            for each in exchange.citations
            if can_open(each)
        }
        if not cited:
            raise EquerryError("not_found", "No answer here has drawn on a source yet.")
        commands = [
            Command(
                each["name"].rpartition("/")[2] if each["kind"] == "file" else each["name"],
                each["name"] * (each["kind"] == "file"),
                partial(self._chat.show_source, each),
                each["kind"],
            )
            for each in cited.values()
        ]
        await self._chat.frame.pick("Sources", among(commands), words)

    async def _copy(self, _: str) -> None:
        answers = [each.answer for each in self._chat.conversation.exchanges if each.answer]
        if not answers:
            raise EquerryError("not_found", "There is no answer to copy yet.")
        self._chat.app.copy_to_clipboard(inert(answers[-1]))
        self._chat.frame.tell("Copied the answer.")
