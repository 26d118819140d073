"""The tools with which a model gets what its prompt left out: tools, pages and skills."""

from typing import Annotated

from assistant.jobs import transcript
from assistant.jobs.tools.table import Bench, Told, job_tool, specs, within
from assistant.prompts import front_matter, paging, shortlist, skills
from assistant.prompts.personas import Personas
from capabilities.errors import EquerryError
from capabilities.text import one_line, some
from mcp_servers.kit.tools import about


@job_tool("Find more tools")
async def job_tools(
    bench: Bench, query: Annotated[str, about("What it should do, or its name", max_length=500)]
) -> Told:
    """Get more tools, or a tool's other parameters, when none here fits."""
    thread = bench.thread
    persona = Personas(bench.config).get(thread.job.persona) if thread.job.persona else None
    tools = [
        tool
        for tool in (*await bench.gate.tools(thread.caller), *specs(thread))
        if within(thread, tool.name) and (not persona or persona.allows(tool.name))
        if tool.name != shortlist.FINDER
    ]
    if not (found := shortlist.found(tools, query)):
        words = "No tool fits those words. Give one of these names, or say that you cannot do it."
        return Told(words, {"added": [], "note": words, "names": [tool.name for tool in tools]})
    # An everyday tool's place in the prompt is fixed, so its parameters are told here.
    told = [
        f"{tool.name}({', '.join(tool.parameters['properties'])}): "
        + one_line(tool.description, 200)
        for tool in found
    ]
    names = [tool.name for tool in found]
    return Told(f"You can now call {some(names)}.", {"added": names, "tools": told})


@job_tool("Read on")
async def job_page(
    bench: Bench,
    result: Annotated[str, about("As its note names it", max_length=100)],
    offset: Annotated[int, about("As its note gives it", ge=0)],
) -> Told:
    """Get the next page of a result that was cut to fit."""
    journal, thread, zone = bench.journal, bench.thread, bench.config.current.zone
    jobs = [] if thread.id else transcript.remembered(journal, thread.job)
    past = transcript.earlier(journal, jobs, zone, thread)
    whole = paging.Pages([*past, transcript.latest(journal, thread, zone)[0]]).whole(result)
    if not whole:
        raise EquerryError(
            "not_found", f"There is no result {result!r}. Copy its name from the field `more`."
        )
    if offset >= (length := len(whole.long)):
        raise EquerryError(
            "invalid_argument", f"That result ends at {length}. Give a lower offset."
        )
    return Told(f"Read on from {offset:,} of {length:,}.", {"result": result, "offset": offset})


@job_tool("Load a skill", teaches=("name", "file"))
async def job_skill(
    bench: Bench,
    name: Annotated[str, about("Leave out to list them all", max_length=200)] = "",
    file: Annotated[str, about("One of its other files", max_length=1000)] = "",
) -> Told:
    """Load the instructions of one of the owner's skills, or a file that belongs to it."""
    shelf = skills.Skills(bench.config)
    usable = {skill.name: skill for skill in shelf.usable(remote=bench.thread.remote)}
    if name not in usable:
        # Either result names them all, and stays in the conversation.
        for each in (each for each in usable.values() if each.local_only):
            skills.label(
                bench.journal, bench.thread.job, each.path_of(skills.MAIN), local_only=True
            )
    if not name:
        lines = [f"{skill.name}: {skill.description}" for skill in usable.values()]
        return Told(f"The skills: {some(list(usable)) or 'none'}.", {"skills": lines})
    if not (skill := usable.get(name)):
        advice = f"Try {some(list(usable), 20)}." if usable else "The owner has none."
        raise EquerryError("not_found", f"There is no skill {name!r}. {advice}")
    path = skill.path_of(file or skills.MAIN)
    if (local_only := shelf.is_local_only(path)) and bench.thread.remote:
        raise EquerryError("denied", f"{file} is local-only. Go on without it.")
    try:
        text = front_matter.text_of(path) if file else skill.body
    except ValueError as error:
        raise EquerryError(
            "invalid_argument", f"{file} cannot be loaded: {error}. Go on without it."
        ) from None
    skills.label(bench.journal, bench.thread.job, path, local_only=local_only)
    if file:
        return Told(f"Loaded {file} of the skill {name}.", {"skill": name, "text": text})
    files = {"files": found} if (found := skill.files) else {}
    return Told(f"Loaded the skill {name}.", {"skill": name, **files, "instructions": text})
