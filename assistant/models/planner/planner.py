"""Splits a turn into jobs that a small model can do: pick one call, or answer from one result.

Code does the rest. It decides when to stop, writes out lists, and reports every change from its
receipt, since a small model will happily say that it sent a mail which was refused.
"""

from collections.abc import Sequence
from dataclasses import replace

from assistant.models.plain import plain_turn
from assistant.models.planner import answering, choices, evidence, lesson, menu, wording
from assistant.models.planner.lesson import Messages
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
    parsed_call,
    too_long,
)
from capabilities.wire import ToolSpec
from mcp_servers.kit import words

_CALL_TOKENS = 600
_ANSWER_TOKENS = 300
_REMEMBERED_JOBS = 2
_RESULT_CHARACTERS = 900
_EARLIER_CHARACTERS = 250
_PERSONA_CHARACTERS = 600
_VOICE_CHARACTERS = 200
_VOICE = "Copy the tone of this old mail of mine, but none of its facts: {}"
# What is kept for rarer tools and examples, however long the request.
_LEAST_EXTRAS = 250
_SENDING = ("mail_send", "mail_reply", "mail_forward")


class Planner:
    def __init__(self, completer: Completer, window: int) -> None:
        self._completer = completer
        self._window = window

    async def turn(self, prompt: Prompt, on_text: OnText) -> Turn:
        if prompt.plain:
            return await plain_turn(self._completer, prompt)
        current = prompt.exchanges[-1]
        results = [result for step in current.steps for result in step.results]
        looking = bool(results) and evidence.is_search(results[0]) and not _then(results[0])
        once = looking and not results[1:]
        if once and (calls := evidence.elsewhere(current.goal, prompt.tools, results[0])):
            return Turn(calls=tuple(calls))
        reading = current.piped and not wording.asks_for_a_change(current.goal)
        spent = Turn() if looking or reading else await self._call(prompt, results)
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

    async def _call(
        self, prompt: Prompt, results: Sequence[Returned], among: set[str] | None = None
    ) -> Turn:
        exchanges = prompt.exchanges[-1 - _REMEMBERED_JOBS :]
        goal, known = exchanges[-1].goal, choices.gather(exchanges)
        if (names := among or _next_calls(prompt.tools, results)) is None:
            tools, examples = _shortlist(prompt.tools, known, goal)
        else:
            tools = [tool for tool in prompt.tools if tool.name in names]
            every = lesson.ranked(tools, goal, ()) if tools else []
            examples = [
                replace(lesson.with_id(tool, each), score=1 + each.score)
                for tool in tools
                for each in [each for each in every if each.tool == tool.name][:2]
            ]
        if (schema := menu.schema(tools, known, goal, opening=names is None)) is None:
            return Turn()
        most = min(_CALL_TOKENS, prompt.max_tokens)
        messages = self._lesson(prompt, tools, examples, most)
        reply = await self._completer.complete(messages, schema, most, lambda _: None)
        turn = Turn(calls=_calls(reply, prompt.tools, goal))
        # Left to chat about such a request, a small model says that it has no access to anything.
        if not (turn.calls or results or among) and (cued := _pointed_to(tools, examples, goal)):
            turn = await self._call(prompt, results, cued)
        used = turn.tokens_in + reply.tokens_in, turn.tokens_out + reply.tokens_out
        return Turn(calls=turn.calls, tokens_in=used[0], tokens_out=used[1])

    def _lesson(
        self, prompt: Prompt, tools: list[ToolSpec], examples: list[lesson.Shown], reply: int
    ) -> Messages:
        """Within `lesson.MAX_TOKENS`, unless the request and its results alone are too long."""
        fixed, usual = lesson.prefix(prompt.tools), lesson.everyday(prompt.tools)
        *earlier, current = prompt.exchanges[-1 - _REMEMBERED_JOBS :]
        told = _told(current, _RESULT_CHARACTERS)
        room = lesson.MAX_TOKENS - lesson.size(fixed + told)
        past: Messages = []
        for exchange in reversed(earlier):
            more = _told(exchange, _EARLIER_CHARACTERS) + past
            if lesson.size(more) > room - _LEAST_EXTRAS:
                break
            past = more
        writes = any(
            "body" in lesson.offered(t) for t in tools if t.name in lesson.likely(examples)
        )
        voice = [
            _VOICE.format(" ".join(each.split())[:_VOICE_CHARACTERS]) for each in current.voice
        ]
        style = "\n".join([prompt.persona[:_PERSONA_CHARACTERS], *voice[:1]]).strip() * writes
        rarer = [tool for tool in tools if tool not in usual]
        extras = lesson.extras(rarer, examples, style, max(room - lesson.size(past), _LEAST_EXTRAS))
        return self._fitting(fixed + extras, [past + told], reply)

    async def _answer(
        self, prompt: Prompt, results: Sequence[Returned], on_text: OnText
    ) -> Completion:
        most = min(_ANSWER_TOKENS, prompt.max_tokens)
        if not results and (piped := prompt.exchanges[-1].piped):
            messages, cut = answering.about(prompt, piped.data["text"], self._window - most)
            reply = await self._completer.complete(
                self._fitting([], [messages], most), None, most, on_text
            )
            on_text(cut)
            return Completion(reply.text + cut, reply.finished, reply.tokens_in, reply.tokens_out)
        if not results:
            said = list(map(answering.chatted, prompt.exchanges[-1 - _REMEMBERED_JOBS :]))
            messages = self._fitting(answering.chat(prompt), said, most)
            return await self._completer.complete(messages, None, most, on_text)
        if isinstance(reading := answering.from_results(prompt, results), str):
            return Completion(reading, True, 0, 0)
        # Not streamed, since code may yet turn it down.
        messages = self._fitting([], [reading.messages], most)
        reply = await self._completer.complete(messages, None, most, lambda _: None)
        text = reading.answer(reply.text, prompt.exchanges[-1].goal)
        return Completion(text, True, reply.tokens_in, reply.tokens_out)

    def _fitting(self, opening: Messages, jobs: list[Messages], reply: int) -> Messages:
        """The opening, and as many of the latest jobs as there is room for."""
        for first in range(len(jobs)):
            messages = opening + [message for job in jobs[first:] for message in job]
            if lesson.size(messages) + reply <= self._window:
                return messages
        raise too_long()


