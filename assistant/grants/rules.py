"""How a new grant stands to those that are there."""

from collections.abc import Iterable, Sequence

from capabilities import calculator, memory
from capabilities.errors import EquerryError
from capabilities.grants import Grant


def held_by(holder: str, grants: Iterable[Grant]) -> list[Grant]:
    return [grant.model_copy(update={"holder": holder}) for grant in grants]


def within(inner: Grant, outer: Grant) -> bool:
    return inner.server == outer.server and outer.covers(inner)


def overlap(one: Grant, other: Grant) -> bool:
    return within(one, other) or within(other, one)


def same(one: Grant, other: Grant) -> bool:
    return within(one, other) and within(other, one)


def asked(widest: Sequence[Grant], *, write: bool, named: bool) -> list[Grant]:
    """What the owner asks for out of the most that could be granted.

    A command writes only where the files tools may, so the shell needs no `write`. A named command
    runs outside the sandbox, and so comes only with `write` or by its name.
    """
    fixed = [g for g in widest if g.access == "read" and g.server != "shell"]
    if write and fixed and (named or len(fixed) == len(widest)):
        if fixed[0].source == memory.CONVERSATIONS:
            raise EquerryError("denied", "Conversations can only be searched. Leave out --write.")
        if fixed[0].server in ("sql", calculator.SERVER):
            raise EquerryError("denied", f"{fixed[0].server} only reads. Leave out --write.")
        how = "with --write" if fixed[0].is_path else "without --read-only, if it is no .ics source"
        raise EquerryError(
            "denied",
            f"{fixed[0].source} was added for reading only. Leave out --write, or add it again "
            f"{how}.",
        )
    found = [
        grant if write or grant.server == "shell" else grant.model_copy(update={"access": "read"})
        for grant in widest
        if write or named or grant.server != "shell" or grant.is_path
    ]
    if not found:
        raise EquerryError("denied", "The shell has only named commands. Pass --write or --scope.")
    return found


def cut_to(shell: Grant, files: Iterable[Grant]) -> list[Grant]:
    """What stays of a shell grant if it is to show no more, and no longer, than these."""
    left = []
    for grant in files if shell.access == "change" else ():
        until = min(filter(None, (shell.until, grant.until)), default=None)
        if grant.covers(shell):
            left.append(shell.model_copy(update={"until": until}))
        elif shell.covers(grant):
            left.append(shell.model_copy(update={"until": until, "section": grant.root}))
    return left
