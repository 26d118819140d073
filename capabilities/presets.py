"""What is known about the big providers, so that an address is enough to add an account."""

from dataclasses import dataclass, replace
from fnmatch import fnmatch
from typing import Any

from capabilities.errors import EquerryError


@dataclass(frozen=True)
class Preset:
    domains: str
    imap: str
    smtp: str
    # What to do about a refused password or certificate.
    advice: str
    files_sent: bool = False
    takes_passwords: bool = True
    oauth: dict[str, str] | None = None


_MICROSOFT = "https://login.microsoftonline.com/common/oauth2/v2.0"
_OUTLOOK = Preset(
    "outlook.com outlook.?? outlook.co.?? outlook.com.?? hotmail.com hotmail.?? hotmail.co.?? "
    "live.com live.co.uk live.de live.fr live.nl live.it live.ca msn.com",
    "imaps://outlook.office365.com",
    "smtp://smtp-mail.outlook.com:587",
    "Microsoft takes no passwords: sign in with --oauth-client-id.",
    files_sent=True,
    takes_passwords=False,
    oauth={
        "auth_url": f"{_MICROSOFT}/authorize",
        "token_url": f"{_MICROSOFT}/token",
        "scope": "https://outlook.office.com/IMAP.AccessAsUser.All "
        "https://outlook.office.com/SMTP.Send offline_access",
    },
)

PRESETS = {
    "gmail": Preset(
        "gmail.com googlemail.com",
        "imaps://imap.gmail.com",
        "smtps://smtp.gmail.com",
        "Gmail needs an app password, or --oauth-client-id.",
        files_sent=True,
        oauth={
            # Without these two, Google gives no refresh token on a second sign-in.
            "auth_url": "https://accounts.google.com/o/oauth2/v2/auth"
            "?access_type=offline&prompt=consent",
            "token_url": "https://oauth2.googleapis.com/token",
            "scope": "https://mail.google.com/",
        },
    ),
    "icloud": Preset(
        "icloud.com me.com mac.com",
        "imaps://imap.mail.me.com",
        "smtp://smtp.mail.me.com:587",
        "iCloud needs an app-specific password, and the iCloud address as --user.",
    ),
    "fastmail": Preset(
        "fastmail.com fastmail.fm fastmail.net fastmail.org",
        "imaps://imap.fastmail.com",
        "smtps://smtp.fastmail.com",
        "Fastmail needs an app password with access to mail.",
    ),
    "outlook": _OUTLOOK,
    "microsoft365": replace(
        _OUTLOOK, domains="*.onmicrosoft.com", smtp="smtp://smtp.office365.com:587"
    ),
    "proton": Preset(
        "proton.me protonmail.com protonmail.ch pm.me",
        "imap://127.0.0.1:1143",
        "smtp://127.0.0.1:1025",
        "Proton Bridge must be running. Use the password it shows, and pass the certificate it "
        "exports with --ca-file.",
        files_sent=True,
    ),
}


def serving(url: str | None) -> Preset | None:
    """The provider whose server this is."""
    plain = (url or "").lower().rstrip("/").removesuffix(":993").removesuffix(":465")
    both = (plain, f"{plain}:587")
    return next((p for p in PRESETS.values() if p.imap in both or p.smtp in both), None)


def completed(given: dict[str, Any], named: str | None = None) -> dict[str, Any]:
    """A mail account's settings, with what its provider's preset adds. What was given stays.

    Once a server or a Maildir is given, the address alone brings in no other server.
    """
    preset = PRESETS[named] if named else None
    if not preset and not given.keys() & {"imap", "maildir"}:
        preset = _for_address(given["address"])
    settings = {"user": given["address"], **given}
    if preset:
        servers = {"smtp": preset.smtp} | ({} if "maildir" in given else {"imap": preset.imap})
        settings = servers | settings
    if (sending := serving(settings.get("smtp"))) and sending.files_sent and "imap" in settings:
        settings.setdefault("sent_copy", False)
    provider = preset or serving(settings.get("imap") or settings.get("smtp"))
    if "oauth" in given:
        settings["oauth"] = whole_oauth(provider.oauth if provider else None, given["oauth"])
    elif provider and not provider.takes_passwords:
        raise EquerryError("invalid_argument", f"{provider.advice} See docs/mail.md.")
    return settings


def whole_oauth(known: dict[str, str] | None, given: dict[str, str]) -> dict[str, str]:
    oauth = {**(known or {}), **given}
    if missing := {"client_id", "auth_url", "token_url", "scope"} - oauth.keys():
        flags = ", ".join(f"--oauth-{name.replace('_', '-')}" for name in sorted(missing))
        raise EquerryError("invalid_argument", f"Signing in with OAuth needs {flags} too.")
    return oauth


def provider_of(address: str) -> str | None:
    """The name of the preset for an address or a domain."""
    domain = address.rpartition("@")[2].lower()
    named = ((name, each) for name, p in PRESETS.items() for each in p.domains.split())
    return next((name for name, pattern in named if fnmatch(domain, pattern)), None)


def _for_address(address: str) -> Preset:
    if name := provider_of(address):
        return PRESETS[name]
    domain = address.rpartition("@")[2].lower()
    raise EquerryError(
        "invalid_argument",
        f"No preset knows {domain[:80]!r}. Pass --imap URL or --maildir PATH; or, for your own "
        f"domain at one of these, --preset {'|'.join(PRESETS)}.",
    )
