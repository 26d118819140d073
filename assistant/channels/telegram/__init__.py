"""The owner's phone, through a bot of their own."""

from assistant.channels.telegram.running import Telegram

__all__ = ["Telegram"]
