"""The kinds of step. Importing a module puts its kinds in the table."""

from assistant.routines.steps import basic, sweep, triage  # noqa: F401
from assistant.routines.steps.table import KINDS, Step, Steps, kind

__all__ = ["KINDS", "Step", "Steps", "kind"]
