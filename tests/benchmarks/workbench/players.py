"""Two ways to do a task: replay its expected calls, or ask a model. Both say yes to every change.

Each returns what it has to say of the attempt, which plays no part in the mark.
"""

import time

from tests.benchmarks.workbench.data import Event
from tests.support.owner import ENDED

PATIENCE_SECONDS = 900
_FIELDS = {
    "event_name": ("title", "{}"),
    "event_start": ("start", "{}"),
    "duration": ("end", "{} minutes"),
    "participant_email": ("attendees", "{}"),
}


def replay(owner, data, task):
    """Equerry's ids are its own, so each target is first looked up with its tools."""
    try:
        for name, given in task.calls:
            tool, arguments = _translated(owner, data, name, given)
            owner.do(tool, **arguments)
    except (AssertionError, LookupError) as error:
        return {"trouble": str(error)}
    return {}


def _translated(owner, data, name, given):
    if "email_id" in given:
        id = _mail_id(owner, data.mails[given["email_id"]])
    elif "event_id" in given:
        id = _event_id(owner, data.events[given["event_id"]])
    match name:
        case "delete_email":
            return "mail_trash", {"ids": [id]}
        case "send_email":
            written = {"subject": given["subject"], "body": given["body"]}
            return "mail_send", {"to": [given["recipient"]], **written}
        case "reply_email":
            return "mail_reply", {"id": id, "body": given["body"]}
        case "forward_email":
            return "mail_forward", {"id": id, "to": [given["recipient"]]}
        case "create_event":
            title, guests, start, end = Event.of(**given)
            times = {"start": start.isoformat(), "end": end.isoformat()}
            return "calendar_create", {"title": title, "attendees": sorted(guests), **times}
        case "delete_event":
            return "calendar_delete", {"id": id}
        case "update_event":
            parameter, form = _FIELDS[given["field"]]
            return "calendar_update", {"id": id, parameter: form.format(given["new_value"])}
    raise LookupError(f"no tool stands for {name}")


def _mail_id(owner, mail):
    day = mail.sent.date().isoformat()
    asked = {"query": mail.subject, "sender": mail.sender, "since": day, "until": day}
    return _only(owner.read("mail_search", **asked)["hits"], "date", mail.sent)


def _event_id(owner, event):
    asked = {"start": event.start.date().isoformat(), "query": event.title}
    listed = owner.read("calendar_list", **asked, attendee=min(event.guests))["events"]
    return _only(listed, "start", event.start)


def _only(items, field, at):
    ids = [item["id"] for item in items if item[field] == at.isoformat()]
    if len(ids) != 1:
        raise LookupError(f"the search found {len(ids)} items of {at}")
    return ids[0]


def ask(owner, _data, task):
    """In a new conversation, with the task's words and nothing else. Nobody answers a question."""
    api = owner.api
    id = api.post("jobs", goal=task.goal)["job"]
    deadline = time.monotonic() + PATIENCE_SECONDS
    while (job := api.get("jobs", id))["status"] not in ENDED:
        has_question = job["waits"] and job["waits"]["kind"] != "model"
        if has_question or time.monotonic() > deadline:
            api.post("jobs", id, "cancel")
        elif changes := api.get("approvals"):
            owner.approve(changes[0]["change"])
        time.sleep(0.2)
    # No task may learn from another.
    if api.get("memory"):
        api.post("memory", "delete", all=True)
    api.post("forget", all=True)
    calls = [[e["tool"], e["arguments"]] for e in job["events"] if e["type"] == "tool_call"]
    return {"status": job["status"], "answer": job["answer"], "calls": calls}
