"""A home folder that has another path since a restore."""

import re
from typing import Any

from capabilities.records import Record


class Move(Record):
    old: str
    new: str

    def covers(self, path: str) -> bool:
        return path == self.old or path.startswith(f"{self.old}/")

    def within(self, value: Any) -> Any:
        """A JSON value in which each text or key that is a path there is a path here."""
        if isinstance(value, str):
            return self.new + value.removeprefix(self.old) if self.covers(value) else value
        if isinstance(value, dict):
            return {self.within(key): self.within(each) for key, each in value.items()}
        return list(map(self.within, value)) if isinstance(value, list | tuple) else value

    def in_text(self, text: str) -> str:
        return re.sub(rf"(?<![\w/.-]){re.escape(self.old)}(?![\w.-])", lambda _: self.new, text)
