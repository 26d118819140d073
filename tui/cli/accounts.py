"""The commands that add a mail or calendar account, and renew its password or sign-in."""

from collections.abc import Callable
from typing import Any

import click

from capabilities import calendar_presets, presets
from capabilities.errors import EquerryError
from launchd.ondemand import connect
from tui import adding
from tui.cli import output
from tui.cli.sources import add, added, ca_file_option, local_only_option

_password = click.option("--password-stdin", is_flag=True, help="Read the password from stdin.")
_client_secret = click.option(
    "--oauth-secret-stdin", is_flag=True, help="Read the OAuth client's secret from stdin."
)
_read_only = click.option(
    "--read-only", is_flag=True, help="Let the assistant propose no change to it."
)
_SIGNING_IN = (
    click.option("--user", help="The name to sign in with, if not the address."),
    _password,
    click.option("--oauth-client-id", help="Sign in through the browser, with your own client."),
    _client_secret,
    click.option("--oauth-auth-url", metavar="URL", help="For a provider with no preset."),
    click.option("--oauth-token-url", metavar="URL", help="For a provider with no preset."),
    click.option("--oauth-scope", help="For a provider with no preset."),
    ca_file_option,
)


def _signing_in(command: Callable[..., None]) -> Callable[..., None]:
    for option in reversed(_SIGNING_IN):
        command = option(command)
    return command


@add.command()
@click.argument("name")
@click.option("--address", required=True, help="Your address on this account.")
@click.option("--imap", metavar="URL", help="imaps://HOST, or imap:// for STARTTLS.")
@click.option("--maildir", metavar="PATH", help="A mailbox on this machine, in place of --imap.")
@click.option("--smtp", metavar="URL", help="smtps://HOST, or smtp:// for STARTTLS.")
@click.option(
    "--preset",
    type=click.Choice(list(presets.PRESETS)),
    help="The provider, if the address does not show it.",
)
@_signing_in
@click.option("--full-name", help="Your name, for the From line.")
@click.option("--signature", metavar="TEXT", help="Goes under each mail that you send.")
@click.option("--alias", "aliases", multiple=True, help="Another address of yours, or *@DOMAIN.")
@click.option(
    "--sent-copy/--no-sent-copy", default=None, help="Off if the provider files sent mail itself."
)
@_read_only
@local_only_option
@output.json_option
def mail(
    name: str,
    preset: str | None,
    password_stdin: bool,
    oauth_secret_stdin: bool,
    read_only: bool,
    **options: Any,
) -> None:
    """Add a mail account. For Gmail, iCloud, Fastmail, Outlook and Proton Bridge, the address is
    enough to find the servers. With no SMTP server it cannot send."""
    given = adding.account({**options, "aliases": options["aliases"] or None})
    source = adding.mail(given, preset)
    client = connect()
    # A local mail server often takes mail with no password.
    optional = "maildir" in source and not (
        given.keys() & {"oauth", "user"} or password_stdin or preset
    )
    proof = {} if optional else _credentials(source, password_stdin, oauth_secret_stdin)
    added(client.post("sources", name=name, source=source, read_only=read_only, **proof))


@add.command()
@click.argument("name")
@click.option("--url", help="The CalDAV server: its host, its URL, or that of one calendar.")
@click.option("--address", help="Your mail address there. It may be enough to find the server.")
@click.option("--ics", metavar="PATH_OR_URL", help="A file, folder or feed, to read only.")
@click.option(
    "--preset",
    type=click.Choice(calendar_presets.NAMES),
    help="The provider, if the address does not show it.",
)
@_signing_in
@_read_only
@local_only_option
@output.json_option
def calendar(
    name: str,
    preset: str | None,
    password_stdin: bool,
    oauth_secret_stdin: bool,
    read_only: bool,
    **options: Any,
) -> None:
    """Add a CalDAV account, or a calendar in .ics form. For iCloud, Fastmail and Google, the
    address is enough to find the server."""
    given = adding.account(options)
    if "ics" not in given:
        source = adding.calendar(given, preset)
        proof = _credentials(source, password_stdin, oauth_secret_stdin)
    elif preset or password_stdin or given.keys() & {"url", "user", "oauth"}:
        raise EquerryError(
            "invalid_argument",
            "--ics takes no server or sign-in. If a feed needs a password, write it as "
            "https://USER:PASSWORD@HOST/PATH.",
        )
    else:
        source, proof = adding.published(given)
    added(connect().post("sources", name=name, source=source, read_only=read_only, **proof))


@click.command()
@click.argument("name")
@_password
@_client_secret
@output.json_option
def login(name: str, password_stdin: bool, oauth_secret_stdin: bool) -> None:
    """Renew an account's password or sign-in. Its index and grants stay."""
    client = connect()
    source = client.get("account", name=name)
    if source.get("ics"):
        raise EquerryError(
            "invalid_argument",
            f"{name} has no sign-in. To renew it, run `equerry add calendar {name} --ics …`.",
        )
    renewed = client.post(
        "login", name=name, **_credentials(source, password_stdin, oauth_secret_stdin)
    )
    output.answer(renewed, f"Signed in to {name}.")


def _credentials(
    source: dict[str, Any], password_stdin: bool, oauth_secret_stdin: bool = False
) -> dict[str, Any]:
    if not source.get("oauth"):
        return {"secret": output.secret("The password", password_stdin, "--password-stdin")}
    from tui.cli import browser

    if password_stdin:
        raise EquerryError(
            "invalid_argument", "This account signs in with OAuth. Leave out --password-stdin."
        )
    client_secret = None
    if oauth_secret_stdin:
        client_secret = output.secret("The client's secret", True, "--oauth-secret-stdin").strip()
    return {"sign_in": browser.sign_in(source["oauth"], source["user"], client_secret)}


COMMANDS = (login,)
