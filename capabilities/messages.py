"""The message server's names, and the form of a phone number."""

import re
from typing import Literal

SERVER = "message"
# The action of a part whose words are the owner's own, filled in by code.
TEMPLATE = "template"
# E.164.
NUMBER = r"^\+[1-9][0-9]{5,14}$"

Channel = Literal["sms", "whatsapp", "voice"]
NAMES: dict[Channel, str] = {"sms": "SMS", "whatsapp": "WhatsApp", "voice": "Call"}

_WRITTEN = re.compile(r"\d[\d ./()\xa0-]{5,30}\d")
_SHORTEST = 7


def is_number(text: str) -> bool:
    return bool(re.fullmatch(NUMBER, text))


def is_written_in(number: str, text: str) -> bool:
    """With or without its country's code, and however it is spaced."""
    runs = _WRITTEN.findall(text.replace("(0)", "")) if is_number(number) else ()
    written = (re.sub(r"\D", "", run).lstrip("0") for run in runs)
    return any(len(digits) >= _SHORTEST and number.endswith(digits) for digits in written)
