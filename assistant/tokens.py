"""OAuth 2 tokens: got for a sign-in's code, kept in the vault, and refreshed before they end.

A server is given only the access token.
"""

import asyncio
import time
from contextlib import suppress
from urllib.parse import urlsplit

from pydantic import Field, ValidationError

from assistant.config import ConfigFile
from capabilities.errors import EquerryError
from capabilities.hosts import is_loopback
from capabilities.records import Record
from capabilities.sources import CalendarAccount, MailAccount, OAuth, Source
from capabilities.text import one_line
from mcp_servers.kit import tls
from vault import Vault

_EARLY_SECONDS = 300
_TIMEOUT_SECONDS = 30
# A search waits this long for a new token, and then answers from the index without one.
_PATIENCE_SECONDS = 3
_RETRY_SECONDS = {"denied": 3600, "unavailable": 15}


class SignIn(Record):
    """What the browser brought back, and what proves that we asked for it (RFC 7636)."""

    code: str = Field(repr=False)
    verifier: str = Field(repr=False)
    redirect_uri: str
    client_secret: str | None = Field(None, repr=False)


class _Held(Record):
    access_token: str = ""
    refresh_token: str = ""
    client_secret: str | None = None
    refresh_at: float = 0


def presented(source: Source, secret: str | None) -> str:
    """What a server signs in with, given what the vault holds."""
    return _held(secret).access_token if _oauth(source) else secret or ""


class Tokens:
    def __init__(self, config: ConfigFile, vault: Vault) -> None:
        self._config = config
        self._vault = vault
        self._refreshing: dict[str, asyncio.Task[None]] = {}
        self._worth_waiting_until = 0.0
        # By the secret that could not be refreshed: when to try it again, and why it failed.
        self._failed: dict[str, tuple[float, EquerryError]] = {}

    async def redeem(self, name: str, source: Source, sign_in: SignIn) -> str:
        """The secret to store for a sign-in."""
        before = self._config.current.sources.get(name)
        old, new = before and _oauth(before), _oauth(source)
        same_client = (
            old and new and (old.client_id, old.token_url) == (new.client_id, new.token_url)
        )
        kept = _held(self._vault.secret(name)).client_secret if same_client else None
        form = {"grant_type": "authorization_code", "code": sign_in.code}
        form |= {"code_verifier": sign_in.verifier, "redirect_uri": sign_in.redirect_uri}
        held = await _request(
            name, source, form, _Held(client_secret=sign_in.client_secret or kept)
        )
        if not held.refresh_token:
            raise EquerryError(
                "denied",
                "The provider gave no refresh token, so the sign-in would soon end. Ask for "
                "offline access in --oauth-scope.",
            )
        return held.model_dump_json()

    async def freshen(self, *, patient: bool = False) -> None:
        """Refresh every token that is due. Unless `patient`, a slow refresh is left to go on."""
        for name, due in self._due().items():
            if due <= time.time() and name not in self._refreshing:
                self._refreshing[name] = asyncio.create_task(self._refresh(name))
                if self._vault.secret(name) not in self._failed:
                    self._worth_waiting_until = time.monotonic() + _PATIENCE_SECONDS
        seconds = None if patient else self._worth_waiting_until - time.monotonic()
        if self._refreshing and (seconds is None or seconds > 0):
            await asyncio.wait(self._refreshing.values(), timeout=seconds)

    async def finish(self) -> None:
        """Before stopping: a refresh under way may have used up the only refresh token."""
        if self._refreshing:
            await asyncio.wait(self._refreshing.values(), timeout=_PATIENCE_SECONDS)

    def next_due(self) -> float:
        return min(self._due().values(), default=float("inf"))

    async def require_fresh(self, name: str) -> None:
        self._failed.pop(self._vault.secret(name) or "", None)
        await self.freshen(patient=True)
        if failed := self._failed.get(self._vault.secret(name) or ""):
            raise failed[1]

    def _due(self) -> dict[str, float]:
        sources = self._config.last_good.sources
        secrets = {name: self._vault.secret(name) for name, s in sources.items() if _oauth(s)}
        return {
            name: self._failed[secret][0] if secret in self._failed else _held(secret).refresh_at
            for name, secret in secrets.items()
            if secret
        }

    async def _refresh(self, name: str) -> None:
        secret, source = self._vault.secret(name) or "", self._config.last_good.sources.get(name)
        held = _held(secret)
        try:
            form = {"grant_type": "refresh_token", "refresh_token": held.refresh_token}
            held = await _request(name, source, form, held)
            # The owner may have removed the account, or signed in anew, meanwhile.
            if self._vault.secret(name) == secret:
                self._vault.renew(name, held.model_dump_json())
            self._failed.pop(secret, None)
        except EquerryError as error:
            self._failed[secret] = time.time() + _RETRY_SECONDS.get(error.code, 3600), error
        except OSError as error:
            cause = f"The vault could not be saved ({error.strerror}). Make room on its disk."
            self._failed[secret] = time.time() + 300, EquerryError("unavailable", cause)
        finally:
            del self._refreshing[name]


async def _request(name: str, source: Source | None, form: dict[str, str], held: _Held) -> _Held:
    import httpx

    if not isinstance(source, MailAccount | CalendarAccount) or not source.oauth:
        raise EquerryError("invalid_argument", f"{name} does not use OAuth. Give a password.")
    url, host = source.oauth.token_url, urlsplit(source.oauth.token_url).hostname
    form = {**form, "client_id": source.oauth.client_id}
    form |= {"client_secret": held.client_secret} if held.client_secret else {}
    try:
        async with httpx.AsyncClient(
            verify=tls.context(source.ca_file), trust_env=not is_loopback(host)
        ) as client:
            reply = await client.post(url, data=form, timeout=_TIMEOUT_SECONDS)
        told = dict(reply.json())
        if reply.status_code in (400, 401, 403):
            why = one_line(str(told.get("error_description") or told.get("error")), 200)
            raise EquerryError(
                "denied",
                f"{host} refused the sign-in ({why}). Run `equerry login {name}`; for a new "
                "account, check the client's id and secret, and add it again.",
            )
        lasts = float(told.get("expires_in") or 3600)
        return _Held(
            access_token=told["access_token"],
            # Some providers give a new one each time, and others none.
            refresh_token=told.get("refresh_token") or held.refresh_token,
            client_secret=held.client_secret,
            refresh_at=time.time() + max(lasts - _EARLY_SECONDS, lasts / 2, 1),
        )
    except (httpx.HTTPError, httpx.InvalidURL, ValueError, TypeError, KeyError) as error:
        raise EquerryError(
            "unavailable",
            f"No token came from {host} ({type(error).__name__}). Check your connection and its "
            "certificate, then try again.",
        ) from None


def _oauth(source: Source) -> OAuth | None:
    return source.oauth if isinstance(source, MailAccount | CalendarAccount) else None


def _held(secret: str | None) -> _Held:
    with suppress(ValidationError):
        return _Held.model_validate_json(secret or "")
    return _Held()
