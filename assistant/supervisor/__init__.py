"""Starts the MCP servers as child processes, keeps them configured, and restarts them."""

from assistant.supervisor.pool import READ_SECONDS, Supervisor
from assistant.supervisor.process import Lost, Response
from capabilities.servers import SERVERS

__all__ = ["READ_SECONDS", "SERVERS", "Lost", "Response", "Supervisor"]
