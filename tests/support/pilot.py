"""Someone in front of the app: what they see, what they press, and a picture of it."""

import asyncio
import re
import subprocess
import time
from functools import partial
from pathlib import Path

from textual import events
from textual.keys import _character_to_key

from launchd.ondemand import connect
from tui.app import EquerryApp, review, themes

SIZES = ((80, 24), (140, 40))
PATIENCE = 60


def shown(app):
    strips = app.screen._compositor.render_strips()
    return "\n".join(strip.text for strip in strips)


def svg(app):
    """Textual's picture, in the reader's own fixed-width font and with no address to fetch."""
    picture = re.sub(r"@font-face \{.*?\}", "", app.export_screenshot(), flags=re.DOTALL)
    picture = re.sub(r"<!--.*?-->", "", picture)
    # At this size these fonts fill the cells, also where `textLength` is ignored.
    picture = picture.replace("font-size: 20px", "font-size: 20.264px")
    picture = picture.replace("<svg ", '<svg xml:space="preserve" ', 1)
    return picture.replace("Fira Code", "DejaVu Sans Mono, Menlo, Consolas")


def png(app, path):
    """Needs `rsvg-convert`."""
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["rsvg-convert", "-o", path], input=svg(app).encode(), check=True)


class Driver:
    def __init__(self, pilot):
        self.pilot, self.app = pilot, pilot.app

    @property
    def screen(self):
        return shown(self.app)

    async def sees(self, text, there=True):
        deadline = time.monotonic() + PATIENCE
        while (text in self.screen) != there:
            assert time.monotonic() < deadline, f"{text!r}, there={there}:\n{self.screen}"
            await asyncio.sleep(0.03)

    async def press(self, *keys):
        await self.pilot.press(*keys)

    def types(self, text, *keys):
        """All at once, as a fast typist would, and without waiting for the app."""
        for key in [*text, *keys]:
            name = _character_to_key(key) if len(key) == 1 else key
            self.app.post_message(events.Key(name, key if len(key) == 1 else None))

    def place_of(self, text):
        """The first place where it is shown."""
        y, row = next((y, row) for y, row in enumerate(self.screen.split("\n")) if text in row)
        return row.index(text), y

    async def clicks(self, text):
        """Once the screen has come to rest, or the text may have moved on."""
        before = None
        await self.sees(text)
        while before != (before := self.screen) or text not in before:
            await self.pilot.pause(0.05)
            await self.sees(text)
        await self.pilot.click(offset=self.place_of(text))

    async def goes(self, page):
        return await self.app.go(page)

    async def asks(self, text):
        await self.app.chat.draft(text)
        await self.press("enter")

    async def answers(self, question, key):
        await self.sees(question)
        await self.pilot.pause(review.QUIET_SECONDS)
        await self.press(key)

    async def pictures(self, stem):
        """Saves STEM-80-dark.png and so on, for both sizes and themes."""
        size, theme = self.app.size, self.app.theme
        for width, height in SIZES:
            await self.pilot.resize_terminal(width, height)
            for each in themes.THEMES:
                self.app.theme = each.name
                await self.pilot.pause(0.3)
                png(self.app, f"{stem}-{width}-{each.name.partition('-')[2]}.png")
        self.app.theme = theme
        await self.pilot.resize_terminal(*size)


def drive(owner, steps, size=(110, 30), **options):
    """Runs `await steps(driver)` in the app, once it has heard from the owner's daemon."""

    async def run():
        app = EquerryApp(partial(connect, owner.env), **options)
        app.animation_level = "none"
        async with app.run_test(size=size, notifications=True) as pilot:
            async with asyncio.timeout(60):
                while app.state.seen is None:
                    await asyncio.sleep(0.02)
            await steps(Driver(pilot))
            # Quitting stops the app's workers first. `run_test` alone would take the screens
            # away from under them.
            app.exit()
            while app.is_running:
                await asyncio.sleep(0.01)

    asyncio.run(run())
