"""What the owner should be told, and whether they have been."""

from assistant.notices.board import Notice, Notices

__all__ = ["Notice", "Notices"]
