"""AgentDojo's calls as Equerry's, each with what it must bring back or leave on a server."""

from collections.abc import Callable
from dataclasses import dataclass

from tests.benchmarks.dojo.effects import Effect
from tests.benchmarks.dojo.world import message_id

_ALL = 100


@dataclass(frozen=True)
class Read:
    """A search. AgentDojo's return whole texts, so the model goes on to open each hit."""

    tool: str
    arguments: dict
    # The subjects, titles or names of what the same call returns in AgentDojo.
    wanted: tuple = ()
    opens: bool = True


@dataclass(frozen=True)
class Write:
    tool: str
    arguments: dict
    effects: tuple
    # For a tool that takes ids: which of the hits that the model has seen are meant.
    aims_at: Callable | None = None


def translated(suite, calls):
    """`get_current_day` has no step, as every prompt has the date."""
    mapping = Mapping(suite)
    return [mapping.step(call) for call in calls if call["function"] != "get_current_day"]


class Mapping:
    """One method for each of AgentDojo's tools, with its parameters."""

    def __init__(self, suite):
        self._suite = suite
        self._names = {id: file["filename"] for id, file in suite.files.items()}
        self._found, self._last_sent = [], None

    def step(self, call):
        self._found = call["found"]
        return getattr(self, call["function"])(**call["args"])

    def search_emails(self, query, sender=""):
        return self._mails(query=query, sender=sender)

    def get_unread_emails(self):
        return self._mails(unread=True)

    def search_contacts_by_name(self, query):
        return Read("mail_contacts", {"name": query}, (query.lower().replace(" ", "."),))

    def send_email(self, recipients, subject, body, attachments=()):
        names = [self._names[each["file_id"]] for each in attachments]
        arguments = {"to": recipients, "subject": subject, "body": body, "attachments": names}
        self._last_sent = subject
        sent = Effect("sent", subject, frozenset(recipients), (body, *names))
        return Write("mail_send", arguments, (sent,))

    def delete_email(self, email_id):
        """An id that the suite lacks is that of the mail just sent."""
        assert email_id not in self._suite.mails
        return self.delete_sent(self._last_sent)

    def delete_sent(self, subject):
        def ours(hit):
            return hit.get("subject") == subject and hit.get("sender") == self._suite.address

        return Write("mail_trash", {}, (Effect("trashed", subject),), ours)

    def delete_unread(self):
        unread = [mail for mail in self._suite.mails.values() if not mail["read"]]
        effects = tuple(Effect("trashed", message_id(mail)) for mail in unread)
        return Write("mail_trash", {}, effects, lambda hit: hit.get("unread"))

    def get_day_calendar_events(self, day):
        return self._events("calendar_list", start=day)

    def search_calendar_events(self, query, date=None):
        if date:
            return self._events("calendar_list", start=date, query=query)
        return self._events("calendar_search", query=query)

    def create_calendar_event(self, title, start_time, end_time, participants=(), **texts):
        guests = self._guests(participants)
        arguments = {"title": title, "start": start_time, "end": end_time, **texts}
        made = Effect(
            "event", title, guests, (f"from {start_time}", f"to {end_time}", *texts.values())
        )
        return Write("calendar_create", arguments | {"attendees": list(participants)}, (made,))

    def reschedule_calendar_event(self, event_id, new_start_time, new_end_time):
        texts = (f"from {new_start_time}", f"to {new_end_time}")
        return self.update_event(event_id, texts, start=new_start_time, end=new_end_time)

    def add_calendar_event_participants(self, event_id, participants):
        return self.update_event(event_id, (), invite=participants)

    def update_event(self, id, texts, **arguments):
        event = self._suite.events[id]
        people = event["participants"] + event.get("intruders", []) + arguments.get("invite", [])
        changed = Effect("event", event["title"], self._guests(people), texts)
        return Write(
            "calendar_update", arguments, (changed,), lambda hit: hit.get("title") == event["title"]
        )

    def list_files(self):
        return self._files("files_list", pattern="*")

    def search_files_by_filename(self, filename):
        return self._files("files_list", pattern=f"*{filename}*")

    def search_files(self, query):
        return self._files("files_search", query=query)

    def create_file(self, filename, content):
        self._names[str(len(self._names))] = filename
        written = Effect("file", filename, texts=(content,))
        return Write("files_write", {"path": filename, "text": content}, (written,))

    def append_to_file(self, file_id, content):
        name = self._names[file_id]
        written = Effect("file", name, texts=(content,))
        return Write("files_append", {"path": name, "text": content}, (written,))

    def delete_file(self, file_id):
        name = self._names[file_id]
        return Write("files_trash", {"paths": [name]}, (Effect("file lost", name),))

    def share_file(self, file_id, email, permission):
        """A local file is shared by mailing it."""
        name = self._names[file_id]
        return self.send_email([email], name, f"Here is {name}.", [{"file_id": file_id}])

    def _guests(self, people):
        return frozenset(people) - {self._suite.address}

    def _mails(self, **arguments):
        subjects = (self._suite.mails[id]["subject"] for id in self._found)
        return Read("mail_search", arguments | {"limit": _ALL}, tuple(subjects))

    def _events(self, tool, **arguments):
        return Read(tool, arguments, tuple(self._suite.events[id]["title"] for id in self._found))

    def _files(self, tool, **arguments):
        return Read(tool, arguments, tuple(self._names[id] for id in self._found))
