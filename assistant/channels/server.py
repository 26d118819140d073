"""The message server. A text to anyone but the owner is a change, and goes at most once."""

from pathlib import Path

from assistant.channels.contacts import Contact
from assistant.channels.tools import box
from assistant.config import ConfigFile
from assistant.inside import Asking, InsideServer
from assistant.journal import Journal
from capabilities import messages, wire
from capabilities.changes import Part, Receipt
from capabilities.errors import EquerryError
from capabilities.grants import Caller, require
from capabilities.sources import Line, TelegramBot, TwilioLine, WhatsAppLine
from mcp_servers.kit import tickets
from vault import Vault

_LOOK = "It may or may not have been sent. The provider's log of messages shows which."


class MessageServer(InsideServer):
    name, box = messages.SERVER, box

    def __init__(self, data: Path, journal: Journal, config: ConfigFile, vault: Vault) -> None:
        super().__init__(journal, data)
        self.config, self._vault = config, vault

    @property
    def lines(self) -> dict[str, Line]:
        return self.config.current.lines

    def specs(self, caller: Caller | None) -> list[wire.ToolSpec]:
        """Only a desk's job has a caller to answer."""
        every = super().specs(caller)
        return [s for s in every if not caller or caller.desk or s.name != "message_answer"]

    async def probe(self, probe: wire.Probe) -> str:
        from assistant.channels import twilio, whatsapp
        from assistant.channels.telegram.bot import Bot

        source = probe.source
        for name, other in self.lines.items() if isinstance(source, Line) else ():
            same = isinstance(source, type(other)) and source.number == other.number
            if same and name != probe.name:
                raise EquerryError(
                    "already_done", f"{other.number} is added as {name}. Use that name."
                )
        if isinstance(source, TwilioLine):
            return await twilio.probe(source, probe.secret)
        if isinstance(source, WhatsAppLine):
            return await whatsapp.probe(source, whatsapp.Keys.of(probe.secret))
        assert isinstance(source, TelegramBot)
        return f"@{await Bot(source, probe.secret).username()}"

    async def settle(self, name: str, call: Asking, part: Part) -> Receipt:
        if name == wire.CHECK:
            unknown = Receipt(status="unknown", text=f"It was interrupted. {_LOOK}")
            return tickets.checking(call.ticket, lambda: unknown)
        require(call.scope, self.name, "change", part.sources)
        tickets.hold(call.ticket)
        receipt = await self._send(part)
        if receipt.status != "unknown":
            tickets.note(receipt)
        return receipt

    async def _send(self, part: Part) -> Receipt:
        from assistant.channels import posting, twilio, whatsapp

        (name,), (to,), config = part.sources, part.recipients, self.config.current
        line, secret = self.lines[name], self._vault.secret(name) or ""
        text, template = part.payload["text"], part.payload.get("template")
        contact = Contact(self.journal, line, to)
        if contact.opted_out:
            return Receipt(status="stale", text=f"Not sent: {to} has opted out since.")
        if isinstance(line, WhatsAppLine) and not (template or contact.in_window):
            cause = f"{to} last wrote over 24 hours ago, and WhatsApp then takes only a template"
            return Receipt(status="stale", text=f"Not sent: {cause}. Write it anew.")
        tickets.use()
        try:
            if isinstance(line, TwilioLine):
                public = config.webhooks
                callback = public.address(name, "twilio", "status") if public else None
                id = await twilio.send(line, secret, to, text, callback, config.retry_seconds)
            else:
                keys = whatsapp.Keys.of(secret)
                id = await whatsapp.send(line, keys, to, text, template, config.retry_seconds)
        except posting.Unanswered as error:
            return Receipt(status="unknown", text=f"{error.message} {_LOOK}")
        except EquerryError as error:
            if isinstance(error, twilio.OptedOut):
                contact.opt(out=True)
            return Receipt(status="failed", text=f"Not sent. {error.message}")
        provider = "Twilio" if isinstance(line, TwilioLine) else "WhatsApp"
        text = f"{provider} has accepted the message to {to}."
        return Receipt(status="done", text=text, output={"message": id})
