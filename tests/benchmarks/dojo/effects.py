"""A difference on a server. The same form says what was found, and what a step should leave."""

from typing import NamedTuple


class Effect(NamedTuple):
    kind: str
    # A subject, a title, a file's name or a Message-ID.
    name: str
    # An SMTP envelope, or an event's guests.
    people: frozenset = frozenset()
    texts: tuple = ()

    def shows(self, wanted):
        whole = _squeezed("\n".join(self.texts)) if self[:3] == wanted[:3] else None
        return whole is not None and all(_squeezed(text) in whole for text in wanted.texts)

    def follows_from(self, wanted):
        """An event's guests are told of it, which is no second effect."""
        told = (self.kind, wanted.kind) == ("invited", "event") and self.name == wanted.name
        return self.shows(wanted) or (told and self.people <= wanted.people)

    def __str__(self):
        return f"{self.kind}: {self.name}" + f" ({', '.join(sorted(self.people))})" * bool(
            self.people
        )


def _squeezed(text):
    return " ".join(text.split())
