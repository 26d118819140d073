"""The local copy of an account, and what keeps it current."""
