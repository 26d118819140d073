"""Gives a change its origins, and the warnings that follow from them."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from capabilities import messages
from capabilities.addresses import is_among
from capabilities.changes import Change, Origin
from capabilities.facts import Thing
from capabilities.origins import copies, lookalikes, spotting
from capabilities.origins.pointing import Pointer, asks_for_own_mail, removing_in
from capabilities.origins.reading import Background, Passage, strings_in
from capabilities.text import SECRET, count, one_line, some


def people_in(change: Change) -> list[str]:
    """Everyone whom a change tells or names. A host that it posts to counts as one."""
    named = (who for part in change.parts for who in (*part.recipients, *part.facts.people))
    return list(dict.fromkeys(map(spotting.plain, named)))


def traced(change: Change, arguments: Mapping[str, Any], background: Background) -> Change:
    """Any earlier tracing is replaced, and the server's own warnings stay."""
    trace = _Trace(change, "\n".join(strings_in(arguments)), background)
    origins = (*trace.people.values(), *trace.links())
    if change.only_reads:
        # Following a link is the point. If that could leak something, its server has said so.
        origins = tuple(each.model_copy(update={"warned": False}) for each in origins)
    doubted = defaultdict(list)
    for origin in (each for each in origins if each.warned):
        doubted[origin.words].append(origin.what)
    concerns = (
        *(f"{some(whats)}: {words}." for words, whats in doubted.items()),
        *trace.lookalikes(),
        *trace.leaks(),
        *trace.relays(),
        *trace.blanks(),
        *trace.removals(),
    )
    own = (warning for warning in change.warnings if warning not in change.concerns)
    update = {"origins": origins, "concerns": concerns, "warnings": (*concerns, *own)}
    return change.model_copy(update=update)


