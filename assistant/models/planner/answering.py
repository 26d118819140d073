"""The answer, once the calls are over. The model writes it only from a passage, or as chat."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from assistant.models.planner import evidence, wording
from assistant.models.planner.evidence import RESULT_CHARACTERS, Passage
from assistant.models.planner.lesson import Messages
from assistant.models.protocol import Exchange, Prompt, Returned, clip, estimate

_READER = "Answer the question in one short sentence, with words from the text."
_WORKER = "Do what the request asks with the text. Use only what the text says, and be brief."
_READINGS = (
    (
        "Gym: the fee is 30 euros a month. Towels cost extra. The sauna shuts at 9pm.",
        "when does the sauna close",
        "The sauna shuts at 9pm.",
    ),
    (
        "Hi, the choir meets in room 12 on Tuesday. Guests may come if they sign in. Ada",
        "Can I bring a friend along?",
        "Yes, guests may come if they sign in.",
    ),
)
# Once shown this, a small model denies facts that are in front of it. So it is shown only beside a
# passage that has under half of the request's words.
_DOUBT = ("The vet is Dr Lind. Rex weighs 12 kg.", "How old is Rex?", "The text does not say.")
_HALF = 0.5
_DENIAL = re.compile(
    r"(?:not|n't) (?:\w+ )?(?:say|mention|specif|provid|contain|includ|stat|know|give)"
    r"|no (?:information|mention)"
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
    fit: float

    def answer(self, reply: str, goal: str) -> str:
        """If the model makes up a figure, or denies a passage that fits, code quotes instead."""
        reply, cited = reply.strip(), "".join(f"\n- {source}" for source in self.sources)
        # The numbers of a list are the model's own.
        stated = _figures(re.sub(r"(?m)^\d+[.)] ", "", reply))
        denies = _DENIAL.search(reply) and not _DENIAL.search(self.text)
        if denies and self.fit <= _HALF:
            return _NOT_FOUND
        if denies or not reply or not stated <= _figures(f"{self.text} {goal}"):
            reply = f"The closest passage is: {evidence.sentence(self.text, goal, self.sources[0])}"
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


def about(prompt: Prompt, text: str, tokens: int) -> tuple[Messages, str]:
    """A request about a piped text, in so many tokens; and what to add if it had to be cut."""
    system, goal = f"{_WORKER}\n{prompt.persona}".strip(), prompt.exchanges[-1].goal
    # Logs and tables take more tokens than prose, so a third of the room is left spare.
    room = max(tokens - estimate(system + goal), 0) * 2
    shown = text.encode()[:room].decode(errors="ignore")
    cut = f"\n\n(This model read only the first {len(shown):,} of {len(text):,} characters.)"
    asked = {"role": "user", "content": f"Text:\n{shown}\n\nRequest: {goal}"}
    return [{"role": "system", "content": system}, asked], cut * (shown != text)


def from_results(prompt: Prompt, results: Sequence[Returned]) -> str | Reading:
    goal, last = prompt.exchanges[-1].goal, results[-1]
    if any(map(is_change, results)):
        return "\n\n".join(r.words for r in results if r is last or is_change(r))
    if all(map(evidence.is_search, results)):
        return _from_searches(prompt, results)
    plain = {tool.name for tool in prompt.tools if tool.traits.self_explaining}
    if last.failed or evidence.is_empty(last) or last.call.tool in plain:
        return last.words
    source, text = last.words.partition("\n")[0], clip(last.words, 2 * RESULT_CHARACTERS)
    if wording.wants_a_part(goal) and text == last.words:
        messages, _ = about(prompt, text.partition("\n")[2], 2 * RESULT_CHARACTERS)
        return Reading(messages, text, [source.removesuffix(":")], 1)
    if _wants_it_all(goal):
        return last.words
    fit = evidence.fit(wording.key_words(goal), text)
    return _reading(prompt, text, [source.removesuffix(":")], fit)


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
    if best.result.call.tool == "files_search" and wording.seeks_a_document(goal):
        return "\n\n".join(f"{e.source}:\n{e.text}" for e in found if _alike(e, best))
    chosen = [each for each in found if each.fit == best.fit and each.text][:2]
    if sum(len(each.text) for each in chosen) > RESULT_CHARACTERS:
        chosen.pop()
    if not chosen:
        return best.source
    text = "\n".join(each.text for each in chosen)
    return _reading(prompt, text, [each.source for each in chosen], best.fit)


def _alike(one: Passage, other: Passage) -> bool:
    return one.fit == other.fit and one.result.call.tool == other.result.call.tool


def _reading(prompt: Prompt, text: str, sources: Sequence[str], fit: float) -> Reading:
    def asked(text: str, question: str) -> dict[str, str]:
        return {"role": "user", "content": f"Text: {text}\n\nQuestion: {question}"}

    messages = [{"role": "system", "content": f"{_READER}\n{prompt.persona}".strip()}]
    for passage, question, answer in (*_READINGS, *[_DOUBT] * (fit < _HALF)):
        messages += [asked(passage, question), {"role": "assistant", "content": answer}]
    return Reading([*messages, asked(text, prompt.exchanges[-1].goal)], text, sources, fit)
