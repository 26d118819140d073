"""Models served by Ollama."""

import json
from collections.abc import Iterator
from contextlib import aclosing, contextmanager
from typing import Any, cast

import httpx
import ollama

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
from capabilities.errors import EquerryError


class Ollama:
    def __init__(self, config: ModelConfig, key: str | None) -> None:
        self._config = config
        self._key = key
        self._native: bool | None = None
        self._client = ollama.AsyncClient(
            config.address,
            headers={"authorization": f"Bearer {key}"} if key else None,
            timeout=httpx.Timeout(None, connect=10),
            # A proxy or a redirect would take a local model's prompts off this machine.
            trust_env=config.is_remote,
            follow_redirects=False,
        )

    async def probe(self) -> str:
        with self._explained():
            shown = await self._client.show(self._config.model)
            # The client's own listing drops the field that marks a model as hosted elsewhere.
            raw: Any = self._client._request_raw
            listed = (await raw("GET", "/api/tags")).json()["models"]
        names = (self._config.model, f"{self._config.model}:latest")
        hosted = any(m.get("remote_host") for m in listed if m.get("name") in names)
        if hosted and not self._config.is_remote:
            raise EquerryError(
                "denied",
                f"Ollama runs {self._config.model} in its cloud, not on this machine. Add it with "
                "--remote, so that local-only sources are kept from it.",
            )
        can = shown.capabilities or ["completion"]
        if "completion" not in can:
            raise EquerryError(
                "invalid_argument", f"{self._config.model} cannot write text. Choose a chat model."
            )
        self._native = (
            "tools" in can if self._config.tools == "auto" else self._config.tools == "native"
        )
        return "native tool calls" if self._native else "tool calls under a JSON schema"

    async def calls_tools(self) -> bool:
        if self._native is None:
            await self.probe()
        return bool(self._native)

    async def turn(self, prompt: Prompt, on_text: OnText) -> Turn:
        if not await self.calls_tools():
            return await Planner(self, self._config.window).turn(prompt.for_planner, on_text)
        prompt = prompt.within(self._config.window)
        tools = [{"type": "function", "function": tool.as_function()} for tool in prompt.tools]
        reply, calls = await self._chat(_messages(prompt), prompt.max_tokens, on_text, tools=tools)
        return Turn(
            text=reply.text,
            calls=tuple(
                parsed_call(c.name, json.dumps(c.arguments), finished=reply.finished) for c in calls
            ),
            cut_off=not reply.finished,
            tokens_in=reply.tokens_in,
            tokens_out=reply.tokens_out,
        )

    async def complete(
        self,
        messages: list[dict[str, str]],
        schema: dict[str, Any] | None,
        max_tokens: int,
        on_text: OnText,
    ) -> Completion:
        return (await self._chat(messages, max_tokens, on_text, format=schema, think=False))[0]

    async def close(self) -> None:
        await self._client.close()  # type: ignore[no-untyped-call]

    async def _chat(
        self, messages: list[dict[str, Any]], max_tokens: int, on_text: OnText, **more: Any
    ) -> tuple[Completion, list[Any]]:
        # Without num_ctx, Ollama cuts a long prompt silently, starting with the instructions.
        options = {"num_ctx": self._config.window, "num_predict": max_tokens}
        if not self._native:
            options["temperature"] = 0
        text, calls, characters = "", [], 0
        with self._explained():
            stream = await self._client.chat(
                self._config.model, messages, stream=True, options=options, **more
            )
            last = None
            async with aclosing(cast(Any, stream)):
                async for last in stream:
                    piece, more_calls = last.message.content or "", last.message.tool_calls or ()
                    text += piece
                    on_text(piece)
                    calls += [call.function for call in more_calls]
                    characters += 1 + len(piece) + len(last.message.thinking or "")
                    characters += sum(len(str(call.function.arguments)) for call in more_calls)
                    if overlong(characters, max_tokens):
                        return Completion(text, False, estimate(repr(messages)), max_tokens), calls
        if last is None or not last.done:
            raise failures.unreachable(self._config)
        used = last.prompt_eval_count or 0, last.eval_count or 0
        return Completion(text, last.done_reason == "stop", *used), calls

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except ollama.ResponseError as error:
            raise failures.refused(
                self._config, self._key, error.status_code, str(error.error)
            ) from None
        except (ConnectionError, httpx.HTTPError, ValueError, KeyError):
            raise failures.unreachable(self._config) from None


def _messages(prompt: Prompt) -> list[dict[str, Any]]:
    messages: list[dict[str, Any]] = [{"role": "system", "content": prompt.system}]
    for exchange in prompt.exchanges:
        messages.append({"role": "user", "content": exchange.request})
        for step in exchange.steps:
            calls = [
                {"function": {"name": c.tool, "arguments": c.arguments}} for c in step.turn.calls
            ]
            messages.append({"role": "assistant", "content": step.turn.text, "tool_calls": calls})
            messages += (
                {"role": "tool", "tool_name": result.call.tool, "content": result.content}
                for result in step.results
            )
    return messages
