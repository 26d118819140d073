"""Anthropic's models."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import anthropic
import httpx2

from assistant.config import ModelConfig
from assistant.models import failures
from assistant.models.protocol import OnText, Prompt, Step, ToolCall, Turn, overlong, parsed_call

_UNCOUNTED = ("type", "signature")


class Anthropic:
    def __init__(self, config: ModelConfig, key: str | None) -> None:
        self._config = config
        self._key = key
        self._client = anthropic.AsyncAnthropic(
            base_url=config.address,
            api_key=key or "none",
            open_telemetry=False,
            max_retries=0,
            http_client=httpx2.AsyncClient(
                trust_env=config.is_remote, timeout=httpx2.Timeout(None, connect=10)
            ),
        )

    async def probe(self) -> str:
        with self._explained():
            await self._client.models.retrieve(self._config.model)
        return "reachable"

    async def calls_tools(self) -> bool:
        return True

    async def turn(self, prompt: Prompt, on_text: OnText) -> Turn:
        prompt = prompt.within(self._config.window)
        tools: list[Any] = [
            {"input_schema": function.pop("parameters"), **function}
            for function in (tool.as_function() for tool in prompt.tools)
        ]
        system: list[Any] = [{"type": "text", "text": prompt.system}]
        messages, characters, endless = _messages(prompt), 0, False
        if not prompt.plain:
            # One mark after the tools and instructions, for later jobs, and one for the next step.
            for blocks in (system, messages[-1]["content"]):
                blocks[-1]["cache_control"] = {"type": "ephemeral"}
        with self._explained():
            async with self._client.messages.stream(
                model=self._config.model,
                system=system,
                messages=messages,
                tools=tools or anthropic.omit,
                max_tokens=prompt.max_tokens,
            ) as stream:
                async for event in stream:
                    # Also with no text, as a reply that has begun is paid for.
                    on_text(event.text if event.type == "text" else "")
                    if event.type == "content_block_delta":
                        pieces = event.delta.to_dict().items()
                        characters += sum(len(str(v)) for k, v in pieces if k not in _UNCOUNTED) + 1
                    if endless := overlong(characters, prompt.max_tokens):
                        break
                message = stream.current_message_snapshot
        if message.stop_reason is None and not endless:
            raise failures.unreachable(self._config)
        finished = message.stop_reason == "tool_use"
        thinking = [b.to_dict() for b in message.content if b.type.endswith("thinking")]
        usage = message.usage
        written, read = usage.cache_creation_input_tokens or 0, usage.cache_read_input_tokens or 0
        return Turn(
            text="".join(block.text for block in message.content if block.type == "text"),
            calls=tuple(
                parsed_call(block.name, json.dumps(block.input), finished=finished)
                for block in message.content
                if block.type == "tool_use"
            ),
            cut_off=message.stop_reason not in ("tool_use", "end_turn"),
            tokens_in=usage.input_tokens + written + read,
            tokens_out=prompt.max_tokens if endless else usage.output_tokens,
            cache_written=written,
            cache_read=read,
            echo={"thinking": thinking} if thinking else {},
        )

    async def close(self) -> None:
        await self._client.close()

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except anthropic.APIStatusError as error:
            raise failures.refused(
                self._config, self._key, error.status_code, error.message, error.response.headers
            ) from None
        # The SDK asserts that a stream held a message.
        except (anthropic.APIError, httpx2.HTTPError, ValueError, AssertionError):
            raise failures.unreachable(self._config) from None


def _messages(prompt: Prompt) -> list[Any]:
    messages: list[Any] = []
    for exchange in prompt.exchanges:
        messages.append({"role": "user", "content": [{"type": "text", "text": exchange.request}]})
        for step in exchange.steps:
            # Thinking is signed for the turn that it belongs to, and only that turn needs it.
            thinking = step.turn.echo.get("thinking", []) * (exchange is prompt.exchanges[-1])
            messages += _step(step, thinking)
    return messages


def _step(step: Step, thinking: list[Any]) -> Iterator[dict[str, Any]]:
    text = [{"type": "text", "text": step.turn.text}] if step.turn.text.strip() else []
    if blocks := [*text, *map(_tool_use, step.turn.calls)]:
        yield {"role": "assistant", "content": [*thinking, *blocks]}
    if step.results:
        results = [
            {
                "type": "tool_result",
                "tool_use_id": r.call.id,
                "content": r.content,
                "is_error": r.failed,
            }
            for r in step.results
        ]
        yield {"role": "user", "content": results}


def _tool_use(call: ToolCall) -> dict[str, Any]:
    # Another model, earlier in the conversation, may have made up a name that this API refuses.
    name = re.sub(r"[^a-zA-Z0-9_-]", "_", call.tool)[:64] or "unnamed"
    return {"type": "tool_use", "id": call.id, "name": name, "input": call.arguments}
