"""Models behind an OpenAI-compatible API: OpenAI, Gemini, DeepSeek, vLLM and the like."""

import json
import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import urlsplit

import httpx2
import openai
from pydantic import BaseModel

from assistant.config import ModelConfig
from assistant.models import failures
from assistant.models.planner import Planner
from assistant.models.protocol import (
    Completion,
    OnText,
    Prompt,
    Turn,
    estimate,
    overlong,
    parsed_call,
)


class _Function(BaseModel):
    name: str | None = None
    arguments: str | None = None


class _Piece(BaseModel):
    index: int | None = None
    id: str | None = None
    function: _Function | None = None
    extra_content: Any = None


class _Delta(BaseModel):
    content: str | None = None
    reasoning_content: str | None = None
    tool_calls: list[_Piece] | None = None


class _Choice(BaseModel):
    delta: _Delta | None = None
    finish_reason: str | None = None


class _Usage(BaseModel):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None


class _Chunk(BaseModel):
    """What we use of one. The library's own classes are far slower to fill."""

    choices: list[_Choice] | None = None
    usage: _Usage | None = None


@dataclass
class _Call:
    name: str = ""
    arguments: str = ""
    echo: dict[str, Any] = field(default_factory=dict)


@dataclass
class _Stream:
    """A reply, gathered from its pieces."""

    text: str = ""
    reasoning: str = ""
    calls: dict[Any, _Call] = field(default_factory=dict)
    finish: str | None = None
    usage: _Usage | None = None
    # Each piece counts too, so that empty ones cannot come for ever.
    characters: int = 0

    def add(self, choice: _Choice) -> str:
        """Gives the new text."""
        self.finish, delta = choice.finish_reason or self.finish, choice.delta or _Delta()
        text, reasoning = delta.content or "", delta.reasoning_content or ""
        self.text += text
        self.reasoning += reasoning
        self.characters += 1 + len(text) + len(reasoning)
        for piece in delta.tool_calls or ():
            # Some servers give every call the index 0, or none, and tell them apart by id.
            same_index = [key for key in self.calls if key[0] == piece.index]
            key = (piece.index, piece.id) if piece.id or not same_index else same_index[-1]
            call = self.calls.setdefault(key, _Call())
            if piece.function:
                call.name = piece.function.name or call.name
                call.arguments += piece.function.arguments or ""
                self.characters += len(piece.function.arguments or "")
            # Gemini signs its calls, and refuses a conversation in which the signature is lost.
            if piece.extra_content:
                call.echo["extra_content"] = piece.extra_content
        return text


class _NoTools(Exception):
    pass


