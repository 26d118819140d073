"""Secrets and grants at rest: one key in the OS keyring, one encrypted file."""

from vault.keys import Fetch
from vault.store import Vault

__all__ = ["Fetch", "Vault"]
