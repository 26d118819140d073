"""Ways in and out other than the terminal. Each is off, and not even imported, until added."""
