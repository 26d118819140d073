"""Routes that open and close the web page and the webhooks, and pair a phone."""

from typing import TYPE_CHECKING, Any

from pydantic import Field
from starlette.requests import Request

from assistant.api.routes.table import body, route
from assistant.channels.keeping import WEB_TOKEN
from assistant.daemon import Daemon
from capabilities.errors import EquerryError
from capabilities.records import Record

if TYPE_CHECKING:
    from assistant.channels.telegram import Telegram


class Listening(Record):
    # 0 for any that is free.
    port: int | None = Field(None, ge=0, le=65_535)


class Exposing(Listening):
    url: str | None = Field(None, max_length=2000)


@route("POST", "/web/start")
async def start_web(daemon: Daemon, request: Request) -> Any:
    site = await daemon.channels.serve_site((await body(request, Listening)).port)
    token = daemon.vault.secret(WEB_TOKEN)
    # A browser sends no fragment to any server.
    return {"url": site.url, "token": token, "link": f"{site.url}/#token={token}"}


@route("POST", "/web/stop", anyone=True)
async def stop_web(daemon: Daemon, request: Request) -> Any:
    await daemon.channels.stop_site()
    return {"url": None, "token": None}


@route("GET", "/webhooks")
async def webhooks(daemon: Daemon, request: Request) -> Any:
    from assistant.channels.webhooks import verify_token

    config, port, lines = daemon.config.current, daemon.channels.webhooks, []
    for name, line in config.lines.items() if (public := config.webhooks) else ():
        assert public
        if line.kind == "twilio":
            told = {what: public.address(name, line.kind, what) for what in ("sms", "voice")}
        else:
            told = {"callback": public.address(name, line.kind)}
            told["verify_token"] = verify_token(daemon.vault, name)
        lines.append({"line": name, "kind": line.kind, "number": line.number, **told})
    return {"listening": port and port.url, "url": public and public.url, "lines": lines}


@route("POST", "/webhooks/start")
async def start_webhooks(daemon: Daemon, request: Request) -> Any:
    asked = await body(request, Exposing)
    await daemon.channels.take_webhooks(asked.url, asked.port)
    return await webhooks(daemon, request)


@route("POST", "/webhooks/stop", anyone=True)
async def stop_webhooks(daemon: Daemon, request: Request) -> Any:
    await daemon.channels.stop_webhooks()
    return await webhooks(daemon, request)


def _telegram(daemon: Daemon) -> "Telegram":
    daemon.channels.refresh()
    if not daemon.channels.telegram:
        raise EquerryError("not_found", "Telegram is off. Run `equerry add telegram`.")
    return daemon.channels.telegram


@route("GET", "/telegram")
async def telegram(daemon: Daemon, request: Request) -> Any:
    running = _telegram(daemon)
    account = running.pairing.state.get("name")
    return {"paired": bool(running.pairing.user), "account": account, "trouble": running.trouble}


@route("POST", "/telegram/pair")
async def pair(daemon: Daemon, request: Request) -> Any:
    from assistant.channels.telegram.pairing import CODE_MINUTES

    running = _telegram(daemon)
    bot, code = await running.bot.username(), running.pairing.invite()
    link = f"https://t.me/{bot}?start={code}"
    return {"bot": bot, "code": code, "link": link, "minutes": CODE_MINUTES}


@route("POST", "/telegram/unpair", anyone=True)
async def unpair(daemon: Daemon, request: Request) -> Any:
    from assistant.channels.telegram import pairing

    pairing.end(daemon.journal)
    return {"paired": False}
