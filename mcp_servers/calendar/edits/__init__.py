"""From what was asked for to the new text of an event. Nothing here does I/O."""
