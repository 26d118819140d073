"""What stands in the rows of a forgotten job or change: their shape, and none of their content."""

from capabilities.changes import Change, Part, Receipt

TEXT = "(forgotten)"
_ACTION = "forgotten"


def change(was: Change) -> Change:
    parts = tuple(
        Part(server=part.server, action=_ACTION, sources=part.sources, target="", undoable=False)
        for part in was.parts
    )
    return Change(summary=TEXT, preview="", parts=parts)


def receipt(was: Receipt) -> Receipt:
    return Receipt(status=was.status, text=TEXT)
