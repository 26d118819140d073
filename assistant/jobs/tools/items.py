"""The mails, files or parts of a file that one task is done over, read through the gate."""

from collections.abc import AsyncIterator, Mapping
from typing import Any, NamedTuple

from assistant.jobs.tools.table import Bench
from capabilities.errors import EquerryError
from capabilities.text import mail_label

_PAGES = {"mail": ("mail_search", "hits", 100), "files": ("files_list", "entries", 500)}
# Files are counted page by page, so that has to end somewhere.
MAX_COUNTED = 10_000


class Item(NamedTuple):
    # A mail's id, or a file's path.
    key: str
    label: str
    # For a part of a file: where it starts.
    offset: int = 0


async def listed(
    bench: Bench, kind: str, criteria: Mapping[str, Any], most: int
) -> tuple[list[Item], int]:
    """The first `most`, and how many there are."""
    (tool, field, size), found, total = _PAGES[kind], list[Item](), 0
    async for page in _pages(bench, tool, field, size, criteria):
        found += (
            Item(hit["id"], mail_label(hit["subject"], hit["sender"]).removeprefix("the mail "))
            if kind == "mail"
            else Item(hit["path"], hit["path"])
            for hit in page[field]
            if hit.get("type") != "folder"
        )
        total = page.get("total", len(found))
        if len(found) >= (most if "total" in page else MAX_COUNTED):
            break
    # Mail that arrives meanwhile moves the pages along.
    return list(dict.fromkeys(found))[:most], total


async def parts(bench: Bench, path: str, length: int, most: int) -> tuple[list[Item], int]:
    """One file, cut where a line or a sentence ends if there is such a place."""
    found, offset = list[Item](), 0
    while len(found) < MAX_COUNTED:
        page = await _checked(bench, "files_read", {"path": path, "offset": offset}, f"at{offset}")
        text, start, more = page["text"], 0, "was cut" in page.get("note", "")
        while len(text) - start > (length if more and start else 0):
            label = f"{page['path']}, part {len(found) + 1}"
            found.append(Item(page["path"], label, offset + start))
            start += len(piece(text[start:], length))
        if not more:
            break
        offset += start
    return found[:most], len(found)


def piece(text: str, size: int) -> str:
    """Its start, in `size` bytes, as tokens are estimated from those."""
    length = len(text[:size].encode(errors="replace")[:size].decode(errors="ignore"))
    if len(text) <= length:
        return text
    ends = (text.rfind(mark, length // 2, length) + len(mark) for mark in ("\n\n", "\n", ". ", " "))
    return text[: next((end for end in ends if end > length // 2), length)]


async def text_of(bench: Bench, kind: str, item: Item, number: int) -> tuple[str, bool]:
    """Its text, and whether that is all of it."""
    if kind == "mail":
        mail = await _checked(bench, "mail_read", {"id": item.key}, number)
        head = [f"{name.title()}: {mail[name]}" for name in ("sender", "date", "subject")]
        head += [f"Attached: {each['name']}" for each in mail["attachments"]]
        return "\n".join([*head, "", mail["body"]]), "was cut" not in mail.get("note", "")
    file = await _checked(bench, "files_read", {"path": item.key, "offset": item.offset}, number)
    return file["text"], "was cut" not in file.get("note", "")


async def _pages(
    bench: Bench, tool: str, field: str, size: int, criteria: Mapping[str, Any]
) -> AsyncIterator[dict[str, Any]]:
    for offset in range(0, MAX_COUNTED, size):
        asked = {**criteria, "limit": size, "offset": offset}
        yield (page := await _checked(bench, tool, asked, f"list{offset}"))
        if len(page[field]) < size:
            return


async def _checked(
    bench: Bench, tool: str, arguments: dict[str, Any], id: object
) -> dict[str, Any]:
    result = await bench.use(tool, arguments, f"{bench.call.id}/{id}")
    if result.error:
        raise EquerryError.from_json(result.error)
    return result.result or {}
