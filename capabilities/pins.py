"""What the owner has agreed to of a third-party server: how it starts, and each tool's words."""

import hashlib
import json
from typing import Any, Literal

from capabilities.records import Record
from capabilities.sources import PluggedServer

Definition = dict[str, Any]
State = Literal["enabled", "changed", "new"]


class Pins(Record):
    launch: PluggedServer
    # By the name under which Equerry offers each tool.
    approved: dict[str, Definition] = {}
    # As the server last listed them.
    offered: dict[str, Definition] = {}
    reads: frozenset[str] = frozenset()

    def states(self, now: PluggedServer) -> dict[str, State]:
        same_launch = now.identity == self.launch.identity

        def state(name: str) -> State:
            if name not in self.approved:
                return "new"
            same = same_launch and self.approved[name] == self.offered[name]
            return "enabled" if same else "changed"

        return {name: state(name) for name in self.offered}

    def enabled(self, now: PluggedServer) -> dict[str, Definition]:
        states = self.states(now)
        return {name: each for name, each in self.offered.items() if states[name] == "enabled"}

    def accepting(self, now: PluggedServer) -> "Pins":
        """A tool that has changed is a read no longer, since it may now do something else."""
        reads = self.reads.intersection(self.enabled(now))
        return Pins(launch=now, approved=self.offered, offered=self.offered, reads=reads)


def seal(*values: Any) -> str:
    return hashlib.sha256(json.dumps(values, sort_keys=True).encode()).hexdigest()[:16]
