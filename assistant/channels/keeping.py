"""Opens and closes the channels, as the config and the grants have them."""

import asyncio
import logging
import secrets
from contextlib import suppress
from typing import TYPE_CHECKING, Any

from assistant.config import Webhooks
from assistant.journal.events import Event
from assistant.listening import Port
from capabilities import messages
from capabilities.errors import EquerryError
from capabilities.grants import Caller
from capabilities.sources import TelegramBot

if TYPE_CHECKING:
    from assistant.channels.telegram import Telegram
    from assistant.daemon import Daemon

log = logging.getLogger(__name__)

# The name of the page's token in the vault. No source can have it.
WEB_TOKEN = "(web page)"


class Channels:
    def __init__(self, daemon: "Daemon") -> None:
        self._daemon = daemon
        self.site: Port | None = None
        self.webhooks: Port | None = None
        self.telegram: Telegram | None = None

    def open(self) -> None:
        config = self._daemon.config.last_good
        self._daemon.journal.events.listeners.append(self._hear)
        self.refresh()
        try:
            if config.web_port:
                self.site = self._site(config.web_port)
        except EquerryError as error:
            log.warning("the web page is not served: %s", error.message)
        try:
            if config.webhooks:
                self.webhooks = self._webhooks(config.webhooks.port)
        except EquerryError as error:
            log.warning("webhooks are not taken: %s", error.message)

    async def close(self) -> None:
        self._daemon.journal.events.listeners.remove(self._hear)
        if self.telegram:
            self.telegram.stop()
        await asyncio.gather(*(port.close() for port in (self.site, self.webhooks) if port))

    def _hear(self, event: Event) -> None:
        if event.type in ("grant_given", "grant_revoked"):
            asyncio.get_running_loop().call_soon(self.refresh)

    def refresh(self) -> None:
        """Telegram is polled for as long as it is added, and granted to the assistant."""
        daemon, wanted = self._daemon, None
        with suppress(EquerryError):
            source = daemon.config.current.sources.get("telegram")
            granted = "telegram" in daemon.scopes.of(Caller(), messages.SERVER).read
            if isinstance(source, TelegramBot) and granted and not daemon.stopping.is_set():
                wanted = source, daemon.vault.secret("telegram") or ""
            if self.telegram and self.telegram.given != wanted:
                self.telegram.stop()
                self.telegram = None
            if wanted and not self.telegram:
                from assistant.channels.telegram import Telegram

                self.telegram = Telegram(daemon, *wanted)

    @property
    def troubles(self) -> dict[str, str]:
        """For each channel that should work and does not, the cause and the next step."""
        config, found = self._daemon.config.last_good, {}
        if config.web_port and not self.site:
            found["web"] = f"Port {config.web_port} is not open. Run `equerry web start`."
        if config.webhooks and not self.webhooks:
            advice = "Run `equerry webhooks start`."
            found["webhooks"] = f"Port {config.webhooks.port} is not open. {advice}"
        if self.telegram and (trouble := self.telegram.trouble):
            found["telegram"] = trouble
        return found

    async def serve_site(self, number: int | None) -> Port:
        """With no number, on the port that it has or had, or else on a free one."""
        old, daemon = self.site, self._daemon
        if not daemon.vault.secret(WEB_TOKEN):
            daemon.vault.renew(WEB_TOKEN, secrets.token_urlsafe(32))
        if old and number in (None, 0, old.number):
            return old
        usual = daemon.config.current.web_port or 0
        self.site = site = self._site(usual if number is None else number)
        self._keep("web_port", site.number)
        if old:
            await old.close()
        return site

    async def stop_site(self) -> None:
        """Its token ends with it."""
        old, self.site = self.site, None
        self._daemon.vault.put(WEB_TOKEN, None)
        if old:
            await old.close()
        self._keep("web_port", None)

    async def take_webhooks(self, url: str | None, number: int | None) -> None:
        """What is not given stays as it was."""
        old, before = self.webhooks, self._daemon.config.current.webhooks
        if not (url := url or (before.url if before else None)):
            raise EquerryError(
                "invalid_argument", "Give the public address of your tunnel or proxy, in --url."
            )
        Webhooks(url=url, port=1)
        if not (old and number in (None, 0, old.number)):
            self.webhooks = self._webhooks(
                before.port if before and number is None else number or 0
            )
        assert self.webhooks
        self._keep("webhooks", {"port": self.webhooks.number, "url": url})
        if old and old is not self.webhooks:
            await old.close()

    async def stop_webhooks(self) -> None:
        old, self.webhooks = self.webhooks, None
        if old:
            await old.close()
        self._keep("webhooks", None)

    def _site(self, number: int) -> Port:
        from assistant.site import Site

        return Site(self._daemon, number)

    def _webhooks(self, number: int) -> Port:
        from assistant.channels import webhooks

        return webhooks.Webhooks(self._daemon, number)

    def _keep(self, name: str, value: object) -> None:
        def keep(document: Any) -> None:
            document.pop(name, None)
            document.update({name: value} if value else {})

        self._daemon.config.edit(keep)
