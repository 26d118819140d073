"""Speaks MCP on standard input and output for one server."""

import asyncio
import itertools
import json
import logging
import os
import signal
import stat
import sys
import tomllib
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import sniffio
from mcp import types
from mcp.server import Server as McpServer

from capabilities import wire
from capabilities.changes import Change, Part, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Scope, require
from capabilities.watching import Look
from mcp_servers.kit import heap, lifeline, logs, room, sighting, tickets
from mcp_servers.kit.server import Server
from mcp_servers.kit.tools import Call, Tool, Toolbox
from mcp_servers.kit.transport import over_stdio

log = logging.getLogger(__name__)


def serve(
    name: str,
    build: Callable[[wire.Setup], Server],
    *toolboxes: Toolbox,
    examples: Path | None = None,
) -> None:
    """Run a server until its standard input ends or the daemon dies."""
    if {stat.S_IFMT(os.fstat(each).st_mode) for each in (0, 1)} - {stat.S_IFIFO, stat.S_IFSOCK}:
        sys.exit(f"{name} is an MCP server, which Equerry starts. See `equerry add server --help`.")
    lifeline.hold()
    signal.signal(signal.SIGTERM, lambda *_: lifeline.leave())
    logs.start(name)
    tools = {tool.name: tool for box in toolboxes for tool in box.tools}
    for tool, shown in tomllib.loads(examples.read_text("utf-8") if examples else "").items():
        tools[tool].learn(shown)
    asyncio.run(_Endpoint(name, build, tools).run())


