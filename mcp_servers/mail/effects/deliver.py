"""Hands a frozen message to the SMTP server once, and sees to one copy in Sent."""

import smtplib
import time
from contextlib import suppress
from datetime import datetime
from email.utils import format_datetime

from capabilities.changes import Change, Part, Receipt
from capabilities.errors import EquerryError
from mcp_servers.kit import tickets
from mcp_servers.kit.blobs import Blobs
from mcp_servers.mail.account import Account
from mcp_servers.mail.effects import drafts
from mcp_servers.mail.effects.letter import Frozen
from mcp_servers.mail.index.sync import Sync
from mcp_servers.mail.store.base import SEEN

# The pauses between looks for the copy that Gmail files itself.
_FILING_SECONDS = (0.5, 1, 2, 4)
# A server may scan a message for minutes before it says that it has taken it (RFC 5321).
_ACCEPTING_SECONDS = 600
_UNSURE = (
    "It is not known whether the mail to {} went out, and it will not be sent again. "
    "Ask a recipient before you send another."
)


def require_smtp(account: Account) -> None:
    if not account.settings.smtp:
        raise EquerryError(
            "denied",
            f"{account.name} has no server to send through. The owner can give one with "
            f"`equerry add mail {account.name} … --smtp URL`.",
        )


def change(account: Account, blobs: Blobs, frozen: Frozen) -> Change:
    require_smtp(account)
    payload = {"blob": blobs.put(frozen.data), "subject": frozen.subject, "sender": frozen.sender}
    part = account.part(
        "send",
        frozen.message_id,
        payload=payload,
        recipients=frozen.recipients,
        undoable=False,
        facts=frozen.facts,
    )
    return Change(
        summary=f"Send to {', '.join(frozen.recipients)}: {frozen.subject}",
        preview=frozen.preview,
        format="mail",
        warnings=frozen.warnings,
        parts=(part,),
    )


def send(account: Account, part: Part, frozen: bytes, now: datetime) -> Receipt:
    # Only the date is added, since a yes may come days after the preview.
    message = f"Date: {format_datetime(now)}\r\n".encode() + frozen
    sender = part.payload.get("sender", account.settings.address)
    with account.login.smtp() as smtp:
        code, reply = smtp.mail(sender)
        if code != 250:
            return _refused(f"the sender {sender}", code, reply)
        replies = {recipient: smtp.rcpt(recipient) for recipient in part.recipients}
        accepted = [who for who, (code, _) in replies.items() if code in (250, 251)]
        refused = [who for who in replies if who not in accepted]
        if not accepted:
            return _refused(", ".join(refused), *replies[refused[0]])
        if smtp.sock:
            smtp.sock.settimeout(_ACCEPTING_SECONDS)
        tickets.use()
        try:
            code, reply = smtp.data(message)
        except smtplib.SMTPDataError as error:
            code, reply = error.smtp_code, str(error.smtp_error).encode()
        except OSError:
            # The server may have taken the message and lost only its reply (RFC 1047).
            code = -1
        unfiled = " No copy could be filed in Sent." * account.settings.sent_copy
        if code == 250:
            tickets.note(_sent(part, accepted, refused, unfiled))
    if code < 0:
        return check(account, part)
    if code != 250:
        return _refused("the message", code, reply)
    try:
        account.follower.run(lambda sync: _file_copy(account, sync, part.target, message))
    except Exception:
        return _sent(part, accepted, refused, unfiled)
    return _sent(part, accepted, refused, "")


def _sent(part: Part, accepted: list[str], refused: list[str], remark: str) -> Receipt:
    text = f"Sent “{part.payload['subject']}” to {', '.join(accepted)}."
    if refused:
        text += f" The server refused {', '.join(refused)}; check those addresses."
    return Receipt(
        status="partial" if refused else "done",
        text=text + remark,
        output={"message_id": part.target, "accepted": accepted, "refused": refused},
    )


def check(account: Account, part: Part) -> Receipt:
    """A copy in Sent proves a send. Its absence proves nothing."""

    def holder(sync: Sync) -> str | None:
        folder = drafts.special_folder(account, sync, "sent", make=False)
        if folder:
            sync.store.tidy(folder)
        return folder if drafts.held(sync, folder, part.target) else None

    recipients = ", ".join(part.recipients)
    with suppress(EquerryError):
        if folder := account.follower.run(holder):
            # The copy does not say which recipients the server refused.
            if (noted := tickets.noted()) and noted.status == "partial":
                return _sent(part, noted.output["accepted"], noted.output["refused"], "")
            text = f"Sent “{part.payload['subject']}” to {recipients}: its copy is in {folder}."
            return Receipt(status="done", text=text, output={"message_id": part.target})
    return Receipt(status="unknown", text=_UNSURE.format(recipients))


def _file_copy(account: Account, sync: Sync, message_id: str, message: bytes) -> None:
    """Some providers file a copy of their own, and a second would stay."""
    ours = account.settings.sent_copy
    folder = drafts.special_folder(account, sync, "sent", make=ours)
    for pause in (0, *_FILING_SECONDS * (sync.store.labels and ours)):
        time.sleep(pause)
        if drafts.held(sync, folder, message_id):
            return
    if folder and ours:
        sync.store.append(folder, message, SEEN)
        with suppress(EquerryError):
            sync.catch_up([folder], 1)


def _refused(what: str, code: int, reply: bytes) -> Receipt:
    reason = reply.decode(errors="replace")[:200]
    text = f"Nothing was sent: the server refused {what} ({code} {reason}). Correct it and retry."
    return Receipt(status="failed", text=text)
