"""What starts a routine. Code does the matching, so no model is called until there is work."""

from assistant.triggers.trigger import Armed, Item, Trigger
from assistant.triggers.watching import Triggers

__all__ = ["Armed", "Item", "Trigger", "Triggers"]
