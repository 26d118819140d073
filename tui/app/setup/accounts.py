"""The forms that add a mail or calendar account, and sign in to one again."""

from collections.abc import Collection, Mapping, Sequence

from capabilities import presets
from capabilities.trace import Line
from tui import adding
from tui.app.setup.adder import LOCAL_ONLY, READ_ONLY, Adder, Values, mark
from tui.app.setup.asks import Ask
from tui.app.setup.folder import as_dropped
from tui.app.setup.signing import sign_in
from tui.source_words import View

_MAIL = {
    "auto": "Tell by the address",
    "gmail": "Gmail",
    "icloud": "iCloud",
    "fastmail": "Fastmail",
    "outlook": "Outlook.com",
    "microsoft365": "Microsoft 365",
    "proton": "Proton Bridge",
    "other": "Another, by its servers",
    "maildir": "A Maildir on this machine",
}
_CALENDARS = {
    "other": "A CalDAV server",
    "icloud": "iCloud",
    "fastmail": "Fastmail",
    "nextcloud": "Nextcloud",
    "gmail": "Google, by its secret link (read only)",
    "google": "Google, by signing in",
    "outlook": "Outlook, by its published link (read only)",
    "ics": "An .ics file, folder or feed (read only)",
}
_PUBLISHED = ("gmail", "outlook", "ics")
_NOT_YOURS = "This needs an app password, not your usual one."
_OWN_CLIENT = "signs in through the browser, with an OAuth client that you register"
_PASSWORDS = {
    "gmail": f"{_NOT_YOURS} Make one at myaccount.google.com/apppasswords.",
    "icloud": f"{_NOT_YOURS} Make one at account.apple.com, under Sign-In and Security.",
    "fastmail": f"{_NOT_YOURS} Make one in Fastmail's settings, under Privacy & Security.",
    "outlook": f"Microsoft {_OWN_CLIENT}: see docs/mail.md.",
    "microsoft365": f"Microsoft {_OWN_CLIENT}: see docs/mail.md.",
    "proton": "Proton Bridge must be running. Use the password and the certificate that it gives.",
}
_CALENDAR_ADVICE = {
    **{name: _PASSWORDS[name] for name in ("icloud", "fastmail")},
    "nextcloud": "If you sign in with two factors, make an app password under Settings, Security.",
    "gmail": "In Google Calendar's settings, copy the calendar's secret address in iCal format.",
    "google": f"Google {_OWN_CLIENT}: see docs/calendar.md.",
    "outlook": "In Outlook's settings, under Shared calendars, publish it and copy the ICS link.",
}

_PASSWORD = Ask("password", "Password", kind="secret", needed=True)
_CLIENT_SECRET = Ask("oauth_secret_stdin", "Client secret", "If your client has one", "secret")
_SIGNING_IN = (
    Ask("user", "User name", "As you sign in there"),
    _PASSWORD,
    Ask("oauth_client_id", "OAuth client", "Its id", needed=True),
    _CLIENT_SECRET,
    Ask("ca_file", "Certificate", "The file of one more authority to trust", "path"),
    Ask("name", "Name here"),
    LOCAL_ONLY,
    READ_ONLY,
)
_MORE = Ask("more", "", "More settings", "tick")
_OAUTH = ["oauth_client_id", "oauth_secret_stdin"]


class _Account(Adder):
    def settings(self, values: Values, *names: str) -> Values:
        given = {name: values.get(name) for name in ("address", "user", "oauth_client_id", *names)}
        if "ca_file" in values:
            given["ca_file"] = adding.resolved(as_dropped(values["ca_file"]))
        return adding.account(given) | mark(values)

    async def proof(self, source: Values, values: Values) -> Values:
        if not source.get("oauth"):
            return {"secret": values.get("password", "")}
        self.say(Line("Waiting for the browser…", "quiet"))
        secret = values.get("oauth_secret_stdin", "").strip() or None
        return {"sign_in": await sign_in(self.frame, source["oauth"], source["user"], secret)}

    async def store(
        self, values: Values, source: Values, proof: Values | None = None
    ) -> list[Line]:
        self.require_free(values["name"])
        proof = await self.proof(source, values) if proof is None else proof
        read_only = "read_only" in values
        lines = await self.add(
            "sources", values["name"], source=source, read_only=read_only, **proof
        )
        self.put(**{ask.name: "" for ask in self.ASKS if ask.kind in ("text", "path")})
        return lines