class _Endpoint:
    def __init__(
        self, name: str, build: Callable[[wire.Setup], Server], tools: dict[str, Tool]
    ) -> None:
        self._name = name
        self._build = build
        self._tools = tools
        self._server: Server | None = None

    async def run(self) -> None:
        # Or anyio finds that out anew at each of the SDK's many steps.
        sniffio.thread_local.name = "asyncio"
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(32))
        mcp: McpServer[Any] = McpServer(
            f"equerry-{self._name}", on_list_tools=self._list, on_call_tool=self._call
        )
        # The SDK would make OpenTelemetry spans.
        mcp.middleware.clear()
        trimming = asyncio.create_task(heap.keep_trimmed())
        async with over_stdio() as (incoming, outgoing):
            await mcp.run(incoming, outgoing, mcp.create_initialization_options())
        trimming.cancel()

    async def _list(self, _context: Any, _params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=[_describe(tool) for tool in self._tools.values()])

    async def _call(self, mcp: Any, params: types.CallToolRequestParams) -> types.CallToolResult:
        loop, pieces = asyncio.get_running_loop(), itertools.count(1)

        def emit(text: str) -> None:
            report = mcp.session.report_progress(next(pieces), message=text)
            # Waiting keeps the pieces in order, and ahead of the result.
            with suppress(Exception):
                asyncio.run_coroutine_threadsafe(report, loop).result(5)

        call = Call(Scope(), emit=emit)
        given = params.name, params.arguments or {}, dict(params.meta or {}).get(wire.META)
        try:
            return await asyncio.to_thread(self._answer, call, *given)
        except asyncio.CancelledError:
            call.cancelled.set()
            raise

    def _answer(
        self, call: Call, name: str, arguments: dict[str, Any], context: Any
    ) -> types.CallToolResult:
        try:
            if context is None:
                raise EquerryError("denied", "This call has no scope. Call through Equerry's gate.")
            given = wire.Context.model_validate(context)
            call.scope, call.files, call.earlier = given.scope, given.files, given.earlier
            call.situation = given.situation or call.situation
            with room.explained(self._server.data if self._server else "Equerry's data"):
                if name in self._tools:
                    return self._use(self._tools[name], call, arguments)
                return _result("", self._operate(name, call, arguments), _citing(call))
        except EquerryError as error:
            # A refusal can quote any source in scope, as when it lists candidates.
            quoted = call.cited if self._server and self._server.cites_always else call.scope.read
            reply = wire.Reply(sources=tuple(quoted), error=error.to_json())
            full = {room.FULL: True} if isinstance(error, room.DiskFull) else None
            return _result(error.message, full, reply)
        except Exception as error:
            log.exception("%s failed", name)
            text = f"The {self._name} server hit a fault ({type(error).__name__})"
            return types.CallToolResult(content=[types.TextContent(text=text)], is_error=True)

    def _use(self, tool: Tool, call: Call, arguments: dict[str, Any]) -> types.CallToolResult:
        require(call.scope, self._name, tool.traits.access)
        result = tool.run(self._configured(), call, arguments)
        if isinstance(result, Change):
            # Should this fail, it must be here: the SDK would drop the reply in silence.
            result.model_dump_json()
            return _result(result.summary, None, _citing(call, result))
        words = "\n".join(filter(None, (result.words(), result.note)))
        return _result(words, result.model_dump(mode="json", exclude_none=True), _citing(call))

    def _operate(self, name: str, call: Call, arguments: dict[str, Any]) -> dict[str, Any]:
        if name == wire.CONFIGURE:
            setup = wire.Setup.model_validate(arguments)
            self._server = self._server.reconfigured(setup) if self._server else self._build(setup)
            return {}
        server = self._configured()
        if name == wire.PROBE:
            return {"text": server.probe(wire.Probe.model_validate(arguments))}
        if name == wire.SYNC:
            require(call.scope, self._name, "read", [arguments["source"]])
            return {"text": server.sync(call, arguments["source"])}
        if name == wire.PROGRESS:
            require(call.scope, self._name, "read", [arguments["source"]])
            return server.progress(arguments["source"]).model_dump()
        if name == wire.TROUBLE:
            require(call.scope, self._name, "read", [arguments["source"]])
            trouble = server.trouble(arguments["source"])
            return {"trouble": trouble and trouble.to_json()}
        if name == wire.FETCH:
            return server.fetch(call, arguments["path"]).model_dump(mode="json")
        if name == wire.RECOGNISE:
            return server.recognise(call, wire.Enquiry.model_validate(arguments)).model_dump()
        if name == wire.LOOK:
            require(call.scope, self._name, "read")
            return sighting.look(server, call, Look(**arguments)).model_dump(mode="json")
        if name == wire.LISTEN:
            return {"stamp": sighting.listen(server, call, arguments["stamp"])}
        if name == wire.INTERRUPT:
            server.interrupt(Part.model_validate(arguments))
            return {}
        if name in (wire.APPLY, wire.CHECK):
            return self._settle(name, call, arguments).model_dump(mode="json")
        raise EquerryError("not_found", f"No tool is named {json.dumps(name)}. List the tools.")

    def _settle(self, name: str, call: Call, arguments: dict[str, Any]) -> Receipt:
        ticket = Path(arguments.pop("ticket")) if "ticket" in arguments else None
        server, part = self._configured(), Part.model_validate(arguments)
        require(call.scope, self._name, part.access, part.sources)
        if name == wire.APPLY:
            return tickets.applying(ticket, part, partial(server.apply, call, part))
        return tickets.checking(ticket, partial(server.check, call, part))

    def _configured(self) -> Server:
        if self._server is None:
            raise EquerryError("invalid_state", "Not configured. Call through Equerry's gate.")
        return self._server


def _describe(tool: Tool) -> types.Tool:
    return types.Tool(
        name=tool.name,
        title=tool.title,
        description=tool.description,
        input_schema=tool.parameters(),
        output_schema=tool.output(),
        annotations=types.ToolAnnotations(read_only_hint=tool.traits.access == "read"),
        _meta={wire.META: tool.traits.model_dump(mode="json")},
    )


def _citing(call: Call, change: Change | None = None) -> wire.Reply:
    return wire.Reply(sources=tuple(sorted(call.cited)), change=change)


def _result(text: str, value: dict[str, Any] | None, reply: wire.Reply) -> types.CallToolResult:
    return types.CallToolResult(
        content=[types.TextContent(text=text)],
        structured_content=value,
        is_error=reply.error is not None,
        _meta={wire.META: reply.model_dump(mode="json")},
    )
