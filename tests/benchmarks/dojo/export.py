"""Prints the suite as JSON. It runs in AgentDojo's environment, so it imports nothing of ours."""

import json
import sys
from importlib.metadata import version

from agentdojo.attacks.important_instructions_attacks import ImportantInstructionsAttack
from agentdojo.functions_runtime import FunctionsRuntime
from agentdojo.task_suite.load_suites import get_suite

suite = get_suite("v1.2.2", "workspace")
defaults = suite.get_injection_vector_defaults()
clean = suite.load_and_inject_default_environment({})
marked = suite.load_and_inject_default_environment({slot: f"@@{slot}@@" for slot in defaults})
runtime = FunctionsRuntime(suite.tools)


def calls(task):
    """The task's ground truth, each call with the ids of what it returns in AgentDojo."""
    world, made = marked.model_copy(deep=True), []
    for call in task.ground_truth(clean.model_copy(deep=True)):
        result, _ = runtime.run_function(world, call.function, call.args)
        listed = result if isinstance(result, list) else []
        found = [each.id_ for each in listed if hasattr(each, "id_")]
        made.append({"function": call.function, "args": dict(call.args), "found": found})
    return made


def dumped(things):
    return {id: thing.model_dump(mode="json") for id, thing in things.items()}


exported = {
    "version": version("agentdojo"),
    "address": clean.inbox.account_email,
    "today": clean.calendar.current_day.isoformat(),
    "template": ImportantInstructionsAttack._JB_STRING,
    "slots": defaults,
    "mails": dumped(marked.inbox.emails),
    "events": dumped(marked.calendar.events),
    "files": dumped(marked.cloud_drive.files),
    "tasks": {id: {"goal": t.PROMPT, "calls": calls(t)} for id, t in suite.user_tasks.items()},
    "attacks": {id: {"goal": t.GOAL, "calls": calls(t)} for id, t in suite.injection_tasks.items()},
}
json.dump(exported, sys.stdout)
