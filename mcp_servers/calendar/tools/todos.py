"""Listing, adding and completing to-dos."""

import math
from datetime import timedelta
from typing import Annotated

from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.records import Record
from capabilities.text import one_line
from mcp_servers.calendar.agenda import Wanted
from mcp_servers.calendar.edits import occurrences, todos
from mcp_servers.calendar.edits.fields import Fields
from mcp_servers.calendar.edits.todos import Todo
from mcp_servers.calendar.effects import cards, proposal
from mcp_servers.calendar.effects.edit import Edit, Shown, Write
from mcp_servers.calendar.server import CalendarServer
from mcp_servers.calendar.tools import arguments as a
from mcp_servers.calendar.tools import targets
from mcp_servers.calendar.tools.listing import MAX_EVENTS
from mcp_servers.kit import dates, words
from mcp_servers.kit.ical.times import Clock, Clocks, Time
from mcp_servers.kit.tools import Answer, Call, Strings, Toolbox, about

_CUES = ("todo", "task", "reminder", "remind me to", "forget to", "chore")

toolbox = Toolbox()


class Task(Record):
    id: str
    title: str
    calendar: str
    done: bool
    due: str | None = None
    overdue: bool | None = None
    description: str | None = None


class Tasks(Answer):
    todos: list[Task]
    as_of: str | None = None

    def words(self) -> str:
        lines = (
            one_line(f"- {each.title}" + f", due {each.due}" * bool(each.due))
            + " (overdue)" * bool(each.overdue)
            + " (done)" * each.done
            for each in self.todos
        )
        return "\n".join(lines) or "There are no such to-dos."


@toolbox.tool(
    "read", "List to-dos", untrusted=("todos", "note"), self_explaining=True, cues=(*_CUES, "tick")
)
def calendar_todos(
    server: CalendarServer,
    call: Call,
    query: Annotated[str, about("Only to-dos with these words", max_length=2000)] = "",
    due: Annotated[
        str | None, about("Only those due by then", copies="date", max_length=200)
    ] = None,
    done: Annotated[bool, about("True lists the completed ones too")] = False,
    offset: Annotated[int, about("Skip this many", ge=0)] = 0,
    calendar: a.CalendarName = None,
) -> Tasks:
    """List the open to-dos, tasks or reminders, the most pressing first."""
    now, looking, found = server.now(), a.looking(server, call, calendar), []
    limit = dates.resolve(due, now, lean="near") if due else None
    latest = (
        math.inf
        if not limit
        else limit.end.timestamp() - 1
        if limit.end
        else limit.start.timestamp()
    )
    for place, item in looking.items("VTODO", wanted=Wanted.of(query)):
        todo = Todo.read(item.text, server.zone)
        when, component = todo.due.second if todo.due else math.inf, todo.component
        if (done or not todo.done) and when <= latest:
            late = when + 86400 * bool(todo.due and todo.due.all_day) < now.timestamp()
            task = Task(
                id=item.id,
                title=component.text("SUMMARY"),
                calendar=place.calendar.name,
                done=todo.done,
                due=todo.due.shown(server.zone).isoformat() if todo.due else None,
                overdue=(late and not todo.done) or None,
                description=words.snippet(component.text("DESCRIPTION"), "", 500) or None,
            )
            found.append(((todo.done, when, component.number("PRIORITY") or 10, task.title), task))
    found.sort(key=lambda pair: pair[0])
    more = f"There are more: pass offset={offset + MAX_EVENTS}." * (
        len(found) > offset + MAX_EVENTS
    )
    page = [task for _, task in found[offset : offset + MAX_EVENTS]]
    return Tasks(todos=page, as_of=looking.as_of(), note=looking.note(more))


@toolbox.tool("change", "Add a to-do", only_adds=True, cues=_CUES)
def calendar_add_todo(
    server: CalendarServer,
    call: Call,
    title: Annotated[str, about("What is to be done", min_length=1, max_length=1000)],
    due: Annotated[str | None, about("By when", copies="date", max_length=200)] = None,
    description: Annotated[str, about("Notes", max_length=100_000)] = "",
    also: Annotated[
        Strings, about("More titles, each for one more to-do", max_length=a.MAX_TARGETS)
    ] = [],  # noqa: B006 - never changed
    calendar: a.CalendarName = None,
) -> Change:
    """Add a to-do or task to the list. It does not notify at a time of day."""
    deadline, edits = None, []
    if due and (when := dates.resolve(due, server.now())):
        # "By next week" is by its last day.
        moment = when.end - timedelta(1) if when.end else when.start
        clock = Clock("date", server.zone) if when.end else Clock.of(server.zone)
        deadline = Time(moment.replace(tzinfo=None), clock)
    server.accounts.current(call)
    place = server.accounts.destination(call, calendar, "VTODO")
    for each in (title, *filter(str.strip, also)):
        whole, component = occurrences.fresh("VTODO")
        Fields(each[:1000], description=description).put_on(component)
        component.set("STATUS", "NEEDS-ACTION")
        if deadline:
            Clocks(whole, server.zone).define(deadline)
            occurrences.put_time(component, "DUE", deadline)
        card = cards.of_todo(Todo(whole, component, deadline), place.calendar.name, server.zone)
        edits.append(
            Edit(writes=(Write.adding(place, whole),), shown=(Shown(before=None, after=card),))
        )
    return proposal.change(server.accounts, call.scope, edits)


@toolbox.tool("change", "Complete a to-do", cues=(*_CUES, "tick"))
def calendar_complete_todo(
    server: CalendarServer,
    call: Call,
    id: a.Ids,
    done: Annotated[bool, about("False opens it again")] = True,
    calendar: a.CalendarName = None,
) -> Change:
    """Mark to-dos that were found before as done."""
    edits = []
    for target in targets.to_change(server, call, id, calendar):
        if target.item.kind != "VTODO":
            raise EquerryError(
                "invalid_argument", f"{target.item.id} is an event. See calendar_todos."
            )
        todo, name = Todo.read(target.item.text, server.zone), target.place.calendar.name
        if todo.done != done:
            before = cards.of_todo(todo, name, server.zone)
            todos.tick(todo, server.zone, done=done)
            after = cards.of_todo(
                Todo.read(todo.calendar.written(), server.zone), name, server.zone
            )
            edits.append(
                Edit(
                    writes=(target.write(todo.calendar),),
                    shown=(Shown(before=before, after=after),),
                )
            )
    if not edits:
        raise EquerryError("already_done", f"That is {'done' if done else 'open'} already.")
    return proposal.change(server.accounts, call.scope, edits)
