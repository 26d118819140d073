"""Third-party MCP servers, put behind the gate."""

from assistant.plugged.servers import Plugged

__all__ = ["Plugged"]