class MailAdder(_Account):
    TITLE = "Mail"
    INTRO = "Mail is copied to an index on this machine. Nothing is sent without your yes."
    ASKS = (
        Ask("address", "Address", "you@example.org", needed=True),
        Ask("preset", "Provider", kind="menu", choices=_MAIL),
        Ask("maildir", "Maildir", "Its folder", "path", needed=True),
        Ask("imap", "IMAP server", "imap.example.org", needed=True),
        Ask("smtp", "SMTP server", "smtp.example.org; without one it cannot send"),
        *_SIGNING_IN,
        Ask("browser", "", "Sign in through the browser, with my own OAuth client", "tick"),
        _MORE,
    )

    def _provider(self, values: Values) -> str:
        if values["preset"] != "auto" or "@" not in values["address"]:
            return str(values["preset"])
        return presets.provider_of(values["address"]) or "other"

    def shown(self, values: Values) -> Collection[str]:
        provider = self._provider(values)
        preset = presets.PRESETS.get(provider)
        either = bool(preset and preset.oauth and preset.takes_passwords)
        oauth = (preset and not preset.takes_passwords) or (either and values["browser"])
        names = ["address", "preset", "local_only", "more", *(_OAUTH if oauth else ["password"])]
        names += {"other": ["imap", "smtp"], "proton": ["ca_file"]}.get(provider, [])
        if provider == "maildir":
            names = [*names[:4], "maildir", "smtp", *["password"] * bool(values["smtp"])]
        more = ["user", "ca_file", "name", "read_only", *["browser"] * either]
        return {*names, *more * values["more"], *["browser"] * (either and values["browser"])}

    def needed(self, values: Values) -> Collection[str]:
        # A mail server on this machine often takes mail with no password.
        return {*super().needed(values)} - (
            {"password"} if values["preset"] == "maildir" else set()
        )

    def defaults(self, values: Values) -> Mapping[str, str]:
        domain = values["address"].rpartition("@")[2].partition(".")[0]
        user = {"user": values["address"]} if values["address"] else {}
        return {"name": self.free_name(domain.lower() or "mail"), **user}

    def advice(self, values: Values) -> str:
        if "browser" in self.shown(values) and values["browser"]:
            return f"Google {_OWN_CLIENT}: see docs/mail.md."
        return _PASSWORDS.get(self._provider(values), "")

    async def submit(self, values: Values) -> Sequence[Line]:
        given = self.settings(values, "maildir")
        given |= {
            name: server_url(name, values[name]) for name in ("imap", "smtp") if name in values
        }
        preset = values["preset"] if values["preset"] in presets.PRESETS else None
        return await self.store(values, adding.mail(given, preset))


def server_url(protocol: str, typed: str) -> str:
    """A bare host gets TLS: at once, or by STARTTLS on the ports that are meant for that."""
    upgrades = typed.rpartition(":")[2] in ("143", "587", "25")
    return typed if "://" in typed else f"{protocol}{'' if upgrades else 's'}://{typed}"


class CalendarAdder(_Account):
    TITLE = "Calendar"
    INTRO = "Calendars are copied to this machine, so they can be read offline too."
    ASKS = (
        Ask("preset", "Provider", kind="menu", choices=_CALENDARS),
        Ask("address", "Address", "Your mail address there", needed=True),
        Ask("url", "Server", "Its host or URL, or that of one calendar", needed=True),
        Ask("ics", "Link or path", kind="path", needed=True),
        *_SIGNING_IN,
        _MORE,
    )

    async def prepare(self) -> None:
        """Whoever has the mail often has the calendar."""
        if any(self.values[name] for name in ("address", "url", "ics")):
            return
        for view in (each for each in self.known if each["kind"] == "mail"):
            address = view["settings"]["address"]
            if (provider := presets.provider_of(address)) in _CALENDARS:
                self.put(preset=provider, address=address)

    def shown(self, values: Values) -> Collection[str]:
        provider = values["preset"]
        if provider in _PUBLISHED:
            own, more = ["ics"], ["ca_file"]
        elif provider in ("other", "nextcloud"):
            own, more = ["url", "user", "password"], ["ca_file", "read_only"]
        else:
            own, more = (
                ["address", *(_OAUTH if provider == "google" else ["password"])],
                ["read_only"],
            )
        return ["preset", *own, "local_only", "more", *[*more, "name"] * values["more"]]

    def needed(self, values: Values) -> Collection[str]:
        return [*super().needed(values), "user"]

    def defaults(self, values: Values) -> Mapping[str, str]:
        return {"name": self.free_name("calendar")}

    def advice(self, values: Values) -> str:
        return _CALENDAR_ADVICE.get(values["preset"], "")

    async def submit(self, values: Values) -> Sequence[Line]:
        given, provider = self.settings(values, "url"), values["preset"]
        if provider in _PUBLISHED:
            return await self.store(
                values, *adding.published(given | {"ics": as_dropped(values["ics"])})
            )
        return await self.store(
            values, adding.calendar(given, None if provider == "other" else provider)
        )


class Login(_Account):
    TITLE = "Sign in again"
    INTRO = (
        "The account's index and grants stay. The old password stays too, until a new one works."
    )
    VERB = "Sign in"
    ASKS = (_PASSWORD, _CLIENT_SECRET)

    def __init__(self, view: View) -> None:
        super().__init__()
        self._name, self._source = view["name"], view["settings"]

    def shown(self, values: Values) -> Collection[str]:
        return ["oauth_secret_stdin" if "oauth" in self._source else "password"]

    def advice(self, values: Values) -> str:
        provider = presets.provider_of(self._source.get("address") or self._source["user"])
        help = _PASSWORDS.get(provider or "", "") * ("oauth" not in self._source)
        return f"{self._name}, as {self._source['user']}. {help}"

    async def submit(self, values: Values) -> Sequence[Line]:
        await self.frame.link.post(
            "login", name=self._name, **await self.proof(self._source, values)
        )
        return [Line(f"✓ Signed in to {self._name}.", "good")]
