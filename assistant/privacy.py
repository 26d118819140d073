"""What goes to a remote model: what may not, and the record of what did."""

import json
from collections.abc import Iterator
from typing import Any
from urllib.parse import urlsplit

from assistant.config import Config, ModelConfig
from assistant.journal import Journal, blanks
from assistant.journal.events import Event
from assistant.journal.jobs import Job
from assistant.models.protocol import Prompt
from capabilities.errors import EquerryError
from capabilities.privacy import is_local_only, private_paths
from capabilities.text import mail_label, one_line


def local_only(config: Config) -> list[str]:
    return [name for name, source in config.sources.items() if source.local_only]


def local_places(config: Config) -> list[str]:
    """The local-only sources, and the files of those accounts, which a folder may take in."""
    return list(dict.fromkeys([*local_only(config), *private_paths(config.sources)]))


def has_read_local_only(journal: Journal, config: Config, conversation: str) -> bool:
    """Whether it has read a source that was local-only then, or is now."""
    journal.jobs.note_local_only(local_places(config))
    labels = journal.jobs.labels(conversation)
    return any(marked or is_local_only(name, config.sources) for name, marked in labels.items())


def release(journal: Journal, job: Job, name: str, model: ModelConfig, prompt: Prompt) -> None:
    """Refuse a request to a remote model, or record it. Send it with no await in between."""
    if any(journal.jobs.labels(job.conversation).values()):
        raise EquerryError(
            "denied",
            f"This conversation has read a local-only source, so it cannot go to {name}, "
            "a remote model. Use a local model, or start a new conversation.",
        )
    jobs = [*prompt.jobs, job.id]
    # Only what is new is looked through, or work over many items would slow with each.
    last = journal.events.last_request(job.id)
    after, known = 0, []
    if last and last.body.get("jobs") == jobs:
        after, known = last.seq or 0, last.body["sources"]
    sources = {*known, *(source for id in jobs for source in journal.jobs.sources(id, after))}
    # The items follow from the jobs' own events. Named here, they would outlive `forget`.
    said = {
        "model": name,
        "provider": model.provider,
        "provider_model": model.model,
        "host": urlsplit(model.address).netloc,
        "bytes": sum(len(text.encode(errors="replace")) for text in _texts(prompt)),
        "jobs": jobs,
        "sources": sorted(sources),
    }
    journal.events.record("model_request", said, job=job.id)


def _texts(prompt: Prompt) -> Iterator[str]:
    yield from (prompt.system, *(json.dumps(tool.as_function()) for tool in prompt.tools))
    for exchange in prompt.exchanges:
        yield exchange.request
        for step in exchange.steps:
            yield from (step.turn.text, *(json.dumps(call.arguments) for call in step.turn.calls))
            yield from (result.content for result in step.results)


class Items:
    """The files, mails and events whose content or names a request held."""

    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        # For each job, its items, and the event that first brought each.
        self._brought: dict[str, dict[tuple[str, str], int]] = {}

    def of(self, request: Event) -> list[dict[str, str]]:
        held = (
            item
            for job in request.body["jobs"]
            for item, seq in self._of_job(job).items()
            if seq < (request.seq or 0)
        )
        return [{"kind": kind, "name": name} for kind, name in dict.fromkeys(held)]

    def _of_job(self, job: str) -> dict[tuple[str, str], int]:
        if job not in self._brought:
            brought = self._brought[job] = {}
            for event in self._journal.events.read(job=job):
                for item in self._in(event):
                    brought.setdefault(item, event.seq or 0)
        return self._brought[job]

    def _in(self, event: Event) -> Iterator[tuple[str, str]]:
        said = event.body
        if event.erased:
            # A job that is not forgotten may still have lost its summary of one that is.
            yield from [("job", f"{event.job} {blanks.TEXT}")] * (event.type == "job_created")
        elif event.type == "preferences":
            yield from (("memory", _remembered(each)) for each in said["memories"])
        elif event.type == "change_proposed":
            yield "change", one_line(said["summary"])
        elif event.type == "tool_result" and "error" in said:
            # A refusal may list candidates by name.
            yield "refusal", one_line(said["error"]["message"], 300)
        elif event.type == "tool_result" and not (event.change or said["tool"].startswith("job_")):
            named = list(_named(said["result"], said["tool"].partition("_")[0]))
            yield from named or [("result", f"of {said['tool']}")]
        elif event.type == "receipt" and said["output"].get("output"):
            yield "result", f"of the command in change {event.change}"


def _remembered(item: dict[str, Any]) -> str:
    return f"“{one_line(str(item['text']), 80)}” ({item['id']})"


def _named(value: Any, server: str) -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        if "path" in value:
            yield "folder" if value.get("type") == "folder" else "file", value["path"]
        elif "subject" in value:
            sender = value.get("sender")
            label = mail_label(value["subject"], sender) if sender else f"“{value['subject']}”"
            yield "mail", f"{label.removeprefix('the mail ')} ({value.get('id')})"
        elif "title" in value:
            yield "event", f"{one_line(value['title'], 80)} ({value.get('start') or 'a task'})"
        elif "address" in value:
            yield "person", value["address"]
        elif server == "memory" and {"id", "text"} <= value.keys():
            yield "memory", _remembered(value)
        elif "name" in value:
            attached = server == "mail" and ("text" in value or "size" in value)
            yield "attachment" if attached else "name", value["name"]
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _named(each, server)
