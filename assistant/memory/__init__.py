"""The memory server: facts, preferences and past conversations. It runs inside the daemon."""

from assistant.memory.server import MemoryServer

__all__ = ["MemoryServer"]
