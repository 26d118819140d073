"""Who may do what: the assistant, other programs, and the yeses given in advance."""

import asyncio
import os
from collections.abc import Iterable, Mapping, Sequence
from typing import ClassVar

from textual.binding import Binding, BindingType

from capabilities.grants import ASSISTANT
from capabilities.servers import OWN_SERVERS
from tui.app.form import Field, Form, Values
from tui.app.lines import cell, text
from tui.app.pages.listing import Entry, ListingPage, Record, entry, heading, remark, when
from tui.app.previews.cards import labelled
from tui.app.sheet import NOTHING, Row

_ASKS = "Each change still asks you, unless a standing approval covers it."


class GrantsPage(ListingPage):
    TITLE = "Grants"
    FOLLOWS = (
        *("grant_given", "grant_revoked", "standing_added", "standing_revoked"),
        *("client_seen", "client_set", "change_status"),
    )
    BINDINGS: ClassVar[list[BindingType]] = [
        Binding("g", "give", "Give", id="grants.give", tooltip="Let a program use a source"),
        Binding("x,delete", "revoke", "Revoke", id="grants.revoke", tooltip="Take this away"),
    ]

    async def entries(self) -> Iterable[Entry]:
        routes = ("grants", "clients", "standing")
        grants, clients, rules = await asyncio.gather(*map(self.link.get, routes))

        def held(name: str, indent: str) -> list[Entry]:
            return [_grant(each, indent) for each in grants if each["client"] == name]

        others = [e for each in clients for e in (_client(each), *held(each["client"], "  "))]
        return [
            heading("Standing approvals", first=True),
            *(list(map(_rule, rules)) or [remark("None. In a review, press a to give one.")]),
            heading("Other programs"),
            *(others or [remark("None. Press g to let one in, or run `equerry connect`.")]),
            heading("The assistant may"),
            *(held(ASSISTANT, "") or [remark("Nothing yet. Press 8 to add a source.")]),
        ]

    async def details(self, record: Record) -> Sequence[Row]:
        fields: dict[str, object]
        if "standing" in record:
            said = record["words"]
            fields = {"Used": f"{record['used']:,} of {record['per_day']:,} in the last 24 hours"}
            fields |= {"Ends": when(record["until"]), "Id": record["standing"]}
        elif "may" in record:
            said = f"A program that calls itself {record['client']}."
            fields = {"Asks for": ", ".join(record["wants"]), "Token": "yes" * record["token"]}
            fields["Approvals"] = "it may ask you itself" if record["approves"] else "only here"
        else:
            said = f"{_who(record)} may {record['text']}."
            fields = {"Ends": when(record["until"]) if record["until"] else "when you revoke it"}
            fields["Changes"] = _ASKS * (record["access"] == "change")
        return [Row(cell(said)), Row(), *labelled({k: cell(v) for k, v in fields.items()})]

    def possible(self, record: Record) -> Mapping[str, object]:
        return {"revoke": record}

    def action_give(self) -> None:
        self.act(self._give(self.chosen))

    async def _give(self, near: Record) -> None:
        added = [each["name"] for each in await self.link.get("servers")]
        servers = {name: name for name in (*OWN_SERVERS, *added, "all")}
        who = near["client"] if "may" in near else ""
        wanted = next((name for name in near.get("wants", ()) if name in servers), "")
        fields = [
            Field("client", "To", who, "A program's name, or assistant"),
            Field("server", "Server", wanted, choices=servers),
            Field("scope", "Only", "", "A folder, ACCOUNT/FOLDER or ACCOUNT/CALENDAR; else all"),
            Field("lasts", "For", "", "Such as 12h or 7d; else until you revoke it"),
            Field("write", "Changes", False, "Let it propose changes too"),
        ]

        async def submit(values: Values) -> object:
            scope, lasts = os.path.expanduser(values["scope"].strip()), values["lasts"].strip()
            given = {"client": values["client"].strip(), "server": values["server"]}
            terms = {"scopes": [scope] * bool(scope), "lasts": lasts or None}
            return await self.link.post("grants", **given, **terms, write=values["write"])

        if given := await self.app.push_screen_wait(Form("Give a grant", fields, submit, "give")):
            self.frame.tell(" ".join(given["notes"]))

    def action_revoke(self) -> None:
        self.act(self._revoke(self.chosen))

    async def _revoke(self, record: Record) -> None:
        who = record["client"]
        if "standing" in record:
            if await self.agreed(
                "Revoke this?", "A standing approval", [record["words"]], "revoke"
            ):
                await self.link.post("standing", record["standing"], "revoke")
        elif "may" in record:
            lost = [*(f"It may no longer {each}." for each in record["may"])]
            lost.append("Any token, standing approval and waiting change of it goes too.")
            if await self.agreed("Remove this program?", who, lost, "remove"):
                await self.link.post("clients", who, "remove")
        else:
            said = f"{_who(record)} may no longer {record['text']}."
            if await self.agreed("Revoke this?", "A grant", [said], "revoke"):
                named = {"server": record["server"], "scopes": [record["scope"]]}
                taken = await self.link.post("revoke", client=who, **named)
                self.frame.tell(" ".join(taken["notes"]))


def _who(grant: Record) -> str:
    return "The assistant" if grant["client"] == ASSISTANT else str(grant["client"])


def _grant(grant: Record, indent: str) -> Entry:
    key = " ".join(grant[each] for each in ("client", "server", "scope", "access"))
    server = text(f"{indent}{grant['server']:<8} ", "quiet")
    return entry(key, grant, server, cell(grant["text"]))


def _client(client: Record) -> Entry:
    name = cell(client["client"], "strong")
    asks = text("  ▲ asks for access: press g", "heed") if client["wants"] else NOTHING
    return entry(f"client {client['client']}", client, NOTHING, name + asks)


def _rule(rule: Record) -> Entry:
    used = f"{rule['used']:,}/{rule['per_day']:,} used"
    return entry(rule["standing"], rule, NOTHING, cell(rule["words"]), used)
