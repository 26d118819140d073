"""What the owner should be told, and whether they have been."""

from assistant.notices.board import Notice, Notices
from assistant.notices.deriving import OVERDUE_ALERT

__all__ = ["OVERDUE_ALERT", "Notice", "Notices"]
