"""Markdown blocks that are cheap to stream. For every word, Textual's own build a list anew and lay
out the whole screen."""

from collections.abc import Sequence
from typing import cast

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widget import Widget
from textual.widgets._markdown import (
    MarkdownBlock,
    MarkdownBullet,
    MarkdownBulletList,
    MarkdownListItem,
    MarkdownParagraph,
)


class Paragraph(MarkdownParagraph):
    def set_content(self, content: Content) -> None:
        width, height = self.size if self.is_mounted else (0, 0)
        fits = width and content.get_height(self.styles.get_rules(), width) == height
        self._content = content
        self.update(content, layout=not fits)


class GrowingList(MarkdownBulletList):
    """With bullets or with numbers."""

    def compose(self) -> ComposeResult:
        yield from map(_row, self._symbols(), self._blocks)
        self._blocks.clear()

    def _symbols(self) -> list[str]:
        bullets = [cast("MarkdownListItem", item).bullet for item in self._blocks]
        if not bullets[0].isdecimal():
            return bullets
        numbers = range(int(bullets[0]), int(bullets[0]) + len(bullets))
        return [f" {number:>{len(str(numbers[-1]))}}. " for number in numbers]

    async def _update_from_block(self, block: MarkdownBlock) -> None:
        if not await self.grow(block):
            await super()._update_from_block(block)

    async def grow(self, into: MarkdownBlock) -> bool:
        """False if that is not this list with more at its end."""
        items, had = into._blocks, len(self.children)
        if not (isinstance(into, GrowingList) and 0 < had <= len(items)):
            return False
        await _renew(self.children[-1].children[-1], items[had - 1]._blocks)
        symbols = into._symbols()
        for row, symbol in zip(self.children, symbols, strict=False):
            if (bullet := row.query_one(MarkdownBullet)).symbol != symbol:
                bullet.symbol = symbol
                bullet.refresh(layout=True)
        if items[had:]:
            await self.mount_all(list(map(_row, symbols[had:], items[had:])))
        return True


def _row(symbol: str, item: MarkdownBlock) -> Widget:
    bullet = MarkdownBullet()
    bullet.symbol = symbol
    return Horizontal(bullet, Vertical(*item._blocks))


async def _renew(item: Widget, blocks: Sequence[MarkdownBlock]) -> None:
    """Only an item's last block can have changed."""
    kept = max(min(len(item.children), len(blocks)) - 1, 0)
    if item.children and blocks:
        old, new = item.children[kept], blocks[kept]
        if isinstance(old, MarkdownParagraph) and isinstance(new, MarkdownParagraph):
            await old._update_from_block(new)
            kept += 1
        elif isinstance(old, GrowingList) and await old.grow(new):
            kept += 1
    if stale := item.children[kept:]:
        await item.remove_children(stale)
    if blocks[kept:]:
        await item.mount_all(blocks[kept:])


BLOCKS: dict[str, type[MarkdownBlock]] = {
    "paragraph_open": Paragraph,
    "bullet_list_open": GrowingList,
    "ordered_list_open": GrowingList,
}