def _shortlist(
    tools: Sequence[ToolSpec], known: choices.Choices, goal: str
) -> tuple[list[ToolSpec], list[lesson.Shown]]:
    """The tools that suit a new request, the likeliest first, and their examples. A rarer tool
    comes in by a cue, or by an example that is like the request."""
    # A word in a file's name, as in tasks.md, is no cue.
    said = wording.PATH.sub(lambda path: path[0].rpartition(".")[2], goal)
    cued = {tool.name for tool in called_for(tools, said) if tool.traits.cues}
    suited = {tool.name: tool for tool in tools if menu.suits(tool, known, goal)}
    if "schedule_remind" in suited and wording.wants_an_alarm(goal):
        # A to-do would look as good in its preview, and never ring.
        suited.pop("calendar_add_todo", None)
    if "mail_draft" in suited and wording.wants_a_draft(goal):
        suited = {name: tool for name, tool in suited.items() if name not in _SENDING}
        cued.add("mail_draft")
    examples = [e for e in lesson.ranked(tools, goal, cued) if e.tool in {*suited, lesson.ANSWER}]
    names = {*cued, *lesson.likely(examples), *(tool.name for tool in lesson.everyday(tools))}
    if known["id"] and wording.refers_back(goal):
        examples = [lesson.with_id(suited[e.tool], e) if e.example.first else e for e in examples]
    order = dict.fromkeys(each.tool for each in examples)
    return [suited[name] for name in order if name in names and name in suited], examples


