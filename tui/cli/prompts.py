"""The commands that list personas and skills."""

from collections.abc import Iterator
from typing import Any

import click

from assistant.client import Home
from capabilities.text import one_line, some
from capabilities.trace import Line
from launchd.ondemand import connect
from tui.cli import output


@click.command()
@output.json_option
def personas() -> None:
    """List the personas, with the tools that each may use. `ask --persona NAME` picks one."""
    found = connect().get("personas")
    none = f"There is none. Write one as {Home.find().config.parent / 'personas/NAME.md'}."
    output.answer(found, *[line for each in found for line in _persona(each)] or [none])


def _persona(persona: dict[str, Any]) -> Iterator[Line | str]:
    name = persona["persona"] + " (the default)" * persona["default"]
    yield Line(one_line(name), "strong")
    if persona["problem"]:
        yield Line(f"  {one_line(persona['problem'])}", "bad")
        return
    if persona["description"]:
        yield f"  {one_line(persona['description'])}"
    tools = "all that are granted" if persona["tools"] is None else some(persona["tools"], 12)
    yield f"  Tools: {tools or 'none'}"
    if persona["unmatched"]:
        missing = f"No granted tool matches {some(persona['unmatched'])}. See `equerry tools`."
        yield Line(f"  {missing}", "heed")


@click.command()
@output.json_option
def skills() -> None:
    """List the skills, and say what is wrong with any that cannot be used."""
    found = connect().get("skills")
    none = f"There is none. Put one in {Home.find().config.parent / 'skills/NAME/SKILL.md'}."
    output.answer(found, *[line for each in found for line in _skill(each)] or [none])


def _skill(skill: dict[str, Any]) -> Iterator[Line | str]:
    yield Line(one_line(skill["skill"] + " (local-only)" * skill["local_only"]), "strong")
    if skill["problem"]:
        yield Line(
            "  " + one_line(f"Not used: {skill['problem']}. Correct {skill['path']}."), "bad"
        )
        return
    yield f"  {one_line(skill['description'], 300)}"
    if skill["files"]:
        yield f"  Files: {some(skill['files'])}"


COMMANDS = (personas, skills)
