import asyncio

from textual.app import App
from textual.widgets._markdown import MarkdownBullet, MarkdownFence

from tui.app.answer import Answer
from tui.app.blocks import Paragraph

LISTS = (
    "Plans:\n\n- one **bold** word\n- two\n  - inner a\n  - inner b\n\n  more of two\n"
    "- three\n  ```\n  code\n  ```\n- four\n\nThen:\n\n"
    + "1. step\n" * 11
    + "\nThe end"
    + ", and on" * 12
)


def drawn(answer):
    """Each piece of text, with its place in the answer."""
    said = {MarkdownBullet: "symbol", MarkdownFence: "code", Paragraph: "content"}
    return [
        (str(getattr(each, said[type(each)])), each.region.translate(-answer.region.offset))
        for each in answer.walk_children()
        if type(each) in said
    ]


def test_lists_that_are_streamed_end_as_they_would_be_drawn_whole():
    async def run():
        async with App().run_test(size=(60, 80)) as pilot:
            whole, streamed = Answer(LISTS), Answer()
            await pilot.app.mount(whole, streamed)
            await pilot.pause()
            await streamed.append(LISTS[:30])
            first = streamed.query(MarkdownBullet).first()
            for start in range(30, len(LISTS), 3):
                await streamed.append(LISTS[start : start + 3])
                await asyncio.sleep(0.01)
            await pilot.pause()
            assert drawn(streamed) == drawn(whole)
            assert len(drawn(whole)) == 39
            assert first.is_attached, "the list was built anew"

    asyncio.run(run())