class OpenAI:
    def __init__(self, config: ModelConfig, key: str | None) -> None:
        self._config = config
        self._key = key
        self._native = config.tools != "schema"
        self._client = openai.AsyncOpenAI(
            base_url=config.address,
            api_key=key or "none",
            max_retries=0,
            http_client=httpx2.AsyncClient(
                trust_env=config.is_remote, timeout=httpx2.Timeout(None, connect=10)
            ),
        )

    async def probe(self) -> str:
        with self._explained():
            try:
                names = [model.id async for model in self._client.models.list()]
            except openai.APIStatusError as error:
                if error.status_code not in (404, 405, 501):
                    raise
                return "reachable, but it lists no models; if jobs fail, check the URL's path"
        if self._config.model not in (n.removeprefix("models/") for n in names) and not (
            {self._config.model, f"{self._config.model}:latest"} & set(names)
        ):
            # Providers accept aliases that they do not list, so this is no proof of a mistake.
            return f"reachable, but it does not list that model, only {', '.join(names[:8])}"
        return "reachable"

    async def calls_tools(self) -> bool:
        return self._native

    async def turn(self, prompt: Prompt, on_text: OnText) -> Turn:
        if self._native:
            try:
                return await self._native_turn(prompt.within(self._config.window), on_text)
            except _NoTools:
                self._native = False
        return await Planner(self, self._config.window).turn(prompt.for_planner, on_text)

    async def _native_turn(self, prompt: Prompt, on_text: OnText) -> Turn:
        tools = [{"type": "function", "function": tool.as_function()} for tool in prompt.tools]
        reply, stream = await self._chat(
            _messages(prompt), prompt.max_tokens, on_text, **({"tools": tools} if tools else {})
        )
        return Turn(
            text=reply.text,
            calls=tuple(
                parsed_call(call.name, call.arguments, finished=reply.finished, **call.echo)
                for call in stream.calls.values()
            ),
            cut_off=not reply.finished,
            tokens_in=reply.tokens_in,
            tokens_out=reply.tokens_out,
            # DeepSeek wants its reasoning back while a chain of calls lasts.
            echo={"reasoning_content": stream.reasoning} if stream.reasoning else {},
        )

    async def complete(
        self,
        messages: list[dict[str, str]],
        schema: dict[str, Any] | None,
        max_tokens: int,
        on_text: OnText,
    ) -> Completion:
        form = {"type": "json_schema", "json_schema": {"name": "call", "schema": schema}}
        more = {"temperature": 0, **({"response_format": form} if schema else {})}
        return (await self._chat(messages, max_tokens, on_text, **more))[0]

    async def close(self) -> None:
        await self._client.close()

    async def _chat(
        self, messages: list[Any], max_tokens: int, on_text: OnText, **more: Any
    ) -> tuple[Completion, _Stream]:
        # OpenAI's newer models refuse the old name, and some other servers ignore the new one.
        official = urlsplit(self._config.address).hostname == "api.openai.com"
        more["max_completion_tokens" if official else "max_tokens"] = max_tokens
        body = {"model": self._config.model, "messages": messages, **more}
        stream = _Stream()
        with self._explained():
            # Not `chat.completions.create`, which walks the whole prompt beside its type hints.
            chunks = await self._client.post(
                "/chat/completions",
                body=body | {"stream": True, "stream_options": {"include_usage": True}},
                options={"security": {"bearer_auth": True}},
                cast_to=object,
                stream=True,
                stream_cls=openai.AsyncStream[object],
            )
            async with chunks:
                async for said in chunks:
                    chunk = _Chunk.model_validate(said)
                    stream.usage = chunk.usage or stream.usage
                    for choice in (chunk.choices or [])[:1]:
                        on_text(stream.add(choice))
                    if overlong(stream.characters, max_tokens):
                        stream.finish = "length"
                        break
        if stream.finish is None:
            raise failures.unreachable(self._config)
        # A server that reports no usage must not get round the cap on spending.
        written = (
            stream.text + stream.reasoning + "".join(c.arguments for c in stream.calls.values())
        )
        usage = stream.usage or _Usage()
        used = (
            usage.prompt_tokens or estimate(repr((messages, more))),
            usage.completion_tokens or min(estimate(written), max_tokens),
        )
        return Completion(stream.text, stream.finish in ("stop", "tool_calls"), *used), stream

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (openai.APIConnectionError, httpx2.HTTPError, ValueError, AttributeError):
            raise failures.unreachable(self._config) from None
        except openai.APIError as error:
            status = getattr(error, "status_code", 0)
            lacking = re.search(r"not support\w* (tool|function)|tool.call.parser", error.message)
            if status == 400 and lacking and self._native and self._config.tools == "auto":
                raise _NoTools from None
            headers = error.response.headers if isinstance(error, openai.APIStatusError) else None
            raise failures.refused(
                self._config, self._key, status, error.message, headers
            ) from None


def _messages(prompt: Prompt) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "system", "content": prompt.system}]
    for exchange in prompt.exchanges:
        messages.append({"role": "user", "content": exchange.request})
        for step in exchange.steps:
            said = {"role": "assistant", "content": step.turn.text, **step.turn.echo}
            if step.turn.calls:
                said["tool_calls"] = [
                    {
                        "id": call.id,
                        "type": "function",
                        "function": {"name": call.tool, "arguments": json.dumps(call.arguments)},
                        **call.echo,
                    }
                    for call in step.turn.calls
                ]
            messages.append(said)
            messages += (
                {"role": "tool", "tool_call_id": result.call.id, "content": result.content}
                for result in step.results
            )
    return messages
