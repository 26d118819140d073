"""Decides what a desk says to one message, or one turn of a call."""

import asyncio
from datetime import UTC, datetime

from assistant.desks import bookings, drafting, form, topics, understanding
from assistant.desks.decision import Decision, State
from assistant.desks.scene import Scene
from capabilities.errors import EquerryError


async def decide(scene: Scene, vectors: dict[str, list[float]]) -> Decision:
    heard, state = scene.heard, scene.state
    match heard.kind:
        case "ring" if scene.desk.fields and scene.desk.prices:
            return form.begin(scene, f"{scene.phrase('ring')} {scene.phrase('offer_quote')}")
        case "ring":
            return scene.asks("hello", scene.phrase("ring"), scene.phrase("offer"))
        case "silence" if state.misses or state.asking == "more":
            return _goodbye(scene)
        case "silence":
            return _again(scene)
        case "missed":
            note = "Nobody took a call that was put through." * (not scene.textable)
            return scene.decided("escalated", "missed", drafts=scene.textable, for_owner=note)
        case "media":
            return scene.passes_on(topics.by_word(scene.desk, heard.text) or topics.UNSURE)
    try:
        return await _answer(scene, vectors)
    except EquerryError:
        # Such as a calendar that cannot be read. The job's trace has the cause.
        return scene.passes_on(topics.UNSURE)


async def _answer(scene: Scene, vectors: dict[str, list[float]]) -> Decision:
    desk, text, asking = scene.desk, scene.heard.text, scene.state.asking
    if reason := topics.by_word(desk, text):
        return scene.passes_on(reason)
    # On a keypad, 0 asks for a person, unless it may be the number that was asked for.
    if scene.heard.call and text == "0" and asking != "field":
        return scene.passes_on("person")
    topic, agreed = topics.by_example(desk, text), understanding.yes_or_no(text)
    if asking == "more" and agreed is not None and not form.go_on(scene):
        more = agreed and topic != "goodbye"
        return (
            scene.asks("hello", "", scene.phrase("offer"), asking="") if more else _goodbye(scene)
        )
    # "OK" is a goodbye only if nothing was asked.
    if not topic or agreed is not None:
        answered = await bookings.go_on(scene) if asking in bookings.ASKING else form.go_on(scene)
        if answered:
            return answered
    topic = topic or await _topic(scene, vectors)
    if topic in (topics.UNSURE, topics.OTHER, form.TOPIC) and asking in form.ASKING:
        plain_answer = topic == form.TOPIC or not understanding.is_question(text)
        if plain_answer and (answered := form.go_on(scene, lenient=True)):
            return answered
        if topic == form.TOPIC:
            return scene.aside(topic, "")
        if plain_answer and not scene.state.misses:
            return _again(scene)
    if topic == topics.UNSURE and asking in bookings.ASKING and not scene.state.misses:
        return _again(scene)
    return await _about(scene, topic)


async def _topic(scene: Scene, vectors: dict[str, list[float]]) -> str:
    """With a model that is missing, down, too slow or over its limit, the desk is unsure."""
    limits, seconds = scene.desk.limits, scene.desk.limits.seconds
    if scene.heard.call:
        seconds = limits.call_seconds - (datetime.now(UTC) - scene.now).total_seconds()
    try:
        async with asyncio.timeout(seconds):
            return await topics.by_model(scene, vectors) if scene.run.job.model else topics.UNSURE
    except (TimeoutError, EquerryError) as error:
        drafting.note_trouble(scene, error)
        return topics.UNSURE


async def _about(scene: Scene, topic: str) -> Decision:
    if template := scene.desk.templates.get(topic):
        return scene.aside(topic, scene.filled(template.say))
    match topic:
        case "hello":
            if scene.state.asking not in ("", "more"):
                return scene.aside(topic, "")
            return scene.asks(topic, "", scene.phrase("offer" if scene.heard.call else "hello"))
        case "goodbye":
            return _goodbye(scene)
        case "quote":
            return form.begin(scene)
        case "free":
            return await bookings.free(scene)
        case "booking" | "move" | "cancel":
            return await bookings.about(scene, topic)
    if topic == topics.OTHER and not scene.heard.call and await drafting.notes(scene):
        return scene.passes_on(topic, plain=True)
    return scene.passes_on(topic if topic in topics.FOR_A_PERSON else topics.UNSURE)


def _again(scene: Scene) -> Decision:
    return scene.asks("again", scene.phrase("again"), scene.state.question, misses=1)


def _goodbye(scene: Scene) -> Decision:
    """Two desks, or a desk and an automatic reply, must not thank each other for ever."""
    state = State(fields=scene.state.fields, total=scene.state.total, question="goodbye")
    said = "" if scene.state.question == "goodbye" else scene.phrase("goodbye")
    return scene.decided("answered", "goodbye", said, state=state, then="hang_up")
