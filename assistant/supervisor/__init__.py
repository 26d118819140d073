"""Starts the MCP servers as child processes, keeps them configured, and restarts them."""

from assistant.supervisor.pool import READ_SECONDS, SERVERS, Supervisor
from assistant.supervisor.process import Lost, Response

__all__ = ["READ_SECONDS", "SERVERS", "Lost", "Response", "Supervisor"]
