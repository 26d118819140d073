"""Routes for `equerry eval`, which scores the owner's models in a daemon of its own."""

import asyncio
from typing import Any

from pydantic import Field
from starlette.requests import Request

from assistant import privacy
from assistant.api.routes.table import body, route
from assistant.client import Client, Home
from assistant.daemon import Daemon
from assistant.prompts.personas import Personas
from assistant.prompts.skills import Skills
from capabilities.records import Record


class Loan(Record):
    model: str
    # The other daemon's EQUERRY_HOME, and the model's name there.
    home: str = Field(pattern=r"^/[^\x00]*$")
    name: str


@route("POST", "/lend")
async def lend(daemon: Daemon, request: Request) -> Any:
    """Adds a model, with its key, to another daemon of the owner's."""
    loan, config = await body(request, Loan), daemon.config.current
    daemon.answers.require_unpaused()
    name = config.model_for("mechanic", loan.model)
    model = config.models[name].model_dump(mode="json", exclude_defaults=True)
    other = Client(Home.find({"EQUERRY_HOME": loan.home}))
    key = daemon.vault.secret(name) or ""
    return await asyncio.to_thread(other.post, "models", name=loan.name, model=model, key=key)


@route("GET", "/jobs/{id}/local-only")
async def local_only(daemon: Daemon, request: Request) -> Any:
    conversation = daemon.journal.jobs.get(request.path_params["id"]).conversation
    return privacy.has_read_local_only(daemon.journal, daemon.config.current, conversation)


@route("GET", "/personas/{name}/file")
async def persona_file(daemon: Daemon, request: Request) -> Any:
    path = Personas(daemon.config).get(request.path_params["name"]).path.resolve()
    return {"path": str(path), "local_only": Skills(daemon.config).is_local_only(path)}
