"""A shopping list as a server on Equerry's kit: each change is previewed, read back and undoable.

equerry add server shop --kit -- python examples/shopping_list.py
"""

import hashlib
import os
import threading
from typing import Annotated

from capabilities.changes import Change, Part, Receipt
from capabilities.errors import EquerryError
from capabilities.wire import Probe
from mcp_servers.kit.server import Server
from mcp_servers.kit.stdio import serve
from mcp_servers.kit.tools import Answer, Call, Strings, Toolbox, about

NAME = "shop"

toolbox = Toolbox()
_writing = threading.Lock()


class Shop(Server):
    def items(self) -> list[str]:
        file = self.data / "list.txt"
        return file.read_text("utf-8").splitlines() if file.exists() else []

    def probe(self, probe: Probe) -> str:
        return f"{len(self.items())} on the list"

    def apply(self, call: Call, part: Part) -> Receipt:
        with _writing:
            if version(self.items()) != part.version:
                return Receipt(status="stale", text="The list has changed since. Ask again.")
            # A rename is all or nothing, so a crash leaves the old list or the new one.
            with open(draft := self.data / "list.draft", "w", encoding="utf-8") as file:
                file.writelines(f"{item}\n" for item in part.payload["new"])
                file.flush()
                os.fsync(file.fileno())
            draft.replace(self.data / "list.txt")
            return self.check(call, part)

    def check(self, call: Call, part: Part) -> Receipt:
        old, new, now = part.payload["old"], part.payload["new"], self.items()
        if now == new:
            text = f"The list now has: {', '.join(new) or 'nothing'}."
            return Receipt(status="done", text=text, inverse=replacing(new, old))
        if now == old:
            return Receipt(status="failed", text="The list is as it was. Ask again.")
        return Receipt(status="unknown", text="Something else has changed the list. Look at it.")


def version(items: list[str]) -> str:
    return hashlib.sha256("\n".join(items).encode()).hexdigest()


def replacing(old: list[str], new: list[str]) -> Change:
    """A change and its undo have the same form, so an undo never overwrites a later edit."""
    lines = [f"- {item}" for item in old if item not in new]
    lines += [f"+ {item}" for item in new if item not in old]
    part = Part(
        server=NAME,
        action="replace",
        sources=(NAME,),
        target="the shopping list",
        version=version(old),
        payload={"old": old, "new": new},
    )
    return Change(
        summary="Change the shopping list", preview="\n".join(lines), format="diff", parts=(part,)
    )


class Items(Answer):
    items: list[str]

    def words(self) -> str:
        return "\n".join(self.items) or "The list is empty."


@toolbox.tool("read", "Show the shopping list", cues=("shopping", "buy"))
def shop_list(shop: Shop, call: Call) -> Items:
    """What is on the shopping list."""
    return Items(items=shop.items())


@toolbox.tool("change", "Add to the shopping list", only_adds=True, cues=("shopping", "buy"))
def shop_add(shop: Shop, call: Call, items: Annotated[Strings, about("Things to buy")]) -> Change:
    """Put things on the shopping list."""
    old = shop.items()
    new = list(dict.fromkeys([*old, *filter(None, (" ".join(item.split()) for item in items))]))
    if new == old:
        raise EquerryError("already_done", "All of that is on the list. Name something else.")
    return replacing(old, new)


@toolbox.tool("change", "Cross off the shopping list", cues=("shopping", "bought"))
def shop_remove(shop: Shop, call: Call, item: Annotated[str, about("As it is listed")]) -> Change:
    """Take one thing off the shopping list."""
    if item not in (old := shop.items()):
        raise EquerryError("not_found", f"{item!r} is not on the list. Call shop_list.")
    return replacing(old, [each for each in old if each != item])


if __name__ == "__main__":
    serve(NAME, Shop, toolbox)
