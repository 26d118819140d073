"""Words for near days in German, French, Spanish, Italian and Dutch. dateparser reads months."""

import re

_MEANINGS = {
    "day after tomorrow": "übermorgen|après-demain|pasado mañana|dopodomani|overmorgen",
    "this morning": "heute morgen|esta mañana|ce matin",
    "morning": "(?:por|de) la mañana|morgens|(?<=tag )morgen|(?<=woch )morgen|"
    "vormittags?|früh|(?:du )?matin",
    "afternoon": "(?:por|de) la tarde|nachmittags?|(?:de )?(?:l')?après-midi",
    "noon": "mittags?|midi",
    "evening": "abends?|(?:du )?soir",
    "tomorrow": "morgen|demain|mañana|domani",
    "today": "heute|aujourd['’]hui|hoy|oggi|vandaag",
    "yesterday": "gestern|hier|ayer|ieri|gisteren",
    "monday": "montag|lundi|lunes|lunedì|maandag",
    "tuesday": "dienstag|mardi|martes|martedì|dinsdag",
    "wednesday": "mittwoch|mercredi|miércoles|mercoledì|woensdag",
    "thursday": "donnerstag|jeudi|jueves|giovedì|donderdag",
    "friday": "freitag|vendredi|viernes|venerdì|vrijdag",
    "saturday": "samstag|sonnabend|samedi|sábado|sabato|zaterdag",
    "sunday": "sonntag|dimanche|domingo|domenica|zondag",
    "week": "woche|semaine|semana|settimana",
    "weekend": "wochenende|week-end",
    "next": "(?:nächste|kommende)[nrs]?|prochaine?|próxim[oa]|prossim[oa]|volgende",
    "this": "diese[nrs]?|cette|esta|questa|deze",
    "last": "letzte[nrs]?|vorige",
    "at": r"(?:à|a las?|alle|om|um)(?= \d)",
    "": r"(?:le|la|el|den)(?= \w)",
}
_ANY = re.compile(rf"\b(?:{'|'.join(f'({words})' for words in _MEANINGS.values())})\b")
_ENGLISH = list(_MEANINGS)


def in_english(words: str) -> str:
    """`words` is in lower case. Others in it stay as they are."""
    words = _ANY.sub(lambda found: _ENGLISH[(found.lastindex or 0) - 1], words)
    # A bare "2h" is more likely a length.
    words = re.sub(
        r"\b(?![0-6] ?h$)(\d\d?) ?h(?: ?(\d\d))?\b", lambda t: f"{t[1]:0>2}:{t[2] or '00'}", words
    )
    return re.sub(r"^(\w+day|week) next(?! week)", r"next \1", " ".join(words.split()))
