"""The tools that propose an SMS or a WhatsApp message."""

import secrets
from typing import TYPE_CHECKING, Annotated, Literal

from assistant.channels import numbers
from assistant.channels.contacts import Contact
from assistant.channels.heard import Heard
from assistant.inside import Asking
from capabilities import messages
from capabilities.changes import Change, Part
from capabilities.errors import EquerryError
from capabilities.facts import Facts
from capabilities.grants import require
from capabilities.messages import TEMPLATE
from capabilities.sources import WhatsAppLine
from capabilities.text import one_line
from mcp_servers.kit.tools import Toolbox, about

if TYPE_CHECKING:
    from assistant.channels.server import MessageServer
else:
    MessageServer = object


Text = Annotated[str, about("The message", pattern=r"\S", max_length=4096)]
box = Toolbox()


@box.tool(
    "change",
    "Send a text message",
    only_adds=True,
    outward=True,
    cues=("text", "sms", "whatsapp"),
    examples={
        "Text +44 7700 900461 that the parcel has come": {
            "to": "+44 7700 900461",
            "text": "The parcel has come.",
        }
    },
)
async def message_send(
    server: MessageServer,
    call: Asking,
    to: Annotated[str, about("A phone number", max_length=100)],
    text: Text,
    channel: Annotated[Literal["sms", "whatsapp"] | None, about("If there are both")] = None,
    line: Annotated[str | None, about("Which of the owner's lines", max_length=100)] = None,
) -> Change:
    """Send an SMS or a WhatsApp message to one person."""
    granted = {n: each.kind for n, each in server.lines.items() if n in call.scope.change}
    kind = {"sms": "twilio", "whatsapp": "whatsapp", None: None}[channel]
    fitting = [
        name for name, its in granted.items() if line in (None, name) and kind in (None, its)
    ]
    if not kind:
        fitting = [name for name in fitting if granted[name] == "twilio"] or fitting
    if len(fitting) != 1:
        known = ", ".join(f"{name} ({its})" for name, its in granted.items())
        raise EquerryError(
            "ambiguous" if fitting else "not_found",
            f"{'Several lines fit' if fitting else 'No line fits'}. Name one in `line`: {known}.",
        )
    name = fitting[0]
    return _change(server, name, numbers.read(to, server.lines[name].number), text, "send")


@box.tool("change", "Answer a caller", only_adds=True, outward=True)
async def message_answer(
    server: MessageServer,
    call: Asking,
    text: Text,
    template: Annotated[bool, about("Whether it is one of the desk's templates")] = False,
) -> Change:
    """Answer whoever a desk's job is about, on the line that they used."""
    if not (heard := call.job and Heard.by(server.journal, call.job.id)):
        raise EquerryError("denied", "Only a desk has a caller to answer. Use message_send.")
    require(call.scope, server.name, "change", [heard.line])
    if not messages.is_number(heard.sender):
        raise EquerryError("invalid_state", "They have no number to write to.")
    change = _change(server, heard.line, heard.sender, text, TEMPLATE if template else "send")
    if not heard.text or heard.kind == "reply":
        return change
    quoted = f"\n\nThey {'said' if heard.call else 'wrote'}: {one_line(heard.text)}"
    return change.model_copy(update={"preview": change.preview + quoted})


def _change(server: MessageServer, name: str, to: str, text: str, action: str) -> Change:
    from assistant.channels import twilio, whatsapp

    line, text = server.lines[name], text.strip()
    contact, template = Contact(server.journal, line, to), None
    noun, most = "an SMS", twilio.MAX_CHARACTERS
    if contact.opted_out:
        raise EquerryError(
            "denied", f"{to} has opted out of messages from {name}. Only their START lifts that."
        )
    if isinstance(line, WhatsAppLine):
        noun, most = "a WhatsApp message", whatsapp.MAX_CHARACTERS
        if not contact.in_window:
            # A variable may hold no line break, nor a run of spaces.
            template, text, most = line.template, " ".join(text.split()), whatsapp.MAX_IN_TEMPLATE
        if not (contact.in_window or template):
            raise EquerryError(
                "denied",
                f"{to} has not written in the last 24 hours, so WhatsApp takes only an approved "
                "template. Send an SMS, or name one with `equerry add whatsapp … --template`.",
            )
    if len(text) > most:
        raise EquerryError("too_large", f"This may have {most:,} characters. Shorten it.")
    head = [f"From: {line.number} ({name})", f"To: {to}"]
    head += [f"Within your template {template}, as they last wrote over a day ago"] * bool(template)
    part = Part(
        server=server.name,
        action=action,
        sources=(name,),
        account=line.identity,
        target=f"message {secrets.token_hex(8)}",
        payload={"text": text, "template": template},
        recipients=(to,),
        undoable=False,
        facts=Facts(wordless=action == TEMPLATE),
    )
    return Change(
        summary=f"Send {noun} to {to}: “{one_line(text, 60)}”",
        preview="\n".join([*head, "", text]),
        format="message",
        parts=(part,),
    )
