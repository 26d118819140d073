"""Search by words and by meaning together, over the indexes of one server."""

from mcp_servers.kit.meaning.search import Found, Meaning

__all__ = ["Found", "Meaning"]
