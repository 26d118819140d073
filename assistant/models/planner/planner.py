"""Splits a turn into jobs that a small model can do: pick one call, or answer from one result.

Code does the rest. It decides when to stop, writes out lists, and reports every change from its
receipt, since a small model will happily say that it sent a mail which was refused.
"""

from collections.abc import Collection, Sequence
from dataclasses import replace

from assistant.models.plain import plain_turn
from assistant.models.planner import menu
from assistant.models.protocol import (
    Completer,
    Completion,
    Exchange,
    OnText,
    Prompt,
    Returned,
    ToolCall,
    Turn,
    called_for,
    clip,
    estimate,
    parsed_call,
    too_long,
)
from capabilities.wire import ToolSpec

_CALL_TOKENS = 600
_ANSWER_TOKENS = 300
_REMEMBERED_JOBS = 2
# Every 150 characters of a result cost a second on a small machine.
_RESULT_CHARACTERS = 1500
_EARLIER_CHARACTERS = 350

_READER = "Answer the question from the text, in one or two sentences. Use only what the text says."
_CHATTER = (
    "You are Equerry, a personal assistant. You can search the owner's documents and mail, read "
    "their calendar, and send mail, add events and write notes after they approve. You have done "
    "none of that for this message. Answer briefly. Today is {:%A %d %B %Y}."
)


class Planner:
    def __init__(self, completer: Completer, window: int) -> None:
        self._completer = completer
        self._window = window

    async def turn(self, prompt: Prompt, on_text: OnText) -> Turn:
        if prompt.plain:
            return await plain_turn(self._completer, prompt)
        prompt = replace(prompt, tools=called_for(prompt.tools, prompt.exchanges[-1].goal))
        results = [result for step in prompt.exchanges[-1].steps for result in step.results]
        spent = await self._call(prompt, _next_calls(prompt.tools, results))
        tried = [(result.call.tool, result.call.arguments) for result in results]
        if spent.calls and (spent.calls[0].tool, spent.calls[0].arguments) not in tried:
            return spent
        answer = await self._answer(prompt, results, on_text)
        return Turn(
            text=answer.text,
            cut_off=not answer.finished,
            tokens_in=spent.tokens_in + answer.tokens_in,
            tokens_out=spent.tokens_out + answer.tokens_out,
        )

    async def _call(self, prompt: Prompt, among: Collection[str]) -> Turn:
        exchanges = prompt.exchanges[-1 - _REMEMBERED_JOBS :]
        schema = menu.schema(prompt.tools, exchanges, among)
        if schema is None:
            return Turn()
        told = [_told(earlier, _EARLIER_CHARACTERS) for earlier in exchanges[:-1]]
        told.append(_told(exchanges[-1], _RESULT_CHARACTERS))
        most = min(_CALL_TOKENS, prompt.max_tokens)
        messages = self._fitting(menu.lesson(prompt.tools), told, most)
        reply = await self._completer.complete(messages, schema, most, lambda _: None)
        call = parsed_call(menu.ANSWER, reply.text, finished=reply.finished)
        calls: tuple[ToolCall, ...] = (call,) if call.fault else ()
        arguments = dict(call.arguments)
        tool, then = str(arguments.pop("tool", menu.ANSWER)), arguments.pop("then", None)
        if tool != menu.ANSWER:
            calls = (ToolCall(tool=tool, arguments=arguments, echo={"then": then} if then else {}),)
        return Turn(calls=calls, tokens_in=reply.tokens_in, tokens_out=reply.tokens_out)

    async def _answer(
        self, prompt: Prompt, results: Sequence[Returned], on_text: OnText
    ) -> Completion:
        current, most = prompt.exchanges[-1], min(_ANSWER_TOKENS, prompt.max_tokens)
        if not results:
            opening = [{"role": "system", "content": _CHATTER.format(current.asked)}]
            said = [_chat(exchange) for exchange in prompt.exchanges[-1 - _REMEMBERED_JOBS :]]
            messages = self._fitting(opening, said, most)
            return await self._completer.complete(messages, None, most, on_text)
        last = results[-1]
        plain = {tool.name for tool in prompt.tools if tool.traits.self_explaining}
        if any(map(_is_change, results)) or _in_vain(last) or last.call.tool in plain:
            told = (r.words for r in results if r is last or _is_change(r) or _is_empty(r))
            return Completion("\n\n".join(told), True, 0, 0)
        passages = _passages(last)
        question = f"Text:\n{chr(10).join(passages)}\n\nQuestion: {current.goal}"
        opening = [{"role": "system", "content": _READER}]
        messages = self._fitting(opening, [[{"role": "user", "content": question}]], most)
        reply = await self._completer.complete(messages, None, most, on_text)
        cited = "".join(f"\n- {passage.splitlines()[0].removesuffix(':')}" for passage in passages)
        on_text(sources := f"\n\nFrom:{cited}")
        return Completion(reply.text.strip() + sources, True, reply.tokens_in, reply.tokens_out)

    def _fitting(
        self, opening: list[dict[str, str]], jobs: list[list[dict[str, str]]], reply: int
    ) -> list[dict[str, str]]:
        """The opening, and as many of the latest jobs as there is room for."""
        for first in range(len(jobs)):
            messages = opening + [message for job in jobs[first:] for message in job]
            if sum(estimate(m["content"]) + 5 for m in messages) + reply <= self._window:
                return messages
        raise too_long()


