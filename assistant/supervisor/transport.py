"""MCP as lines of JSON, over a socket or the pipes of a process that we started. The SDK's own
transport would start the process, and keep its pid and its death to itself."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from typing import Any

import anyio
from mcp import types
from mcp.shared.message import SessionMessage

_NOT_A_MESSAGE = (
    b'{"jsonrpc":"2.0","id":null,"error":{"code":-32700,"message":"That is not JSON-RPC."}}\n'
)


def over_pipes(process: asyncio.subprocess.Process) -> AbstractAsyncContextManager[Any]:
    assert process.stdout
    assert process.stdin
    return over_lines(process.stdout, process.stdin)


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
                        message = types.jsonrpc_message_adapter.validate_json(line, by_name=False)
                    except ValueError:
                        if serving and line.strip():
                            writer.write(_NOT_A_MESSAGE)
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
