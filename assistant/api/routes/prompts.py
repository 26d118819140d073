"""Routes that list the personas and the skills."""

from typing import Any

from starlette.requests import Request

from assistant.api.routes.table import route
from assistant.daemon import Daemon
from assistant.prompts.personas import Personas, matches
from assistant.prompts.skills import Skills
from capabilities.errors import EquerryError
from capabilities.grants import Caller


@route("GET", "/personas")
async def personas(daemon: Daemon, request: Request) -> Any:
    shelf, default = Personas(daemon.config), daemon.config.current.default_persona
    names = dict.fromkeys([*shelf.names, *[default] * (default not in (None, "none"))])
    granted = [tool.name for tool in await daemon.gate.tools(Caller())] if names else []
    return [_persona(shelf, name, granted) | {"default": name == default} for name in names if name]


def _persona(shelf: Personas, name: str, granted: list[str]) -> dict[str, Any]:
    view = {"persona": name, "path": str(shelf.folder / f"{name}.md"), "description": ""}
    try:
        persona = shelf.get(name)
    except EquerryError as error:
        return view | {"tools": [], "unmatched": [], "problem": error.message}
    entries = persona.tools or ()
    return view | {
        "description": persona.description,
        "tools": None if persona.tools is None else list(filter(persona.allows, granted)),
        "unmatched": [each for each in entries if not any(matches(each, t) for t in granted)],
        "problem": None,
    }


@route("GET", "/skills")
async def skills(daemon: Daemon, request: Request) -> Any:
    shelf = Skills(daemon.config)
    return [
        {
            "skill": skill.name,
            "path": str(shelf.folder / skill.name),
            "description": skill.description,
            "files": [] if skill.problem else skill.files,
            "local_only": skill.local_only,
            "problem": skill.problem,
        }
        for skill in shelf.all()
    ]
