"""The app's pages. Each is imported and built when it is first opened."""

from importlib import import_module
from typing import NamedTuple

from tui.app.pages.page import Command, Page

__all__ = ["PAGES", "Command", "Listed", "Page"]


class Listed(NamedTuple):
    """The page is the class `TitlePage` in the module `name` of this package."""

    name: str
    about: str

    @property
    def title(self) -> str:
        return self.name.capitalize()

    @property
    def key(self) -> str:
        return str((PAGES.index(self) + 1) % 10)

    def build(self) -> Page:
        module = import_module(f"{__name__}.{self.name}")
        page: Page = getattr(module, f"{self.title}Page")(id=f"page-{self.name}")
        return page


# In the order of their number keys. Their titles have to fit one line of 80 columns.
PAGES = (
    Listed("home", "Today, what waits for you, and what ran while you were away"),
    Listed("chat", "The conversation, with the live trace beside it"),
    Listed("search", "Mail, files and events at once"),
    Listed("history", "Every change, with undo"),
    Listed("jobs", "What ran, and the last 24 hours in figures"),
    Listed("routines", "Routines, schedules and reminders"),
    Listed("memory", "What Equerry remembers"),
    Listed("sources", "Folders, accounts, models and servers"),
    Listed("grants", "Who may do what, and standing approvals"),
    Listed("desks", "Front desks, their callers, and how they are doing"),
)
