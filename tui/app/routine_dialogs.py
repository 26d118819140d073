"""The dialogs that switch on, fill in, edit and make routines, and add a schedule."""

from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Any

from capabilities.errors import EquerryError
from capabilities.jobs import ENDED
from tui import routines, schedules
from tui.app import questions
from tui.app.form import Field, Form, Values
from tui.app.link import Link

if TYPE_CHECKING:
    from tui.app.app import EquerryApp

Record = dict[str, Any]


async def switch(app: "EquerryApp", routine: Record) -> None:
    name = routine["routine"]
    if routine["on"]:
        await app.link.post("routines", name, "off")
        app.tell(f"{name} is off.")
        return
    if not await made_ready(app, routine):
        return
    offer, approve = await app.link.get("routines", name, "on"), False
    if words := [each["words"] for each in offer["offers"]]:
        note = "They end when you switch it off or widen it. Anything else waits for your review."
        summary = f"To work while you are away, {name} needs these standing approvals"
        asked = questions.confirm("Allow these?", summary, words, "allow", note, no="ask each time")
        if not (answer := await app.push_screen_wait(asked)):
            return
        approve = answer.kind == "yes"
    found = await app.link.post("routines", name, "on", approve=approve, seal=offer["seal"])
    app.tell(" ".join(line.text for line in routines.switched_on(found)))


async def made_ready(app: "EquerryApp", routine: Record) -> bool:
    """Asks for any settings that it cannot do without."""
    return not routine["unset"] or await fill_in(app, routine["routine"])


async def fill_in(app: "EquerryApp", name: str) -> bool:
    found = await app.link.get("routines", name)
    fields = [_field(each) for each in found["settings"] if _is_flat(each["value"])]
    if not fields:
        return await edit(app, name)

    async def submit(values: Values) -> object:
        needed = (each for each in found["settings"] if each["required"])
        if empty := [
            each["name"] for each in needed if not str(values.get(each["name"], "-")).strip()
        ]:
            raise EquerryError("invalid_argument", f"Fill in {', '.join(empty)}.")
        return await app.link.post("routines", name, "settings", settings=form.touched)

    form = Form(f"Settings of {name}", fields, submit, explains=True)
    return bool(await app.push_screen_wait(form))


def _is_flat(value: object) -> bool:
    """Any other is edited in the file."""
    if isinstance(value, list):
        return all(isinstance(each, str) and "," not in each for each in value)
    return not isinstance(value, dict)


def _field(setting: Record) -> Field:
    value, name = setting["value"], setting["name"]
    shown = ", ".join(value) if isinstance(value, list) else str(value)
    label = name + " *" * setting["required"]
    return Field(name, label, value if isinstance(value, bool) else shown, setting["help"])


async def edit(app: "EquerryApp", name: str) -> bool:
    was = (await app.link.get("routines", name))["text"]

    async def submit(values: Values) -> object:
        return not form.touched or await app.link.post("routines", name, text=values["text"])

    form = Form(f"{name}.toml", [Field("text", "", was, lines=True)], submit)
    return bool(await app.push_screen_wait(form))


async def describe(app: "EquerryApp") -> None:
    async def draft(values: Values) -> object:
        if not values["words"].strip():
            raise EquerryError("invalid_argument", "Say what should happen, and when.")
        started = await app.link.post("drafts", description=values["words"])
        if (job := await finished(app.link, started["job"]))["status"] != "succeeded":
            raise EquerryError("unavailable", job["answer"] or "")
        return await app.link.get("jobs", job["job"], "routine")

    hint = "Such as: every Friday at 16, draft my weekly status mail"
    form = Form("A new routine", [Field("words", "", "", hint, lines=True)], draft, "draft it")
    if drafted := await app.push_screen_wait(form):
        await keep(app, drafted)


async def keep(app: "EquerryApp", drafted: Record) -> None:
    """The owner sees the file first, and it is saved switched off."""

    async def submit(values: Values) -> object:
        name = values["name"].strip()
        new = not (drafted["replaces"] and name == drafted["name"])
        await app.link.post("routines", name or "-", text=values["text"], new=new)
        return await app.link.post("routines", name, "off")

    notes = " ".join(drafted["notes"])
    fields = [Field("name", "Name", drafted["name"], notes), Field("text", "File", drafted["text"])]
    if saved := await app.push_screen_wait(
        Form("Save this routine?", fields, submit, explains=True)
    ):
        app.tell(f"{saved['routine']} is saved, switched off. The Routines page can try it.")


async def add_schedule(app: "EquerryApp") -> None:
    kinds = {"remind": "Remind me of it", "job": "Give it to the assistant as a job"}
    fields = [
        Field("when", "When", "", "in 20 minutes, tomorrow at 8, weekdays at 9"),
        Field("goal", "What"),
        Field("kind", "Then", choices=kinds),
    ]

    async def submit(values: Values) -> object:
        asked = {"when": values["when"], "goal": values["goal"]}
        return await app.link.post("schedules", **asked, remind=values["kind"] == "remind")

    if added := await app.push_screen_wait(Form("At a time", fields, submit, "add")):
        app.tell(" ".join(line.text for line in schedules.lines(added)[1:]))


async def finished(link: Link, id: str) -> Any:
    """The job at its end. One that comes to wait is stopped, as nobody would go on with it."""
    status = None
    try:
        async with aclosing(link.events(0, job=id)) as events:
            async for event in events:
                status = event["status"] if event["type"] == "job_status" else None
                if status in (*ENDED, "waiting_human"):
                    break
        job = await link.get("jobs", id)
    finally:
        if status not in ENDED:
            with suppress(EquerryError):
                await link.post("jobs", id, "cancel")
    if status not in ENDED:
        raise EquerryError(
            "unavailable", f"It was stopped, as it had to wait. {job['answer'] or ''}"
        )
    return job
