"""Routes over the journal itself: its chain, what left the machine, and erasing."""
