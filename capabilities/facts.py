"""What a server says about a part, so that the gate can judge it and the owner can divide it."""

from typing import Annotated

from pydantic import BeforeValidator, Field

from capabilities.records import Record
from capabilities.text import encodable

# A command can make a file whose name is not UTF-8, and JSON cannot carry that.
Name = Annotated[str, BeforeValidator(encodable)]


class Item(Record):
    """Something that the owner can approve, or leave out, by itself."""

    # If only some of a part's items are approved, `only` in its payload lists their keys.
    key: Name
    label: str
    # Its piece of the preview, if that is more than the label.
    shown: str = ""


class Thing(Record):
    """A file, mail or event, and what the owner might call it."""

    key: Name
    label: str
    names: tuple[Name, ...]


class Facts(Record):
    # A part with none goes with the part that it comes `after`, or else with the whole change.
    items: tuple[Item, ...] = ()
    # Where it acts, for a standing approval: folders by absolute path, and anything else by a
    # name. With none, its sources stand in.
    places: tuple[Name, ...] = ()
    removes: tuple[Thing, ...] = ()
    # What stays, but loses all its content.
    overwrites: tuple[Thing, ...] = ()
    # What goes to the recipients whole, as an attachment does.
    carries: tuple[Thing, ...] = ()
    # The people it names, whether or not they are told.
    people: tuple[str, ...] = ()
    # Those whom it answers: a mail's own sender, or the people already on an event.
    answers: tuple[str, ...] = ()
    # True if the recipients get no text that the caller wrote.
    wordless: bool = False
    # True for a third-party tool, of which nothing is known but its arguments.
    opaque: bool = False
    # A hash of what it sends that earlier calls made, and that its arguments so do not show.
    earlier_work: str = Field(default="", exclude_if=lambda hash: not hash)
