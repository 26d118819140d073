"""A made-up mailbox: 55% plain text, 40% text with HTML, 5% with an attachment of 20 to 80 kB.

Words and senders follow Zipf's law, and a third of the mails answer an earlier one.
"""

import base64
import os
import random
import textwrap
from datetime import UTC, datetime, timedelta
from email.utils import format_datetime
from itertools import accumulate, product

_SYLLABLES = [consonant + vowel for consonant in "bdfgklmnprtvz" for vowel in "aou"]
WORDS = ["".join(syllables) for syllables in product(_SYLLABLES, repeat=3)]
random.Random(1).shuffle(WORDS)
_WEIGHTS = list(accumulate(1 / rank for rank in range(1, len(WORDS) + 1)))
_PEOPLE = 3000
QUERIES = {
    "a rare word": WORDS[20_000],
    "a common word": WORDS[500],
    "two words": " ".join(WORDS[300:302]),
}


def message(number, total):
    chance = random.Random(number)

    def words(count):
        return " ".join(chance.choices(WORDS, cum_weights=_WEIGHTS, k=count))

    def person():
        (rank,) = chance.choices(range(_PEOPLE), cum_weights=_WEIGHTS[:_PEOPLE])
        return f"{WORDS[-rank - 1].title()} {WORDS[-rank - 4000].title()} <p{rank}@example.test>"

    date = datetime(2026, 12, 1, tzinfo=UTC) - timedelta(minutes=20 * (total - number))
    head = [f"From: {person()}", "To: Sam <sam@example.test>", f"Subject: {words(6)}"]
    head += [f"Date: {format_datetime(date)}", f"Message-ID: <{number}@example.test>"]
    head += [f"Cc: {person()}, {person()}"] * (chance.random() < 0.2)
    if number and chance.random() < 0.33:
        parent = f"<{chance.randrange(max(0, number - 200), number)}@example.test>"
        head += [f"In-Reply-To: {parent}", f"References: {parent}"]
    paragraphs = [words(chance.randint(20, 90)) for _ in range(chance.randint(1, 10))]
    body = "\n\n".join(textwrap.fill(paragraph, 72) for paragraph in paragraphs)
    plain, kind = f"Content-Type: text/plain; charset=utf-8\n\n{body}\n", chance.random()
    if kind < 0.55:
        content = plain
    elif kind < 0.95:
        html = "<html><body><p>" + body.replace("\n\n", "</p>\n<p>") + "</p></body></html>"
        content = _multipart("alternative", plain, f"Content-Type: text/html\n\n{html}\n")
    else:
        data = base64.encodebytes(chance.randbytes(chance.randint(20_000, 80_000))).decode()
        fields = 'Content-Disposition: attachment; filename="a.pdf"\nContent-Type: application/pdf'
        content = _multipart(
            "mixed", plain, f"{fields}\nContent-Transfer-Encoding: base64\n\n{data}"
        )
    return "\n".join([*head, "MIME-Version: 1.0", content]).encode(), date


def fill(maildir, total, user):
    """Writes the inbox straight to disk, and returns its size in bytes."""
    size = 0
    for box in ("cur", "new", "tmp"):
        (maildir / box).mkdir(parents=True)
    for number in range(total):
        raw, date = message(number, total)
        size, moment = size + len(raw), int(date.timestamp())
        file = maildir / f"cur/{moment}.M{number}.test,S={len(raw)}:2,{'S' * (number % 10 > 0)}"
        file.write_bytes(raw)
        os.utime(file, (moment, moment))
    for path in (maildir.parent, maildir, *maildir.rglob("*")):
        os.chown(path, user.pw_uid, user.pw_gid)
    return size


def _multipart(subtype, *parts):
    joined = "".join(f"--=_b\n{part}" for part in parts)
    return f'Content-Type: multipart/{subtype}; boundary="=_b"\n\n{joined}--=_b--\n'
