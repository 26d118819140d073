"""What code can tell from the words of a request. The rules know English, and pass the rest."""

import re

from mcp_servers.kit import dates, words

ADDRESS = re.compile(r"[\w.+'-]{1,64}@[\w-]+(?:\.[\w-]+)+")
# A file's name, or a path. Not 7.30pm or 3/4.
PATH = re.compile(r"(?<![\w~./-])[\w~./-]*(?:\w\.[A-Za-z]\w{0,4}\b|[^\W\d]/[\w./-]*(?<!\.))")

_ASKING = re.compile(r"\W*(?:wh(?:at|en|ere|ich|o|om|ose)|how(?! about))\b", re.IGNORECASE)
_CHECKING = re.compile(
    r"\W*(?:is|are|am|was|were|does|did|has|any\w*|(?:do|have|can|may|must|should) (?:i|we))\b",
    re.IGNORECASE,
)
_OF_MAIL = re.compile(
    r"\b(?:e?-?mail\w*|messages?|inbox|wrote|writ(?:e|ten)|sen[dt]|unread|heard?)\b", re.IGNORECASE
)
_NUMBER = r"\d+(?:\.\d)?|an?|one|two|three|four|five|six|half an"
_LENGTH = re.compile(rf"\b(?:{_NUMBER}) ?(?:hours?|minutes?|mins?)\b", re.IGNORECASE)
# Words that are in a question, and seldom in the passage that answers it.
_FRAMING = """am any anything called check forgot get got give go goes going had has know let like
long look many mine must name need next number often remind see should soon take takes they time
up want whats whom whose would"""
_VAGUE = words.FILLER | frozenset(_FRAMING.split())


def is_english(goal: str) -> bool:
    return not words.FILLER.isdisjoint(re.findall(r"\w+", goal.lower()))


def asks_for_a_fact(goal: str) -> bool:
    """It starts with what, when or the like, and is no more than that question."""
    return bool(_ASKING.match(goal)) and _is_one_clause(goal)


def is_question(goal: str) -> bool:
    return bool(_ASKING.match(goal) or _CHECKING.match(goal)) and _is_one_clause(goal)


def _is_one_clause(goal: str) -> bool:
    return not re.search(r"[,;:?!\n]\s*\w|\. \w|\bthen\b", re.sub(r"\d[,:]\d", "", goal))


def asks_for_a_change(goal: str) -> bool:
    """One of its clauses starts with an order to send, store or book something."""
    verbs = (
        "send|e?-?mail|forward|draft|reply|save|store|append|add|put|create|book|schedule|remember"
    )
    return bool(re.search(rf"(?:^|[.,;]|\b(?:and|then|please|you))\s*(?:{verbs})\b", goal, re.I))


def only_looks(goal: str) -> bool:
    """A single order to show or gather something, and no place named to put it."""
    order = re.sub(
        r"(?i)^\W*(?:(?:before|after|for|ahead of)\b[^,]{1,80}, )?(?:please )?", "", goal
    )
    verbs = r"list|show|gather|collect|extract|pull|summari[sz]e|sum up|condense|boil|count"
    further = re.search(r"\b(?:and|into|to|in|as) \S*\.\w|\b(?:and|into|folder)\b", order)
    return bool(re.match(rf"(?i)(?:{verbs})\b", order)) and _is_one_clause(order) and not further


def wants_a_draft(goal: str) -> bool:
    """It says that a mail is not to go out yet."""
    kept = r"\b(?:as a draft|as drafts|without sending|(?:do not|don['\u2019]t) send (?:it|yet))\b"
    kept += r"|\bfor me to (?:check|review|read|approve|look|send)\b|^\W*(?:please )?draft\b"
    return bool(re.search(kept, goal, re.IGNORECASE))


def wants_a_part(goal: str) -> bool:
    """To have something picked out of a text, or the text cut down."""
    picking = r"\b(?:extract|pull|pick out|list (?:the|all|every)|condense|boil|shorten)\b"
    return bool(re.search(picking, PATH.sub("", goal), re.IGNORECASE))


def is_about_mail(goal: str) -> bool:
    return bool(_OF_MAIL.search(goal))


def seeks_a_document(goal: str) -> bool:
    """It asks which document, and not what one says."""
    sought = r"(?:which|what|find|search for|where is|is there|have)(?: (?:the|an?|any|my|me|all))*"
    return bool(re.search(rf"\b{sought}(?: \w+)? (?:file|doc(?:ument)?|note)s?\b", goal, re.I))


def has_two_parts(goal: str) -> bool:
    return bool(re.search(r"\b(?:and|then|also)\b|[.;] \w", goal)) or not is_english(goal)


def refers_back(goal: str) -> bool:
    """Its object is something that came up before."""
    pronoun = (
        r"\b(?:it|them|th(?:at|is|ose|ese)(?= *(?:\W*$|[,:]|one|file|e?mail|event|to ))|one)\b"
    )
    return bool(re.search(pronoun, " ".join(goal.split()[:6]), re.I)) or not is_english(goal)


def wants_an_alarm(goal: str) -> bool:
    """A reminder for a time of day, as against a task with a deadline."""
    clock = r"\bat (?:\d|noon|midnight|half|one|two|three|four|five|six|seven|eight|nine|ten|eleven"
    clock += r"|twelve)|\bin (?:\w+ ){1,3}(?:min|hour)"
    return bool(re.search(r"(?i)\bremind me\b", goal) and re.search(clock, goal, re.IGNORECASE))


def wants_a_fresh_file(goal: str) -> bool:
    fresh = r"\b(?:new|creat|mak|sav|start|called|call it|named|titled|overwrit|replac|empt)"
    return bool(re.search(fresh, goal, re.I)) or not is_english(goal)


def means_several(goal: str) -> bool:
    many = r"\b(?:all|every\w*|both|each|these|those|them|and|e?mails|messages|newsletters)\b"
    return bool(re.search(many, goal, re.IGNORECASE)) or not is_english(goal)


def paths(text: str) -> list[str]:
    return PATH.findall(ADDRESS.sub(" ", text))


def lengths(text: str) -> list[str]:
    return _LENGTH.findall(text)


def moments(text: str) -> list[str]:
    """Date phrases. A day and a time that stand apart are put together."""
    # In 9-10am, the first number is a time too.
    text = re.sub(
        r"(?<![\d:-])(\d\d?(?::\d\d)?) ?(?:-|\u2013|to) ?(\d\d?)((?::\d\d)? ?([ap]m))\b",
        _both_timed,
        text,
    )
    found = dates.phrases(text)
    timed = [bool(re.search(r"\d:\d|\d ?[ap]\.?m|\bat \d|noon\b|o'clock", f)) for f in found]
    if len(found) == 2 and timed.count(True) == 1:
        day, time = found[timed.index(False)], found[timed.index(True)]
        if re.fullmatch(r"(?:at )?(?:[\d:.]+ ?(?:[ap]\.?m\.?|o'clock)?|noon)", time):
            return [f"{day} {time}"]
    return found


def _both_timed(span: re.Match[str]) -> str:
    wraps = int(span[1].partition(":")[0]) % 12 > int(span[2]) % 12
    half = {"am": "pm", "pm": "am"}[span[4]] if wraps else span[4]
    return f"{span[1]}{half} to {span[2]}{span[3]}"


def key_words(text: str) -> list[str]:
    """Those that say what a request is about."""
    found = re.findall(r"\w+", re.sub(r"['\u2019]\w{1,2}\b", "", words.fold(text)))
    return list(dict.fromkeys(word for word in found if word not in _VAGUE))[: words.MAX_TERMS]
