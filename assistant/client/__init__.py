"""The client of the daemon's API. It imports only the standard library, so it starts fast."""

from assistant.client.home import Home
from assistant.client.http import API_REVISION, Client, NotRunning

__all__ = ["API_REVISION", "Client", "Home", "NotRunning"]
