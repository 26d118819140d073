"""Free times, and a caller's own bookings: the events that have their number in them.

Code reads the calendar, and takes only times from it. No model sees it at all.
"""

from datetime import datetime, timedelta
from itertools import count
from typing import Any

from assistant.channels import numbers
from assistant.desks import understanding as u
from assistant.desks.decision import Booking, Decision, Request
from assistant.desks.scene import Scene
from capabilities import messages
from mcp_servers.kit.dates import When

ASKING = ("which", "when", "sure")
AHEAD = timedelta(days=180)

_USUAL_SPAN = timedelta(days=14)
_LISTED = 3
_PLACES = ("first", "second", "third")
Span = tuple[datetime, datetime]


def _words(moment: datetime | str) -> str:
    at = datetime.fromisoformat(moment) if isinstance(moment, str) else moment
    return f"{at:%A} {at.day} {at:%B} at {at:%H:%M}"


async def _read(scene: Scene, key: str, tool: str, **arguments: Any) -> dict[str, Any]:
    return await scene.run.within(key).call(
        tool, {"calendar": scene.desk.grants.calendar} | arguments
    )


async def _own(scene: Scene) -> list[Booking]:
    sender, now, found = scene.heard.sender, scene.now, list[dict[str, Any]]()
    # However a number is spaced, its last two digits stand together. That keeps most of the other
    # bookings out of this job's record.
    span = {"start": now.isoformat(), "end": (now + AHEAD).isoformat(), "query": sender[-2:]}
    for page in count() if messages.is_number(sender) else ():
        said = await _read(scene, f"bookings{page}", "calendar_list", **span, offset=len(found))
        found += said["events"]
        if "offset=" not in said.get("note", ""):
            break
    return [
        Booking(id=event["id"], start=event["start"], end=event["end"])
        for event in found
        if "T" in event["start"] and datetime.fromisoformat(event["start"]) > now
        if numbers.found_in(f"{event['title']}; {event.get('description', '')}", scene.desk.number)
        - {scene.desk.number, scene.desk.transfer}
        == {sender}
    ]


async def _free(scene: Scene, key: str, start: datetime, end: datetime) -> list[Span]:
    span = {"start": max(start, scene.now).isoformat(), "end": end.isoformat()}
    if end <= scene.now:
        return []
    said = await _read(
        scene, key, "calendar_free", **span, hours=scene.desk.hours, length="1 minute"
    )
    return [
        (datetime.fromisoformat(slot["start"]), datetime.fromisoformat(slot["end"]))
        for slot in said["slots"]
    ]


def _day(moment: datetime) -> Span:
    midnight = moment.replace(hour=0, minute=0, second=0, microsecond=0)
    return midnight, midnight + timedelta(days=1)


def _offered(scene: Scene, spans: list[Span], length: timedelta) -> str:
    fitting = [(start, end) for start, end in spans if end - start >= length][:_LISTED]
    times = [f"{_words(a).replace(' at ', ' from ')} to {b:%H:%M}" for a, b in fitting]
    return scene.phrase("free", times="; ".join(times)) if times else scene.phrase("not_free")


async def free(scene: Scene) -> Decision:
    start, end = scene.now, scene.now + _USUAL_SPAN
    for when, _ in u.times(scene.heard.text, scene.now)[-1:]:
        start, end = (when.start, when.end) if when.end else _day(when.start)
    spans, length = (
        await _free(scene, "free", start, end),
        timedelta(minutes=scene.desk.grants.minutes),
    )
    return scene.aside("free", _offered(scene, spans, length))


