"""A terminal for a command to run on, with someone typing at its prompts."""

import os
import pty
import select


class Terminal:
    def __init__(self):
        self.keyboard, self.device = pty.openpty()
        self.ends = dict.fromkeys(("stdin", "stdout", "stderr"), self.device)
        self.screen = ""

    def after(self, prompt, typed=""):
        start = len(self.screen)
        while prompt not in self.screen[start:]:
            assert select.select([self.keyboard], [], [], 60)[0], self.screen
            self.screen += os.read(self.keyboard, 65536).decode(errors="replace")
        os.write(self.keyboard, typed.encode())
