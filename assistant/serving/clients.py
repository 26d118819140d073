"""The outside clients that are known: their first visits, their tokens and their settings."""

import hashlib
import secrets
from typing import Any

from assistant.journal import Journal
from capabilities.clients import OutsideClient, caller_for
from capabilities.errors import EquerryError
from vault import Vault

MAX_CLIENTS = 200


class Clients:
    def __init__(self, journal: Journal, vault: Vault) -> None:
        self._journal = journal
        self._vault = vault

    def get(self, name: str) -> OutsideClient:
        caller_for(name)
        return self._vault.clients.get(name, OutsideClient())

    def greet(self, name: str, server: str) -> None:
        """The owner hears of a client once for each server that it asks for."""
        client = self.get(name)
        if server not in client.asked:
            lacks = (server,) * (not self._holds(name, server))
            self._edit(name, asked=(*client.asked, server), unanswered=client.unanswered + lacks)
            self._journal.events.record("client_seen", {"client": name, "server": server})

    def wants(self, name: str) -> list[str]:
        return [server for server in self.get(name).unanswered if not self._holds(name, server)]

    def answered(self, name: str) -> None:
        if name in self._vault.clients and self.get(name).unanswered:
            self._edit(name, unanswered=())
            self._journal.events.record("client_set", {"client": name})

    def let_approve(self, name: str, approves: bool) -> None:
        self._edit(name, approves=approves)
        self._journal.events.record("client_set", {"client": name, "approves": approves})

    def new_token(self, name: str) -> str:
        """It replaces the client's old one. Only its hash is kept."""
        token = f"eq_{secrets.token_urlsafe(32)}"
        self._edit(name, token=_hashed(token))
        self._journal.events.record("client_set", {"client": name, "token": True})
        return token

    def holding(self, token: str) -> str | None:
        hashed = _hashed(token)
        return next((name for name, c in self._vault.clients.items() if c.token == hashed), None)

    def forget(self, name: str) -> None:
        self._vault.set_clients({n: c for n, c in self._vault.clients.items() if n != name})
        self._journal.events.record("client_set", {"client": name, "removed": True})

    def _holds(self, name: str, server: str) -> bool:
        return any(g.holder == name and server in ("all", g.server) for g in self._vault.grants)

    def _edit(self, name: str, **fields: Any) -> None:
        known = self._vault.clients
        if name not in known and len(known) >= MAX_CLIENTS:
            raise EquerryError(
                "rate_limited", f"Equerry knows {MAX_CLIENTS} clients. The owner can remove some."
            )
        self._vault.set_clients({**known, name: self.get(name).model_copy(update=fields)})


def _hashed(token: str) -> str:
    return hashlib.sha256(token.encode(errors="replace")).hexdigest()
