"""The routes that the port serves, and their description. Settings, grants and secrets are left to
the daemon's socket."""

import re
from importlib.metadata import version
from typing import Any, NamedTuple, get_args

from assistant.api.routes import GUARDED, ROUTES, asking, changes, conversations, jobs, table
from capabilities.changes import Status
from capabilities.errors import Code
from capabilities.jobs import JobStatus
from capabilities.records import Record


class Served(NamedTuple):
    summary: str
    # The name of a schema, with [] for a list of them; or a media type.
    gives: str = "Object"
    # The query of a GET, or the body of a POST.
    takes: type[Record] | None = None


SERVED = {
    ("POST", "/jobs"): Served("Start a job", "Job", asking.NewJob),
    ("GET", "/jobs"): Served("List jobs, newest first", "Job[]", jobs.Listing),
    ("GET", "/jobs/{id}"): Served("A job's status, answer, changes and events", "Job"),
    ("POST", "/jobs/{id}/cancel"): Served("Stop a job", "Job"),
    ("POST", "/jobs/{id}/reply"): Served("Answer a job's question", "Job", jobs.Reply),
    ("GET", "/events"): Served(
        "Events as they happen, after those since `after`", "text/event-stream", jobs.Following
    ),
    ("GET", "/trace"): Served("The latest events", takes=conversations.Tracing),
    ("GET", "/conversations"): Served("List conversations", "Object[]", conversations.Looking),
    ("GET", "/conversations/{job}"): Served(
        "The conversation of a job, or the `latest`", takes=conversations.Reading
    ),
    ("GET", "/approvals"): Served("The changes that wait", "Change[]", table.Drawing),
    ("GET", "/history"): Served("The changes that were answered", "Change[]", table.Window),
    ("GET", "/changes/{id}"): Served("A change with its preview", "Change", table.Drawing),
    ("POST", "/changes/{id}/approve"): Served("Say yes, and wait for the outcome", "Change"),
    ("POST", "/changes/{id}/reject"): Served("Say no", "Change", changes.Rejection),
    ("POST", "/changes/{id}/edit"): Served("Replace it by an edited one", "Change", changes.Edits),
    ("POST", "/changes/{id}/cancel"): Served("Take back a yes that is still held", "Change"),
    ("GET", "/changes/{id}/undo"): Served("Preview its undoing", takes=table.Drawing),
    ("POST", "/changes/{id}/undo"): Served("Undo it", "Change"),
    ("GET", "/status"): Served("The model, the sources, and whether it is paused"),
    ("POST", "/pause"): Served("Stop everything"),
    ("POST", "/resume"): Served("Go on"),
    ("GET", "/health"): Served("Whether it is running"),
    ("GET", "/ready"): Served("Whether it can work; 503 if not"),
    ("GET", "/metrics"): Served("Prometheus metrics", "text/plain"),
}

_TEXT, _MAYBE_TEXT = {"type": "string"}, {"type": ["string", "null"]}
_TEXTS = {"type": "array", "items": _TEXT}


def _object(required: int, **properties: Any) -> dict[str, Any]:
    """The first few are always there. A later version may add others."""
    return {"type": "object", "required": [*properties][:required], "properties": properties}


_SCHEMAS = {
    "Object": {"type": "object"},
    "Error": _object(1, error=_object(2, code={"enum": get_args(Code)}, message=_TEXT)),
    "Job": _object(
        4,
        job=_TEXT,
        status={"enum": get_args(JobStatus)},
        goal=_TEXT,
        answer=_MAYBE_TEXT,
        lane=_TEXT,
        owner=_MAYBE_TEXT,
        cost={"type": "number"},
        cost_cap={"type": ["number", "null"]},
        created={"type": "string", "format": "date-time"},
        changes={"type": "array", "items": {"$ref": "#/components/schemas/Change"}},
        events={"type": "array", "items": _object(1, type=_TEXT, seq={"type": "integer"})},
    ),
    "Change": _object(
        3,
        change=_TEXT,
        status={"enum": [each for kinds in get_args(Status) for each in get_args(kinds)]},
        outcome=_TEXT,
        summary=_TEXT,
        preview=_TEXT,
        warnings=_TEXTS,
        recipients=_TEXTS,
        undoable={"type": "boolean"},
        can_undo={"type": "boolean"},
        job=_MAYBE_TEXT,
    ),
}


def description(url: str) -> dict[str, Any]:
    paths: dict[str, dict[str, Any]] = {}
    for method, path, handler in (each for each in ROUTES if each[:2] in SERVED):
        operation = _operation(method, path, SERVED[method, path])
        if handler in GUARDED:
            about = "The approval passphrase, percent-encoded, if one is set."
            operation["parameters"].append(_header("Equerry-Passphrase", about))
        paths.setdefault(path, {})[method.lower()] = operation
    paths["/jobs"]["post"]["parameters"].append(_header("Idempotency-Key", "As `idempotency_key`."))
    return {
        "openapi": "3.1.0",
        "info": {"title": "Equerry", "version": version("equerry")},
        "servers": [{"url": url}],
        "security": [{"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "schemas": _SCHEMAS,
        },
    }


def _operation(method: str, path: str, served: Served) -> dict[str, Any]:
    steps = re.findall(r"\{(\w+)\}", path)
    operation: dict[str, Any] = {
        "operationId": "_".join([method.lower(), *re.findall(r"\w+", path)]),
        "summary": served.summary,
        "parameters": [{"name": n, "in": "path", "required": True, "schema": _TEXT} for n in steps],
        "responses": {
            "200": {"description": "Done.", "content": _content(served.gives)},
            "default": {
                "description": "The cause and the next step.",
                "content": _content("Error"),
            },
        },
    }
    schema = served.takes.model_json_schema() if served.takes else None
    if schema and method == "POST":
        content = {"application/json": {"schema": schema}}
        operation["requestBody"] = {"required": "required" in schema, "content": content}
    elif schema:
        given = schema["properties"].items()
        operation["parameters"] += ({"name": n, "in": "query", "schema": s} for n, s in given)
    return operation


def _content(gives: str) -> dict[str, Any]:
    if "/" in gives:
        return {gives: {"schema": _TEXT}}
    one = {"$ref": f"#/components/schemas/{gives.removesuffix('[]')}"}
    return {
        "application/json": {"schema": {"type": "array", "items": one} if "[" in gives else one}
    }


def _header(name: str, about: str) -> dict[str, Any]:
    return {"name": name, "in": "header", "description": about, "schema": _TEXT}
