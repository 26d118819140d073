"""A rule of triage: a sentence such as “Move newsletters to Reading”, or the same as a table."""

import re
from typing import Any, Self

from pydantic import Field, model_validator

from capabilities.origins import spotting
from capabilities.records import Record
from capabilities.text import one_line
from capabilities.watching import AnyOf
from mcp_servers.kit.sighting import has_part, has_person

ARCHIVE = "archive"

_QUOTED = r"""(?:"[^"]+"|“[^”]+”|(?<!\w)['‘][^'’]+['’])"""
_OR = r"(?:,? or |, |,? and )"
_SENDER = r"(?:[\w.+%'-]*@[\w.-]*\w|[\w-]+(?:\.[\w-]+)*\.[a-z]{2,}\b)"
_VERB = r"(?:move|file|put|archive|flag|star|mark|leave|keep)"
_THEM = r"(?:it|them|these|those)"
# A further action takes a pronoun or nothing, so "bug and star reports" stays whole.
_NEXT = re.compile(
    rf"(?i),?(?: and then| and| then|,) (?={_VERB}(?: {_THEM}\b| as | read\b| to |$|,))"
)
_ANOTHER = re.compile(rf"(?i)(?:,? and|,) (?={_VERB} \w)")
_ACTIONS = {
    "move": rf"(?i:move|file|put)(?: (?P<what>.+))? (?:to|in|into|under) (?P<to>{_QUOTED})|"
    r"(?i:move|file|put)(?: (?P<all>.+))? (?:to|in|into|under) (?P<folder>.+)",
    ARCHIVE: r"(?i:archive)(?: (?P<what>.+))?",
    "flag": r"(?i:flag|star)(?: (?P<what>.+))?",
    "read": r"(?i:mark)(?: (?P<what>.+?))??(?: as)? read",
    "leave": r"(?i:leave|keep) (?P<what>.+?)"
    r"(?: alone| in (?:the|my) inbox| where (?:it is|they are))?",
}
_CONDITIONS = {
    "list": rf"(?:from|on|to|of) the (?:mailing )?lists? ((?:{_QUOTED}|[\w@-]+(?:[.@][\w-]+)+))",
    "sender": rf"(?:sent )?(?:from|by) ({_SENDER}(?:{_OR}{_SENDER})*|{_QUOTED}(?:{_OR}{_QUOTED})*)",
    "subject": rf"with ({_QUOTED}(?:{_OR}{_QUOTED})*) in (?:the|its|their) subjects?|"
    rf"(?:with (?:the|a)|whose) subject(?: has| contains| containing| is)? "
    rf"({_QUOTED}(?:{_OR}{_QUOTED})*)",
}
_ANY_MAIL = re.compile(r"(?i)(?:(?:all|any|every|the) ?)*(?:thing|e?-?mails?|messages?)?(?: and)?")
_HOW = (
    "Start with move, archive, flag, mark or leave, as in “Move newsletters to Reading and mark "
    "them as read”"
)


class Rule(Record):
    # What the mail is, for a model to judge. With none, the conditions alone decide.
    about: str = Field("", max_length=300)
    sender: AnyOf = ()
    list: AnyOf = ()
    subject: AnyOf = ()
    # With no action, the rule keeps its mail from the rules below it.
    move: str | None = Field(None, min_length=1, max_length=200)
    flag: bool = False
    read: bool = False

    @model_validator(mode="before")
    @classmethod
    def _from_words(cls, given: Any) -> Any:
        return _parsed(given) if isinstance(given, str) else given

    @model_validator(mode="after")
    def _says_which(self) -> Self:
        if not (self.about.strip() or self.sender or self.list or self.subject):
            raise ValueError("say which mail the rule is for, as in “Flag bills”")
        return self

    def admits(self, sender: str, subject: str, list_id: str) -> bool:
        """Whether all that code can tell holds."""
        name = sender.rpartition("<")[0].strip(' "')
        lists = [*self.list, *(each.replace("@", ".") for each in self.list)]
        return (
            has_person(self.sender, [(name, spotting.in_header(sender))])
            and has_part(self.subject, subject)
            and has_part(lists, list_id)
        )

    @property
    def words(self) -> str:
        said = (("from", self.sender), ("on the list", self.list), ("with", self.subject))
        conditions = (f"{lead} {' or '.join(texts)}" for lead, texts in said if texts)
        return " ".join((self.about or "mail", *conditions))


def apart(sentence: str) -> list[str]:
    """The rules in a sentence such as "Move adverts to Offers, and flag bills"."""
    further = {found.end() for found in _NEXT.finditer(sentence)}
    for found in _ANOTHER.finditer(sentence):
        before = sentence[: found.start()]
        if found.end() not in further and ("," in found[0] or re.search(r" (?:to|into) ", before)):
            return [before, *apart(sentence[found.end() :])]
    return [sentence]


def _parsed(sentence: str) -> dict[str, Any]:
    rule: dict[str, Any] = {}
    text = " ".join(sentence[:1000].split()).rstrip(".!")
    for number, clause in enumerate(_NEXT.split(re.sub(r"(?i)^(?:please|always) ", "", text))):
        matches = ((name, re.fullmatch(form, clause)) for name, form in _ACTIONS.items())
        action, found = next(((n, m.groupdict()) for n, m in matches if m), ("", {}))
        what = found.get("what") or found.get("all") or ""
        if not action or (number and not re.fullmatch(f"{_THEM}?", what)):
            raise ValueError(f"“{one_line(clause, 60)}” is not understood. {_HOW}")
        if action == "move":
            plain = re.sub(r"^(?:the|my) (?:folder )?| folder$", "", found["folder"] or "")
            if _ANOTHER.search(plain):
                raise ValueError(
                    f"“{one_line(clause, 60)}” seems to be two rules. Give each its own"
                )
            rule["move"] = found["to"][1:-1] if found["to"] else plain
        elif action != "leave":
            rule |= {"move": ARCHIVE} if action == ARCHIVE else {action: True}
        rule |= {} if number else _which(what)
    return rule


def _which(what: str) -> dict[str, Any]:
    conditions: dict[str, Any] = {}
    for name, form in _CONDITIONS.items():
        if found := re.search(rf"(?i)(?:^| )(?:{form})", what):
            given = next(filter(None, found.groups()))
            texts = [each[1:-1] for each in re.findall(_QUOTED, given)]
            plain = re.findall(_SENDER, given, re.IGNORECASE) if name == "sender" else [given]
            # A bare domain would also be found in the name that a sender gives themselves.
            plain = ["@" * (name == "sender" and "@" not in each) + each for each in plain]
            conditions[name], what = texts or plain, what.replace(found[0], "", 1).strip(" ,")
    vague = _ANY_MAIL.fullmatch(what) or re.fullmatch(_THEM, what)
    return conditions | {"about": "" if vague else what}