def _pointed_to(tools: Sequence[ToolSpec], examples: Sequence[lesson.Shown], goal: str) -> set[str]:
    """The rarer tools that read, if the request has a word for them and is not like small talk."""
    cued = (t for t in called_for(tools, goal) if t.traits.cues and t.traits.access == "read")
    return {tool.name for tool in cued} if examples and examples[0].tool != lesson.ANSWER else set()


def _calls(reply: Completion, tools: Sequence[ToolSpec], goal: str) -> tuple[ToolCall, ...]:
    call = parsed_call(lesson.ANSWER, reply.text, finished=reply.finished)
    arguments = dict(call.arguments)
    name, then = str(arguments.pop("tool", lesson.ANSWER)), arguments.pop("then", None)
    if name == lesson.ANSWER:
        return (call,) if call.fault else ()
    for tool in (tool for tool in tools if tool.name == name and tool.traits.cues):
        arguments = {k: v for k, v in arguments.items() if not _is_stray(tool, k, v, goal)}
    first = next((lesson.finder(tool) for tool in tools if tool.name == name), None)
    if first and lesson.FIND in arguments:
        name, then, arguments = first, name, {"query": arguments[lesson.FIND]}
    # It cannot know whether the file is there. Appending makes one that is not, and loses nothing.
    can_append = any(tool.name == "files_append" for tool in tools)
    if name == "files_write" and can_append and not wording.wants_a_fresh_file(goal):
        name = "files_append"
    return (ToolCall(tool=name, arguments=arguments, echo={"then": then} if then else {}),)


def _is_stray(tool: ToolSpec, name: str, value: object, goal: str) -> bool:
    """A `name` to filter by that has no word of the request, as when it is an example's."""
    optional = name not in tool.parameters.get("required", ())
    if tool.traits.access != "read" or name != "name" or not optional or wording.refers_back(goal):
        return False
    return not any(word[:4] in words.fold(goal) for word in wording.key_words(str(value)))


def _then(result: Returned) -> str | None:
    return result.call.echo.get("then")


def _next_calls(tools: Sequence[ToolSpec], results: Sequence[Returned]) -> set[str] | None:
    """The tools to choose from now: None for any, and none when it is time to answer."""
    if not results:
        return None
    last = results[-1]
    if last.data.get("status") == "rejected":
        return None if last.data.get("reason") else set()
    if not _in_vain(last):
        done = last.data.get("status", "done") == "done"
        return {then} - {last.call.tool} if (then := _then(last)) and done else set()
    # One more try, unless only the owner can put it right.
    fixable = last.data.get("code") in (None, "invalid_argument", "not_found")
    if not fixable or sum(map(_in_vain, results)) > 1:
        return set()
    changes = any(t.name == last.call.tool and t.traits.access == "change" for t in tools)
    if changes or last.data.get("code") == "invalid_argument":
        return {last.call.tool}
    # A file that is not there by that name may be there by its content.
    return {"files_search"} if last.failed and not _then(last) else set()


def _in_vain(result: Returned) -> bool:
    return result.failed or evidence.is_empty(result)


def _told(exchange: Exchange, length: int) -> Messages:
    """A job in the form of the lesson's examples."""
    text = (
        f"Text: {clip(exchange.piped.data['text'], length)}\n\nRequest: " if exchange.piped else ""
    )
    messages = [{"role": "user", "content": text + exchange.goal}]
    for step in exchange.steps:
        # Several calls in one step are code's search elsewhere, which is no example to follow.
        for result in step.results if not step.results[1:] else ():
            call = lesson.as_json(result.call.tool, result.call.arguments, _then(result))
            # The request is repeated, or the model takes the result for what it should write.
            said = f"Result: {clip(result.words, length)}\n\nRequest: {exchange.goal}"
            messages += [{"role": "assistant", "content": call}, {"role": "user", "content": said}]
        if not step.turn.calls:
            messages.append({"role": "assistant", "content": lesson.as_json(lesson.ANSWER, {})})
    return messages
