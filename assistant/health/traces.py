"""Sends each job as an OpenTelemetry trace: names, times and counts, and never content."""

import hashlib
from datetime import datetime
from typing import Any

from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.sdk.trace.id_generator import RandomIdGenerator
from opentelemetry.sdk.trace.sampling import ALWAYS_ON

from assistant.journal import Journal
from assistant.journal.events import Event
from assistant.supervisor import Supervisor
from capabilities.changes import OPEN
from capabilities.jobs import ENDED

_TIMEOUT_SECONDS = 2


class _Ids(RandomIdGenerator):
    """A job's span ends last, maybe after a restart, so its ids follow from the job's own."""

    job: trace.SpanContext | None = None

    def generate_trace_id(self) -> int:
        return self.job.trace_id if self.job else super().generate_trace_id()

    def generate_span_id(self) -> int:
        return self.job.span_id if self.job else super().generate_span_id()


class Traces:
    def __init__(self, url: str, journal: Journal, supervisor: Supervisor) -> None:
        self.url, self._journal, self._supervisor = url, journal, supervisor
        self._ids = _Ids()
        # Not the global provider, or the libraries' own spans would leave with ours.
        self._provider = TracerProvider(
            ALWAYS_ON,
            Resource({"service.name": "equerry"}),
            shutdown_on_exit=False,
            id_generator=self._ids,
        )
        endpoint = url.rstrip("/").removesuffix("/v1/traces") + "/v1/traces"
        exporter = OTLPSpanExporter(endpoint, timeout=_TIMEOUT_SECONDS)
        self._provider.add_span_processor(BatchSpanProcessor(exporter))
        self._tracer = self._provider.get_tracer("equerry")

    def close(self) -> None:
        """Sends what is left, so it may block."""
        self._provider.shutdown()

    def hear(self, event: Event) -> None:
        said = event.body
        match event.type:
            case "model_turn":
                facts = {
                    "gen_ai.operation.name": "chat",
                    "gen_ai.request.model": said["model"],
                    "gen_ai.usage.input_tokens": said["tokens_in"],
                    "gen_ai.usage.output_tokens": said["tokens_out"],
                    "equerry.cost": said["cost"],
                }
                self._step(event, f"chat {said['model']}", facts)
            case "tool_result" if event.change:
                # The outcome of a change, whose call has had its span.
                pass
            case "tool_result" | "change_proposed":
                tool = self._supervisor.label(said["tool"])
                facts = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": tool}
                self._step(event, f"execute_tool {tool}", facts, said.get("error", {}).get("code"))
            case "change_status" if said["status"] not in OPEN:
                status = said["status"]
                error = status if status in ("failed", "partial", "unknown") else None
                self._step(event, f"change {status}", {}, error)
            case "job_status" if said["status"] in ENDED and event.job:
                self._job(event, event.job)

    def _job(self, event: Event, id: str) -> None:
        job = self._journal.jobs.get(id)
        facts = job.model_dump(include={"lane", "status", "steps", "cost", "late", "background"})
        facts = {f"equerry.{name}": value for name, value in facts.items()} | {"equerry.job": id}
        self._ids.job = self._context(id)
        try:
            span = self._tracer.start_span(
                "job", Context(), attributes=facts, start_time=_nanoseconds(job.created)
            )
        finally:
            self._ids.job = None
        _end(span, event, job.error if job.failed else None)

    def _step(
        self, event: Event, name: str, facts: dict[str, Any], error: str | None = None
    ) -> None:
        parent = Context()
        if event.job:
            job = trace.NonRecordingSpan(self._context(event.job))
            parent = trace.set_span_in_context(job, parent)
        facts |= {"equerry.change": event.change} if event.change else {}
        start = _nanoseconds(event.time or "") - int(event.body.get("seconds", 0) * 1e9)
        _end(
            self._tracer.start_span(name, parent, attributes=facts, start_time=start), event, error
        )

    def _context(self, id: str) -> trace.SpanContext:
        digest = hashlib.sha256(f"{id} {self._journal.jobs.get(id).created}".encode()).digest()
        return trace.SpanContext(
            int.from_bytes(digest[:16]),
            int.from_bytes(digest[16:24]),
            is_remote=False,
            trace_flags=trace.TraceFlags(trace.TraceFlags.SAMPLED),
        )


def _end(span: trace.Span, event: Event, error: str | None) -> None:
    if error:
        span.set_attribute("error.type", error)
        span.set_status(trace.StatusCode.ERROR)
    span.end(_nanoseconds(event.time or ""))


def _nanoseconds(time: str) -> int:
    return round(datetime.fromisoformat(time).timestamp() * 1000) * 1_000_000
