"""Collects a desk's fields over several turns, reads them back, and gives the quote."""

from decimal import Decimal

from assistant.desks import understanding as u
from assistant.desks.decision import Decision
from assistant.desks.scene import Scene

TOPIC = "quote"
ASKING = ("field", "confirm", "correct")


def begin(scene: Scene, before: str = "") -> Decision:
    """With whatever this message has said already."""
    return _with(scene, {}, u.stated(scene.desk.fields, scene.heard.text), before)


def go_on(scene: Scene, *, lenient: bool = False) -> Decision | None:
    """None if the message is no answer to the form, and no correction of it."""
    state, text, fields = scene.state, scene.heard.text, scene.desk.fields
    by_name = {field.name: field for field in fields}
    # The file may have been edited since these were given.
    known = {name: value for name, value in state.fields.items() if _fits(scene, name, value)}
    if u.is_question(text) and not lenient:
        return None
    new = u.stated(fields, text)
    if state.asking not in ASKING:
        changed = state.total and u.corrects(text) and new.items() - known.items()
        return _with(scene, known, new) if changed else None
    asked = by_name.get(state.field) if state.asking == "field" else None
    latest = by_name.get(state.latest)
    if not new:
        # A bare "no, three" is about the last answer, and not about the open question.
        doubts = u.corrects(text) or u.mentions(text, ["no"])
        meant = [latest] * bool(doubts and latest and latest.kind in ("number", "date"))
        numbers = [each for each in fields if each.kind == "number"]
        meant += [asked] if asked else numbers * (len(numbers) == 1 and not text.strip().isdigit())
        for field in filter(None, meant):
            if value := u.bare(field, text, scene.now, lenient=lenient):
                return _with(scene, known, {field.name: value})
    elif asked and asked.kind == "yesno" and (yes := u.bare(asked, text.split(",")[0], scene.now)):
        new = {asked.name: yes} | new
    if state.asking == "confirm" and not new.items() - known.items():
        if (agreed := u.yes_or_no(text)) and len(known) == len(fields):
            return _quote(scene, known)
        if agreed is False and not u.named(fields, text):
            return scene.asks(TOPIC, "", scene.phrase("correct"), asking="correct")
    if new:
        return _with(scene, known, new)
    if wrong := not asked and {field.name for field in u.named(fields, text)}:
        return _with(scene, {name: v for name, v in known.items() if name not in wrong}, {})
    return None


def _fits(scene: Scene, name: str, value: str) -> bool:
    for field in (field for field in scene.desk.fields if field.name == name):
        if field.kind == "number":
            return value.replace(".", "").isdigit() and field.min <= Decimal(value) <= field.max
        return field.kind != "choice" or value in field.choices
    return False


def _summary(scene: Scene, given: dict[str, str]) -> str:
    return ", ".join(f.stated(given[f.name]) for f in scene.desk.fields if f.name in given)


def _with(scene: Scene, known: dict[str, str], new: dict[str, str], before: str = "") -> Decision:
    """Takes the new values in, and asks for what is missing or whether all is right."""
    beyond = [
        f for f in scene.desk.fields if f.name in new and not _fits(scene, f.name, new[f.name])
    ]
    corrected = {n: v for n, v in new.items() if known.get(n, v) != v}
    given = {n: v for n, v in (known | new).items() if n not in (f.name for f in beyond)}
    latest = next(reversed(new), scene.state.latest)
    state = {"fields": given, "total": "", "latest": latest, "misses": int(bool(beyond))}
    if beyond:
        if scene.state.misses:
            return scene.passes_on("unsure")
        before = scene.phrase("out_of_range", least=beyond[0].min, most=beyond[0].max)
    for field in beyond or (field for field in scene.desk.fields if field.name not in given):
        if corrected and not beyond:
            before = scene.phrase("noted", summary=_summary(scene, corrected), fields=given)
        question = scene.filled(field.ask, fields=given)
        return scene.asks(TOPIC, before, question, asking="field", field=field.name, **state)
    if not given:
        return _quote(scene, given)
    question = scene.phrase("confirm", summary=_summary(scene, given), fields=given)
    return scene.asks(TOPIC, before, question, asking="confirm", **state)


def _quote(scene: Scene, given: dict[str, str]) -> Decision:
    summary = _summary(scene, given)
    if not scene.desk.prices:
        # There is nothing to work out, so the fields are for the owner.
        said = "passed_on" if scene.is_open else "closed"
        decision = scene.answers(TOPIC, scene.phrase(said))
        return decision.model_copy(update={"for_owner": f"They have given: {summary}."})
    total = scene.desk.prices.total(given)
    quote = scene.phrase("quote", summary=summary, total=total)
    if not (scene.heard.call and scene.textable):
        return scene.answers(TOPIC, quote, total=total)
    decision = scene.answers(TOPIC, f"{quote} {scene.phrase('texting')}", total=total)
    return decision.model_copy(update={"text": f"{scene.desk.name}: {quote}"})
