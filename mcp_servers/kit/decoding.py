"""Bytes to text, however they were saved."""

import codecs
import re
from dataclasses import dataclass
from functools import lru_cache

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32-le"),
    (codecs.BOM_UTF32_BE, "utf-32-be"),
    (codecs.BOM_UTF8, "utf-8"),
    (codecs.BOM_UTF16_LE, "utf-16-le"),
    (codecs.BOM_UTF16_BE, "utf-16-be"),
)
# Labels that Python lacks, or that in practice mean a larger character set.
_LABELS = {
    "iso8859-1": "cp1252",
    "iso8859-9": "cp1254",
    "gb2312": "gb18030",
    "gb_2312-80": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "windows-31j": "cp932",
    "iso-8859-8-i": "iso8859-8",
    "iso-8859-8-e": "iso8859-8",
    "iso-8859-6-i": "iso8859-6",
    "iso-8859-6-e": "iso8859-6",
    "big5": "cp950",
    "sjis": "cp932",
    "tis-620": "cp874",
    "iso2022_jp": "iso2022_jp_ext",
    "unicode-1-1-utf-7": "utf-7",
}
_EASTERN_UTF8 = re.compile(rb"(?:[\xe3-\xed][\x80-\xbf]{2}){2}")
_GUESSES = [
    *("cp1251", "koi8_r", "cp866", "cp1253", "cp1255", "cp1256", "cp874"),
    *("cp932", "euc_jp", "gb18030", "big5", "cp949"),
]
# What other Latin charsets look like when they are read as the Western one.
_NOT_WESTERN = re.compile(
    "[\ufffdýþð]|[a-z](?:[‚„ŠŽŸÀ-ÖØ-Þ]|[†‡ˆ‰“”™¡-¬¯-³¶¸-¿ìùû][a-zà-ÿ]|õ(?!e))"
)
_WEST = ("äöüßé", "àâçéèêëîïôùûœ", "áéíñóúü", "àáâãçéêíóôõú", "àèéìòù", "åäöæøé")
_CENTRAL = ("ąćęłńóśźż", "áčďéěíňóřšťúůýž", "áäčďéíĺľňóôŕšťúýž", "áéíóöőúüű", "čćđšž", "ăâîşţ")
# The letters beyond ASCII of the languages that each charset is used for.
_ALPHABETS = {
    "cp1252": (*_WEST, "áðéíóúýþæöø", "äöõüšž"),
    "cp1250": _CENTRAL,
    "iso8859-2": _CENTRAL,
    "cp1254": ("âçğıİîöşüû",),
    "cp1257": ("ąčęėįšųūž", "āčēģīķļņšūž"),
    "mac-roman": _WEST,
    "cp850": _WEST,
}


@dataclass(frozen=True)
class Saved:
    """A text as it is stored, line ends and all, and how it was saved."""

    stored: str
    encoding: str
    mark: bytes

    @property
    def text(self) -> str:
        return unix_lines(self.stored)

    @property
    def line_end(self) -> str:
        first = re.search("\r\n|\r|\n", self.stored)
        return first[0] if first else "\n"


def unix_lines(text: str) -> str:
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_saved(data: bytes) -> Saved | None:
    """Decode a file, or return None if it is not text."""
    mark, encoding = next(((m, name) for m, name in _MARKS if data.startswith(m)), (b"", None))
    encoding = encoding or _wide(data)
    if encoding is None and _is_binary(data[:8192]):
        return None
    encoding = encoding or _guess(data)
    return Saved(data[len(mark) :].decode(encoding, "replace"), encoding, mark)


def decode(data: bytes, label: str | None = None) -> str:
    """Decode bytes that came with a charset label, which may be missing, unknown or wrong."""
    name = "iso2022_jp_ext" if b"\x1b$B" in data else _codec(label or "") or _guess(data)
    # Text that is valid UTF-8 is hardly ever in a one-byte charset, whatever the label says.
    if name.startswith(("cp125", "iso8859", "koi8")) and _fits(data, "utf-8"):
        name = "utf-8"
    elif name.startswith("iso2022_jp") and data.isascii():
        # Windows puts circled digits and the like where only the newer standard has them.
        if not _fits(data, name):
            data = re.sub(rb"\x1b\$[B@]", b"\x1b$(Q", data).replace(b"\x1b(J", b"\x1b(B")
            return data.decode("iso2022_jp_2004", "replace")
    elif not name.startswith("utf") and _EASTERN_UTF8.search(data) and _fits(data, "utf-8"):
        name = "utf-8"
    try:
        text = data.decode(name)
    except ValueError:
        text = data.decode(name, "replace")
        # A few bad bytes do not make the label wrong.
        unicode = name == "utf-8" or (not data.isascii() and _fits(data, "utf-8"))
        if unicode or text.count("\ufffd") > 1 + len(text) / 20:
            text = data.decode(_guess(data), "replace")
    return text if text.isascii() else text.encode("utf-8", "replace").decode("utf-8")


