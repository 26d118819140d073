"""The paired chat, and the one test of what may be said in it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from assistant import privacy
from assistant.channels.telegram.bot import Bot, Buttons
from assistant.channels.telegram.pairing import Pairing
from assistant.journal import Journal
from assistant.journal.changes import Entry
from assistant.journal.jobs import Job
from capabilities.sources import MailAccount

if TYPE_CHECKING:
    from assistant.daemon import Daemon

VIA = "telegram"


@dataclass(frozen=True)
class Chat:
    daemon: "Daemon"
    bot: Bot
    pairing: Pairing
    user: int

    @property
    def journal(self) -> Journal:
        return self.daemon.journal

    async def say(
        self, text: str, buttons: Buttons = (), *, about: str | None = None, **more: bool
    ) -> int:
        """A reply to it goes to the job that it is `about`. Gives the last message's id."""
        ids = await self.bot.say(self.user, text, buttons, **more)
        for id in ids if about else ():
            self.mark("message", id, outcome=about or "")
        return ids[-1]

    def handled(self, *key: object) -> str | None:
        return self.journal.channels.handled(VIA, self.bot.id, self.user, *key)

    def mark(self, *key: object, outcome: str = "done") -> None:
        self.journal.channels.mark(VIA, self.bot.id, self.user, *key, outcome=outcome)

    @property
    def has_secrets(self) -> bool:
        return bool(privacy.local_only(self.daemon.config.current))

    @property
    def has_secret_mail(self) -> bool:
        """Where a recipient came from is looked up in every account, whoever asks."""
        sources, local = self.daemon.config.current.sources, self.daemon.scopes.is_local_only
        return any(isinstance(each, MailAccount) and local(name) for name, each in sources.items())

    def may_see_job(self, job: Job) -> bool:
        return not privacy.has_read_local_only(
            self.journal, self.daemon.config.current, job.conversation
        )

    def may_see(self, entry: Entry) -> bool:
        parts = entry.change.parts
        named = [name for part in parts for name in (*part.sources, part.target)]
        named += [thing.key for part in parts for thing in part.facts.carries]
        if any(map(self.daemon.scopes.is_local_only, named)):
            return False
        if entry.change.concerns and self.has_secret_mail:
            return False
        if entry.job:
            return self.may_see_job(self.journal.jobs.get(entry.job))
        # Nothing records what the preview of the owner's own call drew on.
        return entry.caller.remote or not self.has_secrets
