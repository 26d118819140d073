"""Backups: one encrypted file with all that cannot be rebuilt, and its way back into a home."""
