"""The `eval` command."""

import os
import signal
import sys
from pathlib import Path
from typing import Any

import click

from assistant.client import Home
from capabilities.errors import EquerryError
from launchd.ondemand import connect
from tui.cli import output
from tui.cli.sources import LANES, PROVIDERS


@click.group("eval", invoke_without_command=True)
@click.option("--model", "names", multiple=True, help="One of your models; twice to compare.")
@click.option("--persona", "personas", multiple=True, help="Or `none`; twice to compare.")
@click.option("--provider", type=PROVIDERS, help="Score a model that is not added: --model there.")
@click.option("--url", help="Where the provider is, if not at its usual address.")
@click.option("--key-stdin", is_flag=True, help="Read that provider's key from stdin.")
@click.option("--lane", type=LANES, default="mechanic", help="Whose limits and model to use.")
@click.option("--half", type=click.Choice(["tuning", "held_out"]), help="Of the built-in tasks.")
@click.option("--cases", "files", multiple=True, type=Path, help="A file or folder of your tasks.")
@click.option("--desk", metavar="NAME_OR_FILE", help="Hold a front desk's test conversations.")
@click.option("--mine", is_flag=True, help="The tasks that `eval add` has saved.")
@click.option("--only", multiple=True, help="A task's id, or a kind such as one_tool.")
@click.option("--one-conversation", is_flag=True, help="Ask them all in one, as in the app.")
@click.option(
    "--max-cost",
    type=click.FloatRange(0),
    default=5.0,
    show_default=True,
    help="Stop scoring a model after this many dollars.",
)
@click.option("--list", "listing", is_flag=True, help="List the tasks, and run none.")
@output.json_option
@click.pass_context
def evaluate(context: click.Context, /, **given: Any) -> None:
    """Score a model on tasks in the demo's made-up world. Your own sources are never touched."""
    if context.invoked_subcommand:
        return
    from tui.eval import cases, report, session

    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, lambda *_: sys.exit(1))
    if given["desk"]:
        _test_desk(given)
        return
    paths = [*given["files"], *[_saved()] * given["mine"]]
    if given["mine"] and not _saved().is_dir():
        raise EquerryError("not_found", "You have saved no task yet. See `equerry eval add`.")
    if given["half"] or not paths:
        paths += [path for half, path in cases.HALVES.items() if given["half"] in (half, None)]
    chosen = cases.gather(paths, given["only"])
    if given["listing"]:
        rows = [case.model_dump(include={"id", "kind", "ask"}) for case in chosen]
        output.answer(rows, *output.table(rows, ("id", "kind", "ask"), ""))
        return
    plan = session.Plan(
        cases=chosen,
        models=_models(session.owner_config(), given),
        key=output.secret("The key", True, "--key-stdin") if given["key_stdin"] else "",
        personas=list(dict.fromkeys(given["personas"])),
        **{name: given[name] for name in ("lane", "one_conversation", "max_cost")},
    )
    runs = session.score(plan)
    output.answer({"runs": runs, "differences": report.differences(runs)}, "", *report.table(runs))


def _test_desk(given: dict[str, Any]) -> None:
    from tui.eval import desk, session

    if any(given[name] for name in ("personas", "half", "files", "mine", "listing")):
        raise click.UsageError("A desk has a persona and tests of its own.")
    path, config = desk.path_of(given["desk"]), session.owner_config()
    if not (given["names"] or given["provider"]) and (own := desk.model_of(path)):
        given["names"] = [own]
    key = output.secret("The key", True, "--key-stdin") if given["key_stdin"] else ""
    runs = desk.score(path, _models(config, given), key, given["only"], given["max_cost"])
    output.answer({"runs": runs}, "", *(run["words"] for run in runs))


def _models(config: dict[str, Any], given: dict[str, Any]) -> list[str | dict[str, Any]]:
    from tui.demo import choice

    names, added = list(dict.fromkeys(given["names"])), list(config.get("models", ()))
    if given["provider"] or given["url"] or not (added or names):
        return [choice.choose(given["provider"], name, given["url"]) for name in names or [None]]
    if given["key_stdin"]:
        raise EquerryError("invalid_argument", "Say whose key that is, with --provider.")
    if unknown := [name for name in names if name not in added]:
        known = f"Use one of {', '.join(added)}" if added else "Add it with `equerry add model`"
        raise EquerryError(
            "not_found", f"No model is named {unknown[0]}. {known}, or give its --provider."
        )
    lanes = config.get("lanes", {})
    return names or [
        lanes.get(given["lane"], {}).get("model") or config.get("default_model") or added[0]
    ]


@evaluate.command()
@click.argument("job")
@click.option("--says", multiple=True, help="A pattern that a right answer holds.")
@click.option("--file", "path", type=Path, help="Save it here, not among your other tasks.")
@output.json_option
def add(job: str, says: tuple[str, ...], path: Path | None) -> None:
    """Turn a past job into a task. The file holds what the job read, and `forget` leaves it."""
    import tomlkit
    from pydantic import ValidationError

    from capabilities.records import explain
    from tui.eval import capture, cases

    client = connect()
    past = client.get("jobs", job)
    done = [client.get("changes", c["change"]) for c in past["changes"] if c["status"] == "done"]
    folders = [source["name"] for source in client.get("status")["sources"]]
    case = capture.case_of(past, done, folders, says)
    case |= {"local_only": True} if client.get("jobs", job, "local-only") else {}
    path = path or _saved() / f"{past['job']}.toml"
    try:
        cases.Case.model_validate(case)
        path.parent.mkdir(parents=True, exist_ok=True, mode=0o700)
        with open(path, "x", encoding="utf-8", opener=lambda p, f: os.open(p, f, 0o600)) as file:
            file.write(tomlkit.dumps({"case": [case]}))
    except ValidationError as error:
        raise EquerryError(
            "invalid_argument", f"That makes no task: {explain(error)}. Check --says."
        ) from None
    except OSError as error:
        raise EquerryError(
            "invalid_argument", f"Cannot create {path}: {error.strerror}. Name another with --file."
        ) from None
    output.answer(
        {"path": str(path), "case": case},
        f"Saved {path}. It expects what the job did, so correct it if that was wrong.",
        f"Run it with `equerry eval --cases {path}`.",
    )


def _saved() -> Path:
    return Home.find().config.with_name("evals")


COMMANDS = (evaluate,)
