"""The command that turns the web tools on, and grants hosts."""

from typing import Any

import click

from capabilities import web as names
from capabilities.text import one_line
from capabilities.trace import Line
from launchd.ondemand import connect
from tui.cli import output
from tui.cli.sources import add, ca_file_option, given_only, local_only_option


@add.command()
@click.option("--host", "hosts", multiple=True, help="Read it without asking; also *.DOMAIN.")
@click.option(
    "--private/--no-private", default=None, help="Let its name lead to a private address."
)
@click.option("--key-stdin", is_flag=True, help="Read a key from stdin: the host's, or Brave's.")
@click.option("--key-header", metavar="NAME", help="Where the key goes, if not in Authorization.")
@click.option("--key-parameter", metavar="NAME", help="Or put it in the query, under this name.")
@click.option("--search", type=click.Choice(["duckduckgo", "searxng", "brave"]))
@click.option("--search-url", metavar="URL", help="Where that is; SearXNG needs it.")
@click.option("--wikipedia-url", metavar="URL", help="Another MediaWiki; may hold {language}.")
@click.option("--weather-url", metavar="URL", help="Your own Open-Meteo.")
@click.option("--places-url", metavar="URL", help="Your own Open-Meteo geocoding.")
@ca_file_option
@local_only_option
@output.json_option
def web(
    hosts: tuple[str, ...],
    key_stdin: bool,
    key_header: str | None,
    key_parameter: str | None,
    private: bool | None,
    ca_file: str | None,
    local_only: bool | None,
    **services: str | None,
) -> None:
    """Turn the web tools on. Run again, it grants more hosts and keeps the rest.

    With --host, the options --local-only and --ca-file are for those hosts.
    """
    sites = list(
        dict.fromkeys(names.Site.parse(host) for each in hosts for host in each.split(","))
    )
    for_brave = services["search"] == "brave" and not (key_header or key_parameter)
    if key_stdin and not for_brave and len(sites) != 1:
        raise click.UsageError("A key belongs to one --host, or to --search brave.")
    if (key_header and key_parameter) or ((key_header or key_parameter or private) and not sites):
        raise click.UsageError("Give --host, and at most one of --key-header and --key-parameter.")
    key = output.secret("The key", True, "--key-stdin").strip() if key_stdin else ""
    shared, settings = (
        given_only({"local_only": local_only, "ca_file": ca_file}),
        given_only(services),
    )
    settings |= {} if sites else shared
    if "search" in settings:
        settings.setdefault("search_url", "")
    host: dict[str, Any] = given_only({"kind": "host", "private": private}) | shared
    if key_header or key_parameter or (key and not for_brave):
        host["key_parameter"] = key_parameter or ""
        host["key_header"] = key_header or "Authorization" * (not key_parameter)
    client, done = connect(), []
    # Adding it again would give the assistant back a grant that the owner has narrowed.
    if (
        settings
        or not sites
        or not any(s["kind"] == "web" for s in client.get("status")["sources"])
    ):
        source = {"kind": "web", **settings}
        done.append(
            client.post("sources", name=names.SERVER, source=source, secret=key * for_brave)
        )
    for site in sites:
        name, secret = f"{names.PREFIX}{site}", key * (not for_brave)
        done.append(client.post("sources", name=name, source=host, secret=secret))
    notes = [note for each in done for note in each["notes"]]
    output.answer(
        done[0] | {"hosts": list(map(str, sites)), "notes": notes},
        *(_words(each) for each in done),
        *(Line(one_line(note), "heed") for note in notes),
    )


def _words(source: dict[str, Any]) -> str:
    local = " It is local-only." * source["local_only"]
    return one_line(
        f"Added {source['name'].removeprefix(names.PREFIX)} ({source['found']}).{local}"
    )
