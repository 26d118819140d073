"""GitHub's REST API, for one repository."""

import time
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import httpx

from capabilities.errors import EquerryError
from capabilities.text import one_line
from mcp_servers.git.project import Project
from mcp_servers.kit import tls

_SECONDS = 30
_PAGE, _MAX_PAGES = 100, 10
_HEADERS = {"Accept": "application/vnd.github+json", "X-GitHub-Api-Version": "2022-11-28"}
_TOKEN = "`equerry add repo PATH --token-stdin`"


class Unanswered(EquerryError):
    """GitHub may have acted."""


class GitHub:
    def __init__(self, project: Project, *, to_write: bool = False) -> None:
        if not (name := project.source.github):
            raise EquerryError(
                "invalid_state",
                f"{project.name} is not known on GitHub. The owner can set that with `equerry add "
                "repo PATH --github OWNER/NAME`.",
            )
        if to_write and not project.token:
            raise EquerryError("denied", f"That needs a token. The owner stores one with {_TOKEN}.")
        self.name, self._project = name, project

    def ask(self, method: str, path: str, body: Any = None, **query: Any) -> Any:
        source, token = self._project.source, self._project.token
        headers = _HEADERS | {"User-Agent": "Equerry"}
        headers |= {"Authorization": f"Bearer {token}"} if token else {}
        verify = tls.context(source.ca_file) if source.api.startswith("https:") else False
        try:
            reply = httpx.request(
                method,
                f"{source.api.rstrip('/')}/repos/{self.name}{path}",
                params=query,
                json=body,
                headers=headers,
                verify=verify,
                timeout=_SECONDS,
                follow_redirects=method == "GET",
            )
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError):
            raise EquerryError(
                "unavailable", "GitHub could not be reached, or not verified. Try again later."
            ) from None
        except httpx.HTTPError:
            raise Unanswered("unavailable", "GitHub's reply broke off. Try again later.") from None
        if not reply.is_success:
            raise self._refusal(reply, path)
        try:
            return reply.json() if reply.content else None
        except ValueError:
            raise Unanswered(
                "unavailable", f"{source.api} is not GitHub's API. Check it."
            ) from None

    def every(self, path: str, key: str = "", **query: Any) -> Iterator[dict[str, Any]]:
        """The first thousand of a list, which may stand under a `key`."""
        for page in range(1, _MAX_PAGES + 1):
            said = self.ask("GET", path, per_page=_PAGE, page=page, **query)
            yield from (items := said[key] if key else said)
            if len(items) < _PAGE:
                return

    def open_pull(self, branch: str) -> dict[str, Any] | None:
        head = f"{self.name.partition('/')[0]}:{branch}"
        return next(self.every("/pulls", head=head, state="open"), None)

    def _refusal(self, reply: httpx.Response, path: str) -> EquerryError:
        status, said = reply.status_code, f"status {reply.status_code}"
        with suppress(ValueError, LookupError, TypeError, AttributeError):
            body = reply.json()
            details = (
                e if isinstance(e, str) else e.get("message") for e in body.get("errors", ())
            )
            said = one_line(": ".join(filter(None, (body["message"], *details))), 300).rstrip(".")
        spent = reply.headers.get("x-ratelimit-remaining") == "0"
        if status == 429 or (status == 403 and (spent or "rate limit" in said)):
            wait = 60.0
            with suppress(ValueError, KeyError):
                after = reply.headers.get("retry-after")
                wait = float(after or float(reply.headers["x-ratelimit-reset"]) - time.time())
            return EquerryError(
                "rate_limited",
                f"GitHub's rate limit is reached. Try again in {max(wait, 1):.0f} s.",
            )
        if status in (401, 403):
            return EquerryError(
                "denied", f"GitHub says: {said}. Store another token with {_TOKEN}."
            )
        if status in (404, 410) or "No commit found" in said:
            return EquerryError(
                "not_found",
                f"GitHub has no {self.name}{path}, or does not show it. Check that, and the token.",
            )
        if status >= 500:
            return Unanswered("unavailable", f"GitHub failed ({said}). Try again later.")
        moved = "Set the repo's new name with --github" if status < 400 else "Put that right"
        return EquerryError("invalid_argument", f"GitHub says: {said}. {moved}.")
