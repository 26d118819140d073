"""MCP as lines of JSON, over a socket or pipes. The SDK's own transports would keep a process's
pid and death to themselves, and pass each line through three threads."""

import asyncio
import json
import os
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage
from pydantic_core import from_json

from mcp_servers.kit.lifeline import Child

_KINDS: dict[frozenset[str], type[types.JSONRPCRequest | types.JSONRPCResponse]] = {
    frozenset(("jsonrpc", "id", "method", "params")): types.JSONRPCRequest,
    frozenset(("jsonrpc", "id", "result")): types.JSONRPCResponse,
}


def _message(line: bytes, *, mend: bool) -> types.JSONRPCMessage:
    try:
        said = from_json(line)
        # The SDK's adapter would try all four kinds on it.
        if isinstance(said, dict) and (kind := _KINDS.get(frozenset(said))):
            with suppress(ValueError):
                return kind.model_validate(said, by_name=False)
        return types.jsonrpc_message_adapter.validate_python(said, by_name=False)
    except ValueError:
        if not mend:
            raise
    # A server that cuts a text inside an emoji sends half of a surrogate pair.
    text = json.dumps(json.loads(line.decode(errors="replace")), ensure_ascii=False)
    return _message(text.encode(errors="replace"), mend=False)


def _refusal(line: bytes) -> bytes:
    """With the request's id if there is one, or its sender would go on waiting."""
    id: object = None
    error = {"code": -32700, "message": "That is not JSON-RPC."}
    with suppress(ValueError, RecursionError):
        match json.loads(line.decode(errors="replace")):
            case {"id": str() | int() as given, "method": _}:
                id = given
                error = {"code": -32600, "message": "That request is malformed, or not Unicode."}
    return json.dumps({"jsonrpc": "2.0", "id": id, "error": error}).encode() + b"\n"


def over_pipes(process: Child) -> AbstractAsyncContextManager[Any]:
    assert process.stdout
    assert process.stdin
    return over_lines(process.stdout, process.stdin)


@asynccontextmanager
async def over_stdio() -> AsyncIterator[Any]:
    """Takes both pipes for itself, so that a stray print or a child process cannot spoil them."""
    loop, reader = asyncio.get_running_loop(), asyncio.StreamReader(sys.maxsize)
    with open(os.dup(0), "rb", 0) as source, open(os.dup(1), "wb", 0) as sink:
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), 0)
        os.dup2(2, 1)
        await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), source)
        pipe, flow = await loop.connect_write_pipe(
            lambda: asyncio.StreamReaderProtocol(asyncio.StreamReader()), sink
        )
        async with over_lines(reader, asyncio.StreamWriter(pipe, flow, None, loop)) as streams:
            yield streams


@asynccontextmanager
async def over_lines(
    reader: asyncio.StreamReader,
    writer: asyncio.StreamWriter,
    *,
    serving: bool = False,
    on_end: Callable[[], None] = lambda: None,
) -> AsyncIterator[Any]:
    """A line that is no message is skipped, as many servers print a greeting. One that is over
    the reader's limit ends the connection."""
    arrived, incoming = anyio.create_memory_object_stream[SessionMessage | Exception](16)
    outgoing, leaving = anyio.create_memory_object_stream[SessionMessage](16)

    async def receive() -> None:
        with arrived:
            with suppress(anyio.BrokenResourceError, ValueError, OSError):
                async for line in reader:
                    try:
                        message = _message(line, mend=not serving)
                    except (ValueError, RecursionError):
                        if serving and line.strip():
                            writer.write(_refusal(line))
                        # Reading what is buffered never yields, so a flood would hold up all else.
                        await asyncio.sleep(0)
                    else:
                        await arrived.send(SessionMessage(message))
            on_end()

    async def send() -> None:
        with leaving, suppress(OSError):
            async for item in leaving:
                line = item.message.model_dump_json(by_alias=True, exclude_unset=True)
                writer.write(line.encode() + b"\n")
                await writer.drain()

    async with anyio.create_task_group() as group:
        group.start_soon(receive)
        group.start_soon(send)
        with incoming, outgoing:
            yield incoming, outgoing
        group.cancel_scope.cancel()
