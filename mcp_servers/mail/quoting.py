"""Folds away the earlier mails that a reply repeats. When in doubt, text stays in view."""

import re

from capabilities.text import count
from mcp_servers.kit.mime import Mail

# A quotation among the writer's own words keeps this many lines, from its end.
_KEPT_LINES = 6

_PREFIX = r"(?i)\s*(?:\[[^\]]{{0,40}}\]\s*){{0,3}}(?:{})(?:\[\d+\])?\s*[:：]"
_REPLY = re.compile(_PREFIX.format("re|aw|sv|antw|res|rif|odp|回复|回覆|答复|회신"))
_FORWARD = re.compile(_PREFIX.format("fwd?|wg|tr|rv|enc|vb|vs|vl|i|pd|doorst|转发|轉寄|転送|전달"))
_FORWARDED = re.compile(r"(?i)forwarded|weitergeleitet|transféré|réexpédié|reenviado|inoltrato")
_WROTE = re.compile(
    r"(?i)wrote|writes|schrieb|écrit|escribió|ha scritto|schreef|escreveu|skrev|napisał|писал|"
    r"пишет|写道|書きました|작성|@"
)
# Outlook marks no quoted line. It repeats the earlier mail's headers, often under a rule.
_RULE = re.compile(r"-{2,8} ?[^-]{4,40} ?-{2,8}|_{10,}|-{10,}")
_FIELD = r"\*?(?:{})\s?[:：]"
_FROM = re.compile(
    _FIELD.format("From|Von|De|Da|Van|Från|Fra|Od|От|发件人|寄件者|差出人|보낸 사람")
)
_SENT = re.compile(
    _FIELD.format(
        "Sent|Date|Gesendet|Datum|Envoyé|Enviad[oa](?: el| em)?|Inviato|Data|Verzonden|Skickat|"
        "Sendt|Wysłano|Отправлено|发送时间|寄件日期|送信日時|보낸 날짜"
    )
)
# What the reader of a mail adds after its text.
_ADDED = re.compile(
    r"--- (?:Enclosed message|(?:Invitation|Cancelled|Answer to an .*|Event): .*) ---"
)
_MARKER = re.compile(r"\[[\d,]+ quoted lines? folded]")


def is_reply(subject: str) -> bool:
    return bool(_REPLY.match(subject))


def is_forward(subject: str) -> bool:
    return bool(_FORWARD.match(subject))


def folded(mail: Mail) -> tuple[str, int]:
    """The body with its history folded, and how many lines that hides.

    In a forward, or a mail that answers nothing, quoted text is the content, and stays.
    """
    lines = mail.body.split("\n")
    added = next((at for at, line in enumerate(lines) if _ADDED.fullmatch(line)), len(lines))
    replying = mail.references or is_reply(mail.subject)
    if is_forward(mail.subject):
        return mail.body, 0
    kept: list[str] = []
    hidden = at = 0
    while at < added:
        stop = _quotation_end(lines, at, added)
        if len(lines[at]) < 60 and _FORWARDED.search(lines[at]) and _heads(lines, at):
            break
        if replying and _starts_history(lines, at):
            stop, cut = added, added - at
        elif stop > at:
            following = next((lines[n] for n in range(stop, added) if lines[n].strip()), "--")
            introduced = any(map(_attribution, lines[max(0, at - 3) : at]))
            whole = introduced and following.rstrip() == "--"
            cut = stop - at if whole else max(0, stop - at - _KEPT_LINES) * bool(replying)
        else:
            stop, cut = at + 1, 0
        kept += [f"[{count(cut, 'quoted line')} folded]"] * (cut > 0) + lines[at + cut : stop]
        hidden, at = hidden + cut, stop
    kept += lines[at:]
    return ("\n".join(kept), hidden) if hidden and any(map(_is_own, kept)) else (mail.body, 0)


def asks(mail: Mail) -> bool:
    """Whether the writer's own words have a question mark."""
    text = re.sub(r"https?://\S+", "", "\n".join(filter(_is_own, folded(mail)[0].split("\n"))))
    return bool(re.search("[?？؟]", text + mail.subject * (not is_reply(mail.subject))))


def own_words(mail: Mail) -> str:
    """What the writer typed, with no quotation or signature. Here, when in doubt, text goes."""
    lines = [] if is_forward(mail.subject) else mail.body.split("\n")
    if any(map(_ADDED.fullmatch, lines)):
        return ""
    kept: list[str] = []
    for at, line in enumerate(lines):
        bare = line.strip()
        if bare == "--" or _RULE.fullmatch(bare) or _FROM.match(bare):
            break
        if _FORWARDED.search(bare) and _heads(lines, at):
            break
        if _attribution(line):
            # A long one is wrapped, and starts with the date.
            if kept and re.search(r"\d{4}|\d:\d\d", kept[-1]):
                kept.pop()
            following = (lines[n].strip() for n in range(at + 1, len(lines)))
            if not next(filter(None, following), "").startswith(">"):
                break
        elif not bare.startswith(">"):
            kept.append(line.rstrip())
    return re.sub(r"\n{3,}", "\n\n", "\n".join(kept)).strip()


def _is_own(line: str) -> bool:
    return bool(line.strip()) and not (line[0] == ">" or _MARKER.match(line) or _attribution(line))


def _attribution(line: str) -> bool:
    """Whether this line says who wrote a quotation."""
    return line.rstrip().endswith((":", "：")) and bool(_WROTE.search(line))


def _heads(lines: list[str], at: int) -> bool:
    """Whether another mail's headers follow this line."""
    return any(_FROM.match(line.lstrip("> ")) for line in lines[at + 1 : at + 5])


def _quotation_end(lines: list[str], start: int, end: int) -> int:
    """Where the run of quoted lines from `start` ends. Blank lines inside do not end it."""
    stop = start
    for at in range(start, end) if lines[start][:1] == ">" else ():
        if lines[at][:1] == ">":
            stop = at + 1
        elif lines[at].strip():
            break
    return stop


def _starts_history(lines: list[str], at: int) -> bool:
    ruled = bool(_RULE.fullmatch(lines[at].strip()))
    if not ruled and not _FROM.match(lines[at]):
        return False
    head = [line for line in lines[at + ruled : at + 14] if line.strip()][:8]
    if not head or not _FROM.match(head[0]) or not any(map(_SENT.match, head[1:4])):
        return False
    # A journey has a From and a Date too. And lines marked as quoted may have an answer below.
    mailed = ruled or "@" in head[0] or _SENT.match(head[1])
    return bool(mailed) and not any(line[:1] == ">" for line in head)
