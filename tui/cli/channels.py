"""The commands that add a phone line or a Telegram bot, and open the page and the webhooks."""

import json
import re
import sys
from typing import Any

import click

from capabilities.errors import EquerryError
from capabilities.trace import Line
from launchd.ondemand import connect
from tui.cli import output
from tui.cli.sources import add, added, given_only, local_only_option

port_option = click.option("--port", type=click.IntRange(0, 65_535), help="If not a free one.")
api_option = click.option("--api", metavar="URL", help="Where its API is, if not the usual place.")
token_option = click.option("--token-stdin", is_flag=True, help="Read the token from stdin.")


def _number(_: click.Context, __: click.Parameter, text: str) -> str:
    number = re.sub(r"^00", "+", re.sub(r"\(0\)|[\s()./-]", "", text))
    if not re.fullmatch(r"\+[0-9]+", number):
        raise click.BadParameter("Write it with its country's code, like +44 7700 900123.")
    return number


number_option = click.option("--number", required=True, callback=_number, help="With its + code.")


@add.command()
@click.argument("name")
@number_option
@click.option("--account", required=True, metavar="SID", help="The account's id, from AC on.")
@token_option
@api_option
@local_only_option
@output.json_option
def twilio(name: str, token_stdin: bool, **given: Any) -> None:
    """Add a Twilio number, for SMS and calls. The token is the account's auth token."""
    token = output.secret("The auth token", token_stdin, "--token-stdin").strip()
    source = given_only({"kind": "twilio", **given})
    added(connect().post("sources", name=name, source=source, secret=token))


@add.command()
@click.argument("name")
@number_option
@click.option("--phone-id", required=True, help="The number's id in Meta's dashboard.")
@click.option(
    "--token-stdin", is_flag=True, help="Read the token, then the app's secret: two lines."
)
@click.option("--template", help="An approved one with one variable, for texts after 24 hours.")
@click.option("--language", help="That template's.  [default: en]")
@api_option
@local_only_option
@output.json_option
def whatsapp(name: str, token_stdin: bool, **given: Any) -> None:
    """Add a number on WhatsApp's Cloud API. It needs an access token, and the app's secret."""
    asked = ("The access token", "The app's secret, on a second line,")
    if sys.stdin.isatty():
        asked = ("The access token", "The app's secret")
    values = [output.secret(what, token_stdin, "--token-stdin").strip() for what in asked]
    source, secret = given_only({"kind": "whatsapp", **given}), json.dumps({"values": values})
    added(connect().post("sources", name=name, source=source, secret=secret))


@add.command("telegram")
@token_option
@api_option
@output.json_option
def add_telegram(token_stdin: bool, api: str | None) -> None:
    """Ask and approve from your phone, through a bot that you have made with @BotFather."""
    token, client = (
        output.secret("The bot's token", token_stdin, "--token-stdin").strip(),
        connect(),
    )
    source = given_only({"kind": "telegram", "api": api})
    found = client.post("sources", name="telegram", source=source, secret=token)
    if client.get("telegram")["paired"]:
        added(found)
        return
    invitation = client.post("telegram", "pair")
    output.answer(found | invitation, f"Added {found['found']}.", *_inviting(invitation))


def _inviting(invitation: dict[str, Any]) -> list[Line]:
    return [
        Line(f"Within {invitation['minutes']} minutes, open this on your phone:"),
        Line(f"  {invitation['link']}", "strong"),
        Line(f"Or send @{invitation['bot']} the code {invitation['code']}."),
        Line("Whoever sends it first can ask and approve as you.", "heed"),
    ]


@click.group()
def telegram() -> None:
    """Pair your Telegram bot with one account. `equerry add telegram` comes first."""


@telegram.command()
@output.json_option
def pair() -> None:
    """Give a new one-time code. The account that was paired is so no longer."""
    invitation = connect().post("telegram", "pair")
    output.answer(invitation, *_inviting(invitation))


@telegram.command()
@output.json_option
def unpair() -> None:
    """Shut the paired account out, as when a phone is lost."""
    output.answer(connect().post("telegram", "unpair"), "No account is paired now.")


@telegram.command("status")
@output.json_option
def telegram_status() -> None:
    """Say who is paired, and whether Telegram can be reached."""
    found = connect().get("telegram")
    said = [f"Paired with {found['account']}."] * found["paired"]
    output.answer(found, *said, *[Line(found["trouble"], "bad")] * bool(found["trouble"]))


@click.group()
def web() -> None:
    """The web page and the HTTP API, on this machine only."""


@web.command("start")
@port_option
@output.json_option
def start_web(port: int | None) -> None:
    """Serve them until `web stop`, also after a restart. Run again, it gives the same token."""
    found = connect().post("web", "start", port=port)
    output.answer(
        found,
        "Open this. Whoever has it can ask and approve as you:",
        Line(f"  {found['link']}", "strong"),
        f"Programs send that token as a bearer token. The API: {found['url']}/openapi.json",
    )


@web.command("stop")
@output.json_option
def stop_web() -> None:
    """Close the port, and end its token."""
    output.answer(connect().post("web", "stop"), "The page and the API are off.")


@click.group()
def webhooks() -> None:
    """The port on which Twilio and WhatsApp deliver messages and calls."""


@webhooks.command("start")
@click.option("--url", help="The public address at which your tunnel or proxy offers the port.")
@port_option
@output.json_option
def start_webhooks(url: str | None, port: int | None) -> None:
    """Listen on loopback, and print what to enter at each provider."""
    _webhooks(connect().post("webhooks", "start", url=url, port=port))


@webhooks.command("status")
@output.json_option
def webhooks_status() -> None:
    """Print what to enter at each provider."""
    found = connect().get("webhooks")
    if found["url"] and not found["listening"]:
        raise EquerryError("unavailable", "Its port is not open. Run `equerry webhooks start`.")
    _webhooks(found)


@webhooks.command("stop")
@output.json_option
def stop_webhooks() -> None:
    """Close the port."""
    _webhooks(connect().post("webhooks", "stop"))


_ENTRIES = {
    "sms": "A message comes in (POST)",
    "voice": "A call comes in (POST)",
    "callback": "Callback URL, for the field `messages`",
    "verify_token": "Verify token",
}


def _webhooks(found: dict[str, Any]) -> None:
    lines = [Line("No webhook is taken.")]
    if found["listening"]:
        lines = [Line(f"Lead {found['url']} to {found['listening']}.")]
    for line in found["lines"]:
        lines.append(Line(f"{line['line']} ({line['kind']}, {line['number']})", "strong"))
        lines += (Line(f"  {words}: {line[key]}") for key, words in _ENTRIES.items() if key in line)
    output.answer(found, *lines)


COMMANDS = (telegram, web, webhooks)
