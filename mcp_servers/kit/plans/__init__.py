"""A plan says what stands at some paths before and after. It is applied whole, as one part."""

from mcp_servers.kit.plans.drawing import as_change, tally
from mcp_servers.kit.plans.steps import MAX_STEPS, Node, Step, freeze, load, node_at, renames

__all__ = [
    "MAX_STEPS",
    "Node",
    "Step",
    "as_change",
    "freeze",
    "load",
    "node_at",
    "renames",
    "tally",
]
