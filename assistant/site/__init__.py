"""The web page and the HTTP API, on loopback and behind a token."""

from assistant.site.port import Site

__all__ = ["Site"]