def _next_calls(tools: Sequence[ToolSpec], results: Sequence[Returned]) -> set[str]:
    """The tools to choose from now; none when it is time to answer."""
    everything = {menu.ANSWER, *(tool.name for tool in tools)}
    if not results:
        return everything
    last = results[-1]
    if last.data.get("status") == "rejected":
        return everything if last.data.get("reason") else set()
    if not _in_vain(last):
        then = last.call.echo.get("then")
        done = last.data.get("status", "done") == "done"
        return {then} - {last.call.tool} if then and done else set()
    # One more try, unless only the owner can put it right.
    fixable = last.data.get("code") in (None, "invalid_argument", "not_found")
    if not fixable or sum(map(_in_vain, results)) > 1:
        return set()
    reads = {tool.name: tool for tool in tools if tool.traits.access == "read"}
    if last.call.tool not in reads:
        return {last.call.tool}
    if last.call.echo.get("then", last.call.tool) not in reads:
        # A change was to follow, and there is nothing for it to work on.
        return set()
    # Often the right words went to the wrong place, such as mail for a document.
    searches = {name for name, tool in reads.items() if "query" in tool.parameters["properties"]}
    return searches - {last.call.tool}


def _is_change(result: Returned) -> bool:
    return "receipt" in result.data


def _is_empty(result: Returned) -> bool:
    return result.data.get("hits") == []


def _in_vain(result: Returned) -> bool:
    return result.failed or _is_empty(result)


def _passages(result: Returned) -> list[str]:
    """The best hits that fit, or the start of a whole text."""
    if "hits" not in result.data:
        return [clip(result.words, 2 * _RESULT_CHARACTERS)]
    hits = ["\n".join(hit.splitlines()[:2]) for hit in result.words.split("\n\n")]
    return [
        hit
        for place, hit in enumerate(hits[:3])
        if place == 0 or sum(map(len, hits[: place + 1])) <= _RESULT_CHARACTERS
    ]


def _told(exchange: Exchange, length: int) -> list[dict[str, str]]:
    """A job in the form of the lesson's examples."""
    messages = [{"role": "user", "content": exchange.goal}]
    for step in exchange.steps:
        for result in step.results:
            call = menu.as_json(
                result.call.tool, result.call.arguments, result.call.echo.get("then")
            )
            # The request is repeated, or the model takes the result for what it should write.
            said = f"Result: {clip(result.words, length)}\n\nRequest: {exchange.goal}"
            messages += [{"role": "assistant", "content": call}, {"role": "user", "content": said}]
        if not step.turn.calls:
            messages.append({"role": "assistant", "content": f'{{"tool": "{menu.ANSWER}"}}'})
    return messages


def _chat(exchange: Exchange) -> list[dict[str, str]]:
    answers = (step.turn.text for step in exchange.steps if not step.turn.calls)
    return [
        {"role": "user", "content": exchange.goal},
        *({"role": "assistant", "content": clip(text, _RESULT_CHARACTERS)} for text in answers),
    ]
