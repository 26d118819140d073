"""A plan says what stands at some paths before and after. It is applied whole, as one part."""

from mcp_servers.kit.plans.drawing import as_change, tally, too_big
from mcp_servers.kit.plans.rows import only
from mcp_servers.kit.plans.steps import MAX_STEPS, Node, Step, freeze, node_at, parse, renames

__all__ = [
    "MAX_STEPS",
    "Node",
    "Step",
    "as_change",
    "freeze",
    "node_at",
    "only",
    "parse",
    "renames",
    "tally",
    "too_big",
]
