"""Tries everything that the owner has set up, and says what to do about whatever fails."""

import asyncio

from assistant.daemon import Daemon
from assistant.sources import Finding, finding
from capabilities import memory
from capabilities.errors import EquerryError
from capabilities.sources import Source
from capabilities.text import count


async def examine(daemon: Daemon) -> list[Finding]:
    config, vault, sources = daemon.config.current, daemon.vault, daemon.sources
    limits = sources.grants.limits

    async def source(server: str, name: str, given: Source) -> str:
        if not any(grant.source == name for grant in limits):
            raise EquerryError(
                "denied", f"It has no grant. Run `equerry add {given.kind} …` again."
            )
        await daemon.tokens.require_fresh(name)
        return await sources.probe(server, name, given, vault.secret(name) or "")

    attempts = [
        finding(
            name,
            source(given.servers[0], name, given) if given.servers else daemon.plugged.probe(name),
        )
        for name, given in config.sources.items()
    ]
    folders = [name for name, given in config.sources.items() if given.kind == "folder"]
    shelled = [g.source for g in limits if g.server == "shell" and g.source in folders]
    attempts += [finding("shell", source("shell", n, config.sources[n])) for n in shelled[:1]]
    attempts += [
        finding(name, sources.probe_model(model, vault.secret(name)))
        for name, model in config.models.items()
    ]
    findings = [
        Finding(name="config", ok=True, text=f"{daemon.home.config}; time zone {config.zone}"),
        Finding(name="vault", ok=True, text=f"unlocked by the {vault.unlock}"),
        Finding(name="log", ok=True, text=str(daemon.home.log)),
        *await asyncio.gather(*attempts),
    ]
    try:
        _ = daemon.memory.store.memories
    except EquerryError as error:
        findings.append(Finding(name="memories", ok=False, text=error.message))
    if not memory.own_sources(config.sources):
        findings.append(Finding(name="memories", ok=True, text=memory.DISPLACED))
    if not config.sources:
        findings.append(Finding(name="sources", ok=True, text="none yet; see `equerry add --help`"))
    if not config.models:
        text = "none yet, so only `equerry call` works; see `equerry add model --help`"
        findings.append(Finding(name="models", ok=True, text=text))
    if config.mcp_port and not daemon.doors.port:
        text = f"Port {config.mcp_port} is not open. Run `equerry clients http on`."
        findings.append(Finding(name="clients", ok=False, text=text))
    troubles = [*daemon.channels.troubles.items()]
    troubles += ((n, text) for n in daemon.desks.shelf.names for text in daemon.desks.troubles(n))
    findings += (Finding(name=name, ok=False, text=text) for name, text in troubles)
    if unknown := daemon.journal.changes.with_status("unknown"):
        text = f"{count(len(unknown), 'unknown outcome')}. Run `equerry settle {unknown[0].id}`."
        findings.append(Finding(name="changes", ok=False, text=text))
    return findings