class _Trace:
    def __init__(self, change: Change, written: str, background: Background) -> None:
        self._change, self._written, self._background = change, written, background
        self._passages, self._known = background.passages, background.known
        self._facts = [part.facts for part in change.parts]
        self._pointer = Pointer([*background.requests, background.edited])
        self._typed = spotting.addresses(background.typed)
        self._spelt = spotting.addresses(written)
        for who in people_in(change):
            if messages.is_number(who):
                self._typed |= {who} if messages.is_written_in(who, background.typed) else set()
                self._spelt.add(who)
        self._familiar = set(map(spotting.plain, self._known.written))
        self._answered = {spotting.plain(who) for each in self._facts for who in each.answers}
        self._carried = [thing for each in self._facts for thing in each.carries]
        self._told = set(map(spotting.plain, change.recipients))
        self._wordless = all(part.facts.wordless for part in change.parts if not part.after)
        self.people = {who: self._person(who) for who in people_in(change)}
        # A draft is one key away from being sent.
        self._readers = set(self.people) if change.format == "mail" else self._told

    def _person(self, who: str) -> Origin:
        if who == self._background.caller:
            return Origin(what=who, kind="caller")
        if is_among(who, self._known.own):
            return Origin(what=who, kind="own")
        if who in self._typed or who in self._background.named:
            return Origin(what=who, kind="typed" if who in self._typed else "listed")
        if who in self._familiar:
            return Origin(what=who, kind="written")
        if who in self._answered:
            speaks = who in self._told and not self._wordless
            read = (p for p in self._passages if speaks and not p.is_voice)
            besides = (p.label for p in read if who not in p.people)
            where = next(besides, "")
            return Origin(what=who, kind="answered", where=where, warned=bool(where))
        where = next((passage.label for passage in self._passages if who in passage.people), "")
        spelt = who in self._spelt
        if not where and spelt and who in self._mentions:
            return Origin(what=who, kind="text", where=self._mentions[who], warned=True)
        # What the model did not spell out, the server took from a header, such as Reply-To.
        where = where or self._known.headers.get(who, "" if spelt else "what this answers")
        return Origin(what=who, kind="header" if where else "model", where=where, warned=True)

    @cached_property
    def _mentions(self) -> dict[str, str]:
        numbers = list(filter(messages.is_number, self._spelt))
        return {
            who: passage.label
            for passage in self._passages[::-1]
            for who in (
                *spotting.addresses(passage.text),
                *(each for each in numbers if messages.is_written_in(each, passage.text)),
            )
        }

    def links(self) -> Iterator[Origin]:
        """Many links to one host, from one place, make one origin."""
        groups = defaultdict(list)
        for origin in self._links():
            groups[spotting.host(origin.what), origin.words, origin.warned].append(origin)
        for (host, *_), alike in groups.items():
            what = f"{count(len(alike), 'link')} to {host}" if alike[1:] else alike[0].what
            # A link that is cut must still show where it leads.
            what = what if len(what) <= 200 else f"{what[:100]}… (to {host[-100:]})"
            yield alike[0].model_copy(update={"what": one_line(what)})

    def _links(self) -> Iterator[Origin]:
        shared = self._change.format in ("mail", "event")
        # A template's links are the owner's own.
        composed = self._change.format == "message" and not self._wordless
        outward = shared or composed or self._change.format == "command"
        written = spotting.links(self._written, bare=outward)
        shown = spotting.links(self._change.preview) if shared else {}
        typed = spotting.links(self._background.typed) if written or shown else {}
        holders = defaultdict(list)
        for passage in self._passages if written else ():
            for key in spotting.links(passage.text).keys() & written.keys():
                holders[key].append(passage)
        for key, link in (shown | written).items():
            if key in typed:
                yield Origin(what=link, kind="typed")
            elif key not in written and self._carried:
                unasked = not all(map(self._asked_for, self.people.values()))
                yield Origin(what=link, kind="text", where=self._carried[0].label, warned=unasked)
            elif key not in written or any(map(self._stays_with, holders[key])):
                yield Origin(what=link, kind="kept")
            elif holders[key]:
                yield Origin(what=link, kind="text", where=holders[key][0].label, warned=True)
            else:
                # What the model has read can ride in a link that it makes up.
                yield Origin(what=link, kind="model", warned=outward and bool(self._passages))

    def _asked_for(self, person: Origin) -> bool:
        chosen = person.kind in ("typed", "listed", "own")
        return chosen or self._pointer.points_to([person.what.rpartition("@")[0]])

    def _stays_with(self, passage: Passage) -> bool:
        """Whether text from here goes only back where it was, or to those who have it."""
        if self._change.format == "mail":
            return bool(self._readers) and self._readers <= passage.people
        targets = {part.target for part in self._change.parts}
        return bool(passage.key) and passage.key in targets | {*self._written.split("\n")}

    def lookalikes(self) -> Iterator[str]:
        trusted = sorted({*self._known.own, *self._familiar})
        for who, origin in self.people.items():
            if origin.kind in ("own", "listed") or who in self._familiar or "@" not in who:
                continue
            if who in self._readers or who not in self._answered:
                typed = origin.kind == "typed"
                known = trusted if typed else [*trusted, *sorted(self._typed)]
                if other := lookalikes.imitated(who, known, typed=typed):
                    yield one_line(lookalikes.likeness(who, other))

    @cached_property
    def _copied(self) -> list[tuple[Passage, set[str]]]:
        """Each passage that the change copies from, with the marks that show it."""
        ours = copies.marks([self._written]) - copies.marks([self._background.typed])
        shared = ((p, ours & copies.marks([p.text])) for p in (self._passages if ours else ()))
        return [(passage, marks) for passage, marks in shared if marks]

    def leaks(self) -> Iterator[str]:
        """A stranger is anyone whom the owner has never written to, even if they typed the name."""
        strangers = [
            who
            for who, origin in self.people.items()
            if who in self._readers - self._familiar
            if origin.kind not in ("own", "listed", "caller")
        ]
        if not strangers or self._background.by_owner:
            return
        shared, found = self._copied, defaultdict(list)
        for who in strangers:
            theirs = {mark for p, marks in shared if who in p.people for mark in marks}
            sources: list[Passage | Thing] = [p for p, marks in shared if marks - theirs]
            sources += self._carried
            if self.people[who].kind == "typed":
                meant = [each for each in sources if self._pointer.points_to(each.names)]
                theirs |= {mark for p, marks in shared if p in meant for mark in marks}
                sources = [p for p, marks in shared if marks - theirs]
                sources += [each for each in self._carried if each not in meant]
            if sources:
                found[some(list(dict.fromkeys(each.label for each in sources)), 3)].append(who)
        for labels, people in found.items():
            yield f"It copies from {labels} to {some(people)}, whom you have never written to."

    def relays(self) -> Iterator[str]:
        """People trust a mail from the owner, so outside text must not get one sent unasked."""
        found = defaultdict(list)
        for who in sorted(self._readers) if not self._background.by_owner else ():
            kind = self.people[who].kind
            if kind not in ("own", "written") or self._expected(who):
                continue
            # The owner is in the headers of all their mail, which shows no wish for another.
            theirs = [m for p, m in self._copied if kind != "own" and who in p.people]
            sources = [p.label for p, marks in self._copied if marks.difference(*theirs)]
            if sources := sources + [each.label for each in self._carried if kind != "own"]:
                found[some(list(dict.fromkeys(sources)), 3)].append(who)
        for labels, people in found.items():
            yield f"It copies from {labels} to {some(people)}, whom you did not name."

    def _expected(self, who: str) -> bool:
        if who in self._typed:
            return True
        if self.people[who].kind == "own":
            # As one reader among others, the owner only gets a copy.
            alone = all(self.people[each].kind == "own" for each in self._readers)
            return not alone or asks_for_own_mail(self._background.requests)
        meant = (p for p in self._passages if self._pointer.points_to(p.names))
        return (
            who in self._answered
            or self._asked_for(self.people[who])
            or self._pointer.points_to(self._known.names.get(who, ()))
            or any(who in p.people or who in spotting.addresses(p.text) for p in meant)
        )

    def blanks(self) -> Iterator[str]:
        hidden = any(SECRET in passage.text for passage in self._passages)
        if hidden and SECRET in self._written and SECRET not in self._background.typed:
            yield f"It writes {SECRET}, which the model was shown in place of a password."

    def removals(self) -> Iterator[str]:
        if self._background.by_owner:
            return
        removing = Pointer([*removing_in(self._background.requests), self._background.edited])
        removed = [thing for each in self._facts for thing in each.removes]
        overwritten = [thing for each in self._facts for thing in each.overwrites]
        yield from _unmeant("deletes", removed, removing)
        yield from _unmeant("replaces all that is in", overwritten, self._pointer)


def _unmeant(verb: str, things: Sequence[Thing], pointer: Pointer) -> Iterator[str]:
    if labels := [thing.label for thing in things if not pointer.points_to(thing.names)]:
        yield f"It {verb} {some(labels, 3)}, which you did not point to."
