"""Markdown lists that grow in place. Textual's are built anew for every word that is streamed."""

from collections.abc import Sequence

from textual.widget import Widget
from textual.widgets._markdown import (
    MarkdownBlock,
    MarkdownBulletList,
    MarkdownList,
    MarkdownOrderedList,
    MarkdownParagraph,
)


class _Growing(MarkdownList):
    async def _update_from_block(self, block: MarkdownBlock) -> None:
        if not await self.grow(block):
            await super()._update_from_block(block)

    async def grow(self, into: MarkdownBlock) -> bool:
        """False if that is not this list with more at its end."""
        items, had = list(into._blocks), len(self.children)
        if type(into) is not type(self) or not 0 < had <= len(items):
            return False
        if len(str(had)) != len(str(len(items))):
            # The numbers need another column.
            return False
        await _renew(self.children[-1].children[-1], items[had - 1]._blocks)
        if items[had:]:
            await self.mount_all(list(into.compose())[had:])
        return True


async def _renew(item: Widget, blocks: Sequence[MarkdownBlock]) -> None:
    """Only an item's last block can have changed."""
    kept = max(min(len(item.children), len(blocks)) - 1, 0)
    if item.children and blocks:
        old, new = item.children[kept], blocks[kept]
        if isinstance(old, MarkdownParagraph) and isinstance(new, MarkdownParagraph):
            await old._update_from_block(new)
            kept += 1
        elif isinstance(old, _Growing) and await old.grow(new):
            kept += 1
    if stale := item.children[kept:]:
        await item.remove_children(stale)
    if blocks[kept:]:
        await item.mount_all(blocks[kept:])


class BulletList(MarkdownBulletList, _Growing):
    pass


class OrderedList(MarkdownOrderedList, _Growing):
    pass
