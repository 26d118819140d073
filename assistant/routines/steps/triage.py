"""The kind of step that sorts mail by the owner's rules."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from typing import Any

from pydantic import Field

from assistant.likeness import Likeness
from assistant.routines import needs, templates
from assistant.routines.filters import as_list
from assistant.routines.needs import Need
from assistant.routines.run import Run
from assistant.routines.steps.sequence import BEYOND
from assistant.routines.steps.table import Expression, Step, kind
from assistant.routines.templates import Values
from assistant.routines.triage.judge import Judge
from assistant.routines.triage.rules import ARCHIVE, Rule
from capabilities.errors import EquerryError
from capabilities.text import count, mail_label, some

MAX_RULES = 100

# Left of the job's time, to propose what has been sorted so far.
_KEPT_SECONDS = 60

Mail = Mapping[str, Any]
# A tool, and for a move its folder.
Action = tuple[str, str | None]


@kind("triage")
class Triage(Step):
    triage: tuple[Rule, ...] = Field(max_length=MAX_RULES)
    # Each needs an `id`.
    mails: Expression = "items"

    async def run(self, run: Run, values: Values) -> Any:
        given = as_list(templates.value_of(self.mails, values))
        if not all(isinstance(each, Mapping) and "id" in each for each in given):
            raise EquerryError(
                "invalid_argument", "Give triage a mail trigger, or a list of mails."
            )
        sorted_as: list[tuple[Mail, Rule | None]] = []
        with closing(Likeness(run.thinker.scopes.setup("memory"))) as likeness:
            for number, item in enumerate(given):
                here = run.within(f"mail{number}")
                try:
                    if mail := await _still_there(here, item):
                        sorted_as.append((mail, await self._rule(here, Judge(likeness), mail)))
                except BEYOND:
                    raise
                except EquerryError as error:
                    run.trouble(error.message)
        await _propose(run, [(mail, rule) for mail, rule in sorted_as if rule])
        if not run.job.background:
            _report(run, sorted_as)
        return [{"id": mail["id"], "rule": rule and rule.words} for mail, rule in sorted_as]

    async def _rule(self, run: Run, judge: Judge, mail: Mail) -> Rule | None:
        said = mail["sender"], mail["subject"], mail.get("list_id", "")
        open_to = [rule for rule in self.triage if rule.admits(*said)]
        certain = next((rule for rule in open_to if not rule.about), None)
        if certain or not open_to:
            return certain
        asking = run.within("judge")
        is_late = run.thinker.budget.left(run.job).seconds < _KEPT_SECONDS
        if is_late and asking.path not in run.progress.answers:
            raise EquerryError(
                "rate_limited",
                "Time ran out, and some mail was left alone. Lower `batch` under [trigger].",
            )
        place = await judge.pick(asking, [rule.about for rule in open_to], mail)
        return None if place is None else open_to[place]

    def tools(self) -> Iterable[str]:
        return ("mail_read", *(tool for rule in self.triage for tool, _ in _actions(rule)))

    def needs(self, settings: Values) -> Iterable[Need]:
        actions = dict.fromkeys(action for rule in self.triage for action in _actions(rule))
        for tool, folder in actions:
            yield from needs.of_call(tool, {"folder": folder, "create": True})

    def templates(self) -> dict[str, Any]:
        return {"mails": f"{{{{{self.mails}}}}}"}

    @property
    def uses_model(self) -> bool:
        return any(rule.about for rule in self.triage)

    @property
    def words(self) -> str:
        return f"sort mail by {count(len(self.triage), 'rule')}"


async def _still_there(run: Run, item: Mail) -> Mail | None:
    """What the owner has moved or deleted meanwhile is theirs."""
    account = {"account": item["account"]} if "account" in item else {}
    try:
        mail = await run.within("read").call("mail_read", {"id": item["id"], **account})
    except EquerryError as error:
        if error.code == "not_found":
            return None
        raise
    return mail if "folder" not in item or item["folder"] in mail["folders"] else None


def _actions(rule: Rule) -> Iterator[Action]:
    yield from [("mail_flag", None)] * rule.flag + [("mail_mark_read", None)] * rule.read
    if rule.move:
        yield ("mail_archive", None) if rule.move.lower() == ARCHIVE else ("mail_move", rule.move)


async def _propose(run: Run, ruled: Sequence[tuple[Mail, Rule]]) -> None:
    """One change for each thing to do, which the owner can take in part. Marks come first."""
    groups = defaultdict(list)
    for mail, rule in ruled:
        for tool, folder in _actions(rule):
            groups[tool, folder, mail["account"]].append((mail["id"], rule.words))
    in_order = sorted(groups.items(), key=lambda each: each[0][0] in ("mail_move", "mail_archive"))
    for number, ((tool, folder, account), members) in enumerate(in_order):
        arguments: dict[str, Any] = {"ids": [id for id, _ in members], "account": account}
        arguments |= {"folder": folder, "create": True} if folder else {}
        note = some(list(dict.fromkeys(words for _, words in members)), 3)
        try:
            await run.within(f"change{number}").call(tool, arguments, note=note)
        except BEYOND:
            raise
        except EquerryError as error:
            run.trouble(error.message)


def _report(run: Run, sorted_as: Sequence[tuple[Mail, Rule | None]]) -> None:
    alone = sum(rule is None for _, rule in sorted_as)
    run.say(f"Looked at {count(len(sorted_as), 'mail')}, and left {alone:,} alone.")
    for mail, rule in sorted_as:
        label = mail_label(mail["subject"], mail["sender"]).removeprefix("the mail ")
        run.say(f"- {label}: {rule.words if rule else 'unsure'}")
