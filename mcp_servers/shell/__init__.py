"""The shell server: rehearses a command in a sandbox, and proposes what it changed."""
