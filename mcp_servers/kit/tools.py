"""How a server declares its tools. A tool returns an answer or a `Change`, and changes nothing."""

import inspect
import threading
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Annotated, Any, ClassVar, TypeVar, get_args, get_type_hints

from pydantic import BeforeValidator, ConfigDict, Field, ValidationError, create_model

from capabilities.changes import Change
from capabilities.errors import EquerryError
from capabilities.grants import Access, Scope
from capabilities.records import Record, explain
from capabilities.wire import Example, FileRef, Situation, ToolSpec, Traits

Handler = TypeVar("Handler", bound=Callable[..., Any])

# Models often pass one string where a list is wanted.
Strings = Annotated[list[str], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)]


def about(description: str, *, copies: str | None = None, **limits: Any) -> Any:
    """Describe a parameter, inside `Annotated`.

    `copies` says that a good value is found in the conversation, not composed: a `date`, a
    `person`, a `path` or an `id`. Small models are then offered those to choose from.
    """
    extra: dict[str, Any] | None = {"x-copies": copies} if copies else None
    return Field(description=description, json_schema_extra=extra, **limits)


def cues(text: str) -> tuple[str, ...]:
    return tuple(" ".join(cue.split()) for cue in text.split(","))


class Answer(Record):
    """The structured result of a read."""

    # Says what was cut, is out of date or was skipped, and how to get the rest.
    note: str | None = None

    def words(self) -> str:
        """The result for a person or a small model to read."""
        raise NotImplementedError


@dataclass
class Call:
    """One call's scope, and the sources its result draws on."""

    scope: Scope
    files: Mapping[str, FileRef] = field(default_factory=dict)
    earlier: Mapping[str, Any] = field(default_factory=dict)
    situation: Situation = field(default_factory=Situation)
    cited: set[str] = field(default_factory=set)
    # Passes output on to the trace while the call lasts.
    emit: Callable[[str], None] = lambda text: None
    cancelled: threading.Event = field(default_factory=threading.Event)


class Tool:
    _ARGUMENTS: ClassVar[ConfigDict] = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    def __init__(
        self, handler: Callable[..., Answer | Change], title: str, traits: Traits, given: int = 2
    ) -> None:
        self.name = handler.__name__
        self.title = title
        self.description = " ".join((handler.__doc__ or "").split())
        self.traits = traits
        self._handler = handler
        hints = get_type_hints(handler, include_extras=True)
        self.returns: type[Record] = hints["return"]
        fields: dict[str, Any] = {
            p.name: (hints[p.name], ... if p.default is p.empty else p.default)
            for p in list(inspect.signature(handler).parameters.values())[given:]
        }
        self._arguments = create_model(self.name, __config__=self._ARGUMENTS, **fields)

    def learn(self, examples: Mapping[str, dict[str, Any]]) -> None:
        """Add examples, in the form that `Toolbox.tool` takes."""
        shown = list(self.traits.examples)
        for request, given in examples.items():
            order = {name: given[name] for name in ("first", "then", "next") if name in given}
            arguments = {name: value for name, value in given.items() if name not in order}
            order |= {"then": self.name} if "first" in order else {}
            shown.append(Example(request=request, arguments=arguments, **order))
        self.traits = self.traits.model_copy(update={"examples": tuple(shown)})

    def parameters(self) -> dict[str, Any]:
        """A flat JSON schema: some model clients silently drop `anyOf`."""
        schema: dict[str, Any] = self._arguments.model_json_schema()
        del schema["title"]
        for spec in schema["properties"].values():
            spec.update(spec.pop("anyOf", [{}])[0])
            spec.pop("title", None)
            if spec.get("default") in (None, (), []):
                spec.pop("default", None)
        return schema

    def output(self) -> dict[str, Any] | None:
        """The schema of its answer, if it can give one."""
        kinds = get_args(self.returns) or (self.returns,)
        answers = (kind for kind in kinds if isinstance(kind, type) and issubclass(kind, Answer))
        return next((kind.model_json_schema() for kind in answers), None)

    def spec(self, server: str) -> ToolSpec:
        return ToolSpec(
            name=self.name,
            server=server,
            title=self.title,
            description=self.description,
            parameters=self.parameters(),
            output=self.output(),
            traits=self.traits,
        )

    def run(self, server: object, call: Call, arguments: Mapping[str, Any]) -> Answer | Change:
        return self._handler(server, call, **self.checked(arguments))

    def checked(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        known = self._arguments.model_fields
        given = {k: v for k, v in arguments.items() if v is not None or k not in known}
        try:
            checked = self._arguments.model_validate(given)
        except ValidationError as error:
            takes = ", ".join(name + "?" * (not f.is_required()) for name, f in known.items())
            raise EquerryError(
                "invalid_argument", f"{explain(error)}. Call it as {self.name}({takes})."
            ) from None
        return dict(checked)


class Toolbox:
    """Collects the tools of one server. A tool's function takes the server, then the `Call`."""

    def __init__(self, given: int = 2) -> None:
        """`given` is how many parameters come before those that a caller passes."""
        self.tools: list[Tool] = []
        self._given = given

    def tool(
        self,
        access: Access,
        title: str,
        *,
        examples: Mapping[str, dict[str, Any]] | None = None,
        **traits: Any,
    ) -> Callable[[Handler], Handler]:
        """`examples` maps a request to its arguments, and to any next tool under `then`. With
        `first`, they are those of the tool so named, and this one's own are under `next`."""

        def register(handler: Handler) -> Handler:
            tool = Tool(handler, title, Traits(access=access, **traits), self._given)
            tool.learn(examples or {})
            self.tools.append(tool)
            return handler

        return register
