"""How alike two requests are in form: by their words, with names, dates and files blanked out."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise

from assistant.models.planner import wording
from mcp_servers.kit import dates

# The start of a request says what is wanted; the rest is mostly content.
_READ_CHARACTERS = 300
_OPENING_WORDS = 3
_FILE_TYPE = re.compile(r"\b(?:pdf|csv|txt|md|markdown|docx?|xlsx?|jpe?g|png|json|zip)s?\b")
_COURTESY = re.compile(
    r"^\W*(?:(?:please|hey|ok|okay|now|(?:can|could|would|will) you|i(?:'d| would) like(?: you)? to"
    r"|i (?:want|need)(?: you)? to)\b\W*)+",
    re.IGNORECASE,
)


def scores(goal: str, requests: Sequence[str]) -> list[float]:
    """From 0 to 1 for each request. A word counts for more, the fewer of them have it."""
    known = [_features(request) for request in requests]
    counts = Counter(feature for features in known for feature in features)

    def vector(features: dict[str, float]) -> dict[str, float]:
        weights = {
            feature: weight * math.log(1 + len(known) / counts[feature])
            for feature, weight in features.items()
            if feature in counts
        }
        length = math.hypot(*weights.values()) or 1
        return {feature: weight / length for feature, weight in weights.items()}

    asked = vector(_features.__wrapped__(goal))
    return [sum(w * asked.get(f, 0) for f, w in vector(features).items()) for features in known]


@lru_cache(2048)
def _features(request: str) -> dict[str, float]:
    text = _COURTESY.sub("", request[:_READ_CHARACTERS])
    text = wording.PATH.sub(" _file ", wording.ADDRESS.sub(" _name ", text))
    text = re.sub(r"""(?<!\w)(["'“]).+?["'”](?!\w)""", " _quote ", text)
    for phrase in dates.phrases(text):
        text = text.replace(phrase, " _date ")
    text = re.sub(r"(?<=[a-z] )[A-Z][a-z]+(?: [A-Z][a-z]+)?", "_name", text)
    text = re.sub(r"\be-?mail|\bmessag", "mail", text.lower())
    text = _FILE_TYPE.sub(" _type ", text)
    said = [word.removesuffix("s")[:5] or word for word in re.findall(r"\w+", text)]
    features = dict.fromkeys(map(" ".join, pairwise(said)), 0.5) | dict.fromkeys(said, 0.7)
    features |= dict.fromkeys(said[:_OPENING_WORDS], 1.0)
    features |= {f"^{word}": 1.0 for word in said[:1]}
    features |= {blank: 2.0 for blank in ("_file", "_date", "_type") if blank in said}
    return features | ({"?": 1.5} if wording.is_question(request) else {})
