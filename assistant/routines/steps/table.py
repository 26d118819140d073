"""How a kind of step is declared, and what all steps share."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Annotated, Any, TypeVar

from pydantic import BeforeValidator, Field, SerializeAsAny

from assistant.routines import templates
from assistant.routines.needs import Need
from assistant.routines.run import Run
from assistant.routines.templates import Values
from capabilities.records import Record

# An expression may be written with its braces or without.
Expression = Annotated[str, BeforeValidator(lambda given: templates.sole(given) or given)]


class Step(Record):
    """A value that is just `{{ settings.NAME }}` has been replaced by the setting before a step is
    validated, so a kind's fields can have any type. An empty setting leaves the field's default."""

    for_each: Expression | list[Any] | None = None
    # What each one is called.
    each: str = Field("item", pattern=r"^[a-z_]\w*$")
    when: Expression | bool = True
    # The step is done once for each value of this text, over all runs.
    once: str | None = None
    # The name under which later steps find its result.
    name: str | None = Field(None, alias="as", pattern=r"^[a-z_]\w*$")
    # If it fails, the run goes on, and its result is none. That a source is missing is not told.
    optional: bool = False

    async def run(self, run: Run, values: Values) -> Any:
        """Do it once, and give its result. `values` has `settings`, `items`, `today`, `now`, any
        `item`, and earlier results. After a crash or a wait it is called again from its start, and
        must ask the same of `run` under the same keys."""
        raise NotImplementedError

    def tools(self) -> Iterable[str]:
        """All that it may call. The gate refuses any other."""
        return ()

    def needs(self, settings: Values) -> Iterable[Need]:
        """The standing approvals to offer for it."""
        return ()

    def templates(self) -> dict[str, Any]:
        """By key, what it fills in with `values`. These are checked when the file is read."""
        return {}

    @property
    def uses_model(self) -> bool:
        return False

    @property
    def inner(self) -> Sequence["Step"]:
        return ()

    @property
    def words(self) -> str:
        """What it does, for the owner, such as "call mail_search"."""
        raise NotImplementedError


Kind = TypeVar("Kind", bound=type[Step])

KINDS: dict[str, type[Step]] = {}


def kind(key: str) -> Callable[[Kind], Kind]:
    """A step is of this kind if it has `key`, which is one of the class's fields."""

    def register(step: Kind) -> Kind:
        KINDS[key] = step
        return step

    return register


def _of_its_kind(given: Any) -> Any:
    keys = [key for key in KINDS if key in given] if isinstance(given, dict) else []
    if len(keys) != 1:
        raise ValueError(f"a step needs exactly one of {', '.join(KINDS)}")
    return KINDS[keys[0]].model_validate(given)


Steps = tuple[Annotated[SerializeAsAny[Step], BeforeValidator(_of_its_kind)], ...]


def flattened(steps: Sequence[Step]) -> Iterator[Step]:
    for step in steps:
        yield step
        yield from flattened(step.inner)