@lru_cache(256)
def _codec(label: str) -> str | None:
    name = re.sub(r"^(?:cp|win(?:dows)?)[-_ ]?(?=\d{3})", "cp", label.strip(" '\";").lower())
    name = name.removeprefix("x-").removeprefix("3d")
    try:
        name = _LABELS.get(name) or codecs.lookup(name).name
        b"a".decode(name, "replace")
    except (LookupError, ValueError):
        return None
    # Python also has codecs that are no charsets.
    return None if re.search("ascii|escape|punycode", name) else _LABELS.get(name, name)


def _wide(data: bytes) -> str | None:
    """UTF-16 without a mark shows as a zero in every second byte of mostly Latin text."""
    even, odd = data[:2048:2], data[1:2048:2]
    for zeros, others, name in ((odd, even, "utf-16-le"), (even, odd, "utf-16-be")):
        if zeros.count(0) > len(zeros) * 0.6 and others.count(0) <= len(others) * 0.02:
            return name
    return None


def _is_binary(start: bytes) -> bool:
    """A crash or an export may leave a stray zero in a text, but no other control codes."""
    zeros = start.count(0)
    return zeros > len(start) / 50 or bool(zeros and re.search(rb"[\x01-\x08\x0e-\x19]", start))


def _fits(data: bytes, encoding: str) -> bool:
    try:
        data.decode(encoding)
    except UnicodeDecodeError:
        return False
    return True


def _guess(data: bytes) -> str:
    if b"\x1b$B" in data and _fits(data, "iso2022_jp_ext"):
        return "iso2022_jp_ext"
    if _fits(data, "utf-8"):
        return "utf-8"
    # The evidence starts where ASCII ends, which may be far down a table.
    start = max(len(data) - len(data.lstrip(bytes(range(128)))) - 1024, 0)
    sample = data[start : start + 65536]
    # A stray byte does not make the rest of a text something else.
    lenient = sample.decode("utf-8", "replace")
    if len(re.findall("[^\0-\x7f\ufffd]", lenient)) > lenient.count("\ufffd"):
        return "utf-8"
    # In Western text, bytes above 127 stand mostly alone; in other scripts they make whole words.
    high = re.findall(rb"[\x80-\xff]+", sample)
    if sum(len(run) for run in high if len(run) > 2) > sum(map(len, high)) / 2:
        from charset_normalizer import from_bytes

        # The detector takes short Japanese texts for Korean, but only they are full of kana.
        if len(re.findall("[ぁ-ん]", sample.decode("euc_jp", "replace"))) > len(sample) / 10:
            return "euc_jp"
        if best := from_bytes(sample, cp_isolation=_GUESSES).best():
            return best.encoding
    return _other_latin(sample) or ("cp1252" if _fits(data, "cp1252") else "latin-1")


def _other_latin(sample: bytes) -> str | None:
    """Detectors misjudge short Western texts, so it takes a sign of trouble and a full match."""
    if not _NOT_WESTERN.search(sample.decode("cp1252", "replace")):
        return None
    for name, alphabets in _ALPHABETS.items():
        text = sample.decode(name, "replace")
        # Punctuation may stand next to a word, but not within one.
        text = re.sub(r"[’–…\xa0]|(?<![^\W\d])[„“”‘«»¿¡€£§°]|[“”«»€°](?!\w)", " ", text)
        used = set(re.findall("(?<=[A-Za-z])[^\0-\x7f]|[^\0-\x7f](?=[A-Za-z])", text))
        if len(used) > 1 and any(used <= set(each + each.upper()) for each in alphabets):
            return name if _fits(sample, name) else None
    return None