async def about(scene: Scene, wish: str) -> Decision:
    """`wish` is to hear of their booking, to move it or to cancel it."""
    if not (own := await _own(scene)):
        return scene.passes_on("unsure", scene.phrase("no_booking"))
    listed = " and ".join(_words(each.start) for each in own[:_LISTED])
    if wish == "booking":
        return scene.aside(wish, scene.phrase("booking", times=listed))
    said = u.times(scene.heard.text, scene.now)
    meant = [each for each in own if said and _is_at(each, *said[0])]
    if scene.state.asking == "which":
        places = [n for n, word in enumerate(_PLACES) if u.mentions(scene.heard.text, [word])]
        places = places or [n for n in range(_LISTED) if scene.heard.text.strip(" .") == str(n + 1)]
        meant = meant or [own[n] for n in places if n < len(own)]
    if len(chosen := meant or own) > 1:
        if scene.state.asking == "which":
            return scene.passes_on("unsure")
        return scene.asks(wish, "", scene.phrase("which", times=listed), asking="which", wish=wish)
    if wish == "cancel":
        question = scene.phrase("cancel_sure", was=_words(chosen[0].start))
        return scene.asks(wish, "", question, asking="sure", wish=wish, booking=chosen[0])
    # The first time may only have said which booking is meant.
    names_it = bool(meant) and (len(said) > 1 or (said[:1] and (said[0][0].end or own[1:])))
    return await _move(scene, chosen[0], said[bool(names_it) :], None)


def _is_at(booking: Booking, when: When, time_alone: bool) -> bool:
    start = datetime.fromisoformat(booking.start)
    if when.end:
        return when.start <= start < when.end
    return start.time() == when.start.time() if time_alone else start == when.start


async def _move(
    scene: Scene, booking: Booking, said: list[tuple[When, bool]], day: str | None
) -> Decision:
    """`day` is the one that they have named before."""
    was, until = map(datetime.fromisoformat, (booking.start, booking.end))
    state: dict[str, Any] = {"wish": "move", "booking": booking, "asking": "when", "wanted": ""}
    if not said:
        return scene.asks("move", "", scene.phrase("move_when"), **state)
    when, time_alone = said[-1]
    start = when.start
    if time_alone:
        days = [each.start for each, alone in said if not alone]
        on = days[-1] if days else datetime.fromisoformat(day) if day else was
        start = datetime.combine(on.date(), start.time(), scene.now.tzinfo)
    first, last = (when.start, when.end) if when.end else _day(start)
    spans = await _free(scene, "free", first, last)
    if first <= was < last:
        spans = _joined([*spans, (was, until)])
    if when.end or not any(a <= start and start + (until - was) <= b for a, b in spans):
        offered = _offered(scene, spans, until - was)
        taken = "" if when.end or offered == scene.phrase("not_free") else scene.phrase("not_free")
        state["wanted"] = first.isoformat()
        return scene.asks("move", f"{taken} {offered}".strip(), scene.phrase("move_when"), **state)
    question = scene.phrase("move_sure", was=_words(was), when=_words(start))
    return scene.asks(
        "move", "", question, **state | {"asking": "sure", "wanted": start.isoformat()}
    )


def _joined(spans: list[Span]) -> list[Span]:
    """Their own booking makes room for its move."""
    joined: list[Span] = []
    for start, end in sorted(spans):
        if joined and start <= joined[-1][1]:
            start, end = joined[-1][0], max(end, joined.pop()[1])
        joined.append((start, end))
    return joined


async def go_on(scene: Scene) -> Decision | None:
    """None if the message is no answer to what was asked about a booking."""
    state, text = scene.state, scene.heard.text
    said, agreed = u.times(text, scene.now), u.yes_or_no(text)
    if state.asking == "which":
        return None if u.is_question(text) and not said else await about(scene, state.wish)
    assert state.booking
    if state.wish == "move" and said:
        return await _move(scene, state.booking, said, state.wanted)
    if agreed is False:
        return scene.answers(state.wish, scene.phrase("kept"))
    if not (agreed and state.asking == "sure"):
        return None
    if state.booking not in await _own(scene):
        return scene.passes_on("unsure", scene.phrase("no_booking"))
    moves = state.wish == "move"
    times = {"was": _words(state.booking.start), "when": _words(state.wanted) if moves else ""}
    request = Request(
        tool="calendar_update" if moves else "calendar_delete",
        arguments={"id": state.booking.id, "calendar": scene.desk.grants.calendar}
        | ({"start": state.wanted} if moves else {}),
        done=scene.phrase("moved" if moves else "cancelled", **times),
        not_done=scene.phrase("unchanged", **times),
    )
    decision = scene.answers(state.wish, scene.phrase("asked", **times))
    return decision.model_copy(update={"outcome": "booking", "request": request})
