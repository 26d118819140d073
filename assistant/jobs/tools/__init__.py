"""The tools that touch only the job. They need no grant, and reach sources only by the gate."""

from assistant.jobs.tools import asking, delegating, each, planning, showing
from assistant.jobs.tools.each import postscript
from assistant.jobs.tools.table import PREFIX, Bench, run, specs, within

__all__ = [
    "PREFIX",
    "Bench",
    "asking",
    "delegating",
    "each",
    "planning",
    "postscript",
    "run",
    "showing",
    "specs",
    "within",
]
