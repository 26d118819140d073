"""The answer, once the calls are over. The model writes it only from a passage, or as chat."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from assistant.models.planner import evidence, wording
from assistant.models.planner.evidence import RESULT_CHARACTERS, Passage
from assistant.models.planner.lesson import Messages
from assistant.models.protocol import Exchange, Prompt, Returned, clip
from mcp_servers.kit import words

_READER = "Answer the question from the text, in one short sentence. Use only what the text says."
_UNKNOWN = "The text does not say."
_READINGS = (
    (
        "Gym: the fee is 30 euros a month. Towels cost extra. The sauna shuts at 9pm.",
        "when does the sauna close",
        "The sauna shuts at 9pm.",
    ),
    ("The vet is Dr Lind, in Mill Lane. Rex weighs 12 kg.", "How old is Rex?", _UNKNOWN),
    (
        "Hi, the choir meets in room 12 on Tuesday. Guests may come if they sign in. Ada",
        "Can I bring a friend along?",
        "Yes, guests may come if they sign in.",
    ),
)
_CHATTER = (
    "You are Equerry, a personal assistant. You can search the owner's documents and mail, read "
    "their calendar, and send mail, add events and write notes after they approve. You have done "
    "none of that for this message. Answer briefly. Today is {:%A %d %B %Y}."
)
_NOT_FOUND = "I did not find that."


@dataclass(frozen=True)
class Reading:
    """A question for the model, on a text whose sources code will name."""

    messages: Messages
    text: str
    sources: Sequence[str]

    def answer(self, reply: str, goal: str) -> str:
        """A figure that is nowhere in the text is made up, and the text is then quoted."""
        reply, cited = reply.strip(), "".join(f"\n- {source}" for source in self.sources)
        if reply.startswith(_UNKNOWN[:-1]):
            return f"{_NOT_FOUND}\n\nFrom:{cited}"
        if not _figures(reply) <= _figures(f"{self.text} {goal}"):
            reply = f"The closest passage is: {words.snippet(self.text, goal, 300)}"
        return f"{reply}\n\nFrom:{cited}"


def _figures(text: str) -> set[str]:
    return {figure.lstrip("0") for figure in re.findall(r"\d+", text.replace(",", ""))} - {""}


def chat(prompt: Prompt) -> Messages:
    said = f"{_CHATTER.format(prompt.exchanges[-1].asked)}\n{prompt.persona}"
    return [{"role": "system", "content": said.strip()}]


def chatted(exchange: Exchange) -> Messages:
    answers = (step.turn.text for step in exchange.steps if not step.turn.calls)
    return [
        {"role": "user", "content": exchange.goal},
        *({"role": "assistant", "content": clip(text, RESULT_CHARACTERS)} for text in answers),
    ]


def from_results(prompt: Prompt, results: Sequence[Returned]) -> str | Reading:
    goal, last = prompt.exchanges[-1].goal, results[-1]
    if any(map(is_change, results)):
        return "\n\n".join(r.words for r in results if r is last or is_change(r))
    if all(map(evidence.is_search, results)):
        return _from_searches(prompt, results)
    plain = {tool.name for tool in prompt.tools if tool.traits.self_explaining}
    if last.failed or evidence.is_empty(last) or last.call.tool in plain or _wants_it_all(goal):
        return last.words
    source = last.words.partition("\n")[0].removesuffix(":")
    return _reading(prompt, clip(last.words, 2 * RESULT_CHARACTERS), [source])


def is_change(result: Returned) -> bool:
    return "receipt" in result.data


def _wants_it_all(goal: str) -> bool:
    """To be shown a text, not to be told something about it."""
    shortened = re.search(r"summar|gist|brief|explain|translat|tell me (?:wh|how|if)", goal, re.I)
    whole = re.search(r"^\W*what(?:'s| is)? (?:in|does) \S+(?: say| contain)?\W*$", goal, re.I)
    return bool(whole) or not (shortened or wording.is_question(goal) or "?" in goal[:-1])


def _from_searches(prompt: Prompt, results: Sequence[Returned]) -> str | Reading:
    goal, first = prompt.exchanges[-1].goal, results[0]
    found = evidence.passages(goal, results)
    # Found by meaning, or in another language, a passage may fit with no word in common.
    if not (found := [passage for passage in found if passage.fit or passage.result is first]):
        return first.words if first.failed or not results[1:] else _NOT_FOUND
    best = found[0]
    if "events" in best.result.data:
        return "\n".join(each.source for each in found if _alike(each, best))
    asks = wording.asks_for_a_fact(goal) or best.result is not first
    if best.result.call.tool == "mail_search" and (wording.is_about_mail(goal) or not asks):
        return best.result.words
    chosen = [each for each in found if each.fit == best.fit and each.text][:2]
    if sum(len(each.text) for each in chosen) > RESULT_CHARACTERS:
        chosen.pop()
    if not chosen:
        return best.source
    return _reading(prompt, "\n".join(e.text for e in chosen), [e.source for e in chosen])


def _alike(one: Passage, other: Passage) -> bool:
    return one.fit == other.fit and one.result.call.tool == other.result.call.tool


def _reading(prompt: Prompt, text: str, sources: Sequence[str]) -> Reading:
    def asked(text: str, question: str) -> dict[str, str]:
        return {"role": "user", "content": f"Text: {text}\n\nQuestion: {question}"}

    messages = [{"role": "system", "content": f"{_READER}\n{prompt.persona}".strip()}]
    for passage, question, answer in _READINGS:
        messages += [asked(passage, question), {"role": "assistant", "content": answer}]
    return Reading([*messages, asked(text, prompt.exchanges[-1].goal)], text, sources)
