"""Markdown lists that grow in place. Textual's are built anew for every word that is streamed."""

from collections.abc import Sequence
from typing import cast

from textual.app import ComposeResult
from textual.containers import Horizontal, Vertical
from textual.widget import Widget
from textual.widgets._markdown import (
    MarkdownBlock,
    MarkdownBullet,
    MarkdownBulletList,
    MarkdownListItem,
    MarkdownParagraph,
)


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
