"""One run of the eval: the world, the models and personas that enter, and their scores."""

import shutil
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import tomlkit

from assistant.client import Client, Home
from capabilities.errors import EquerryError
from capabilities.trace import Line
from launchd.ondemand import connect
from tui.cli import output
from tui.cli.sources import add_model
from tui.demo.stage import Stage
from tui.eval import report
from tui.eval.cases import Case
from tui.eval.peak import Peak
from tui.eval.running import Entrant, Outcome, Runner

# Stands for a job with no persona, to compare one with.
NO_PERSONA = "none"
_CARRIED_OVER = ("timezone", "search_model", "lanes", "prices", "retry_seconds")


@dataclass(frozen=True)
class Plan:
    cases: Sequence[Case]
    # The names of the owner's models, and the settings of those that were given by flags.
    models: Sequence[str | dict[str, Any]]
    key: str
    personas: Sequence[str]
    lane: str
    one_conversation: bool
    # Dollars, for each model or persona.
    max_cost: float


def owner_config() -> dict[str, Any]:
    path = Home.find().config
    try:
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError):
        raise EquerryError(
            "invalid_state", f"Cannot read {path}. `equerry doctor` says what is wrong with it."
        ) from None


def score(plan: Plan) -> list[dict[str, Any]]:
    named = (name for name in plan.personas if name != NO_PERSONA)
    personas = {name: connect().get("personas", name, "file") for name in named}
    with Stage() as stage:
        settle_in(Home.find(stage.env), personas)
        client = connect(stage.env)
        entrants = [
            entrant.model_copy(update=_with(entrant, persona))
            for place, model in enumerate(plan.models)
            for entrant in [entered(stage, client, f"model{place}", model, plan.key)]
            for persona in plan.personas or [""]
        ]
        for each in entrants:
            if each.remote and each.persona and personas[each.persona]["local_only"]:
                raise EquerryError(
                    "denied",
                    f"The persona {each.persona} is in a local-only folder, so it cannot go to a "
                    "remote model. Use a local model, or move its file.",
                )
        stage.populate(client)
        runner = Runner(stage, client, plan.lane, plan.one_conversation)
        return [_scored(runner, entrant, plan) for entrant in entrants]


def settle_in(home: Home, personas: dict[str, Any]) -> None:
    """The owner's limits and personas come along. Their sources never do."""
    config = {name: value for name, value in owner_config().items() if name in _CARRIED_OVER}
    for lane in config.get("lanes", {}).values():
        # A score is one model's own.
        lane.pop("model", None)
        lane.pop("fallback", None)
    home.create()
    if (search_models := Home.find().data / "models").is_dir():
        shutil.copytree(search_models, home.data / "models")
    home.config.write_text(tomlkit.dumps({"send_hold_seconds": 0, **config}), encoding="utf-8")
    (folder := home.config.with_name("personas")).mkdir()
    for name, file in personas.items():
        shutil.copyfile(file["path"], folder / f"{name}.md")


def entered(
    stage: Stage, client: Client, name: str, model: str | dict[str, Any], key: str
) -> Entrant:
    if isinstance(model, str):
        # From daemon to daemon, so that the key never passes through here.
        added = connect().post("lend", model=model, home=stage.env["EQUERRY_HOME"], name=name)
        return Entrant(label=model, model=name, remote=added["remote"])
    added = add_model(client, name, model, key)
    return Entrant(label=model["model"], model=name, remote=added["remote"])


def _with(entrant: Entrant, persona: str) -> dict[str, Any]:
    if not persona:
        return {}
    chosen = None if persona == NO_PERSONA else persona
    return {"label": f"{entrant.label} as {persona}", "persona": chosen}


def _scored(runner: Runner, entrant: Entrant, plan: Plan) -> dict[str, Any]:
    output.say(Line(f"Scoring {entrant.label} on {len(plan.cases)} tasks.", "strong"))
    outcomes: list[Outcome] = []
    runner.new_conversation()
    with Peak(runner.client.get("status")["pid"]) as peak:
        for case in plan.cases:
            if sum(each.cost for each in outcomes) > plan.max_cost:
                stopped = f"Stopped, having spent over ${plan.max_cost:g}. See --max-cost."
                output.say(Line(stopped, "heed"))
                break
            if case.local_only and entrant.remote:
                output.say(Line(f"- {case.id} is local-only, and this model is remote.", "heed"))
                continue
            outcomes.append(runner.run(case, entrant))
            output.say(*report.progress(outcomes[-1]))
    ran = {each.id for each in outcomes}
    not_run = [case.id for case in plan.cases if case.id not in ran]
    return report.summary(entrant, outcomes, not_run, peak.bytes)
