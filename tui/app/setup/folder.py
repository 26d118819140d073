"""The form that adds a folder."""

import os
from collections.abc import Mapping, Sequence
from urllib.parse import unquote

from capabilities.trace import Line
from tui import adding
from tui.app.setup.adder import LOCAL_ONLY, Adder, Values, mark
from tui.app.setup.asks import Ask

_USUAL = "~/Documents"


class FolderAdder(Adder):
    TITLE = "Folder"
    INTRO = "Equerry reads and searches only the folders that you add. The index stays here."
    ASKS = (
        Ask("path", "Folder", "Its path; → completes a name", "path", needed=True),
        Ask("write", "", "Let it propose changes there, each for you to approve", "tick"),
        Ask("shell", "", "Let it run commands there, in a sandbox", "tick"),
        LOCAL_ONLY,
    )

    def defaults(self, values: Values) -> Mapping[str, str]:
        usual = adding.resolved(_USUAL)
        unused = os.path.isdir(usual) and all(view["name"] != usual for view in self.known)
        return {"path": _USUAL} if unused else {}

    async def submit(self, values: Values) -> Sequence[Line]:
        lines = await self.add(
            "sources",
            adding.resolved(as_dropped(values["path"])),
            source={"kind": "folder", **mark(values)},
            write="write" in values,
            shell="shell" in values,
        )
        self.put(path="")
        return lines


def as_dropped(path: str) -> str:
    """A terminal quotes or escapes the path of what is dragged onto it."""
    forms = path, path.strip("'\""), path.replace("\\", ""), unquote(path.removeprefix("file://"))
    return next((form for form in forms if os.path.exists(os.path.expanduser(form))), path)
