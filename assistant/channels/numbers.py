"""Phone numbers as people write them. One with no country's code is from that of a line."""

import re
import unicodedata

from capabilities.errors import EquerryError
from capabilities.text import one_line


def read(text: str, beside: str | None = None) -> str:
    """In E.164. `beside` is the number of the line."""
    import phonenumbers

    plain = unicodedata.normalize("NFKC", text).strip().strip("'\"=").removeprefix("whatsapp:")
    # A spreadsheet may have taken it for an amount.
    plain = re.sub(r"^00(?=[1-9])", "+", re.sub(r"(?<=\d{7})[.,]0$", "", plain))
    try:
        if re.search(r"[A-Za-z]", plain.removeprefix("tel:")):
            raise ValueError
        number = phonenumbers.parse(plain, _region(beside))
        reason = phonenumbers.is_possible_number_with_reason(number)
        if reason != phonenumbers.ValidationResult.IS_POSSIBLE or number.extension:
            raise ValueError
    except (ValueError, phonenumbers.NumberParseException):
        raise EquerryError(
            "invalid_argument",
            f"{one_line(text, 40)!r} is not one phone number. Write it like +44 7700 900123.",
        ) from None
    return phonenumbers.format_number(number, phonenumbers.PhoneNumberFormat.E164)


def found_in(text: str, beside: str) -> set[str]:
    import phonenumbers

    found = phonenumbers.PhoneNumberMatcher(text, _region(beside), phonenumbers.Leniency.POSSIBLE)
    form = phonenumbers.PhoneNumberFormat.E164
    return {phonenumbers.format_number(each.number, form) for each in found}


def _region(number: str | None) -> str | None:
    import phonenumbers

    try:
        code = phonenumbers.parse(number or "").country_code
    except phonenumbers.NumberParseException:
        return None
    return phonenumbers.region_code_for_country_code(code or 0)
