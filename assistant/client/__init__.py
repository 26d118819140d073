"""The client of the daemon's API. It imports only the standard library, so it starts fast."""

from typing import TYPE_CHECKING

from assistant.client.condition import ROOT, Condition, stamp
from assistant.client.home import Home

if TYPE_CHECKING:
    from assistant.client.http import API_REVISION, Client, NeedsPassphrase, NotRunning
else:

    def __getattr__(name):
        """The relay needs only `Home`, and HTTP would be a third of its start and its memory."""
        import importlib

        if name not in __all__:
            raise AttributeError(name)
        return getattr(importlib.import_module("assistant.client.http"), name)


__all__ = [
    "API_REVISION",
    "ROOT",
    "Client",
    "Condition",
    "Home",
    "NeedsPassphrase",
    "NotRunning",
    "stamp",
]
