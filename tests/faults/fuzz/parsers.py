"""Each takes any bytes. It returns if they were read or properly refused, and else raises."""

from contextlib import suppress
from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

from assistant.schedules import reading as schedules
from capabilities.errors import EquerryError
from mcp_servers.calendar.copy import bundles, store
from mcp_servers.calendar.remote.published import File
from mcp_servers.kit import dates, decoding, invitations, mime, patches
from mcp_servers.kit.ical import reading
from mcp_servers.kit.ical.series import Series
from mcp_servers.mail import quoting

ZONE = ZoneInfo("Europe/Berlin")
NOW = datetime(2027, 3, 27, 12, tzinfo=ZONE)
_FILES = [decoding.read_saved(each) for each in (b"a\nb\n\nd\ne", b"", b"\xef\xbb\xbfa\r\nb\r\n")]


def mail(data):
    read, attached = mime.attached(data)
    people = (read.sender, *read.to, *read.cc, *read.unlisted, *read.reply_to)
    texts = [read.as_text(), read.message_id, read.list_id, *read.references, *read.unsubscribe]
    texts += [quoting.folded(read)[0], quoting.own_words(read), *map(str, people)]
    texts += [file.name + file.type for file, _ in attached]
    # Half a character could be neither stored nor sent.
    "".join(texts).encode()
    quoting.asks(read)
    if read.date:
        read.date.astimezone(ZONE).timestamp()


def calendar(data):
    invitations.as_text(data, None, ZONE).encode()
    for bundle in bundles.of([File("a.ics", "Home", reading.decoded(data))]):
        text = bundle.calendar.written()
        text.encode()
        _, kind, _, _, readable, *_ = store._read(store.Fetched("a", "1", text))
        if kind != "VEVENT" or not readable:
            continue
        # What the copy has taken as readable must be so for every listing.
        series, now = Series.read(text, ZONE), NOW.timestamp()
        found = [*islice(series.between(now - 30 * 86_400, now + 60 * 86_400), 500)]
        for occurrence in filter(None, [*found, series.nearest(now)]):
            assert occurrence.begins <= occurrence.ends
            occurrence.start.shown(ZONE), occurrence.end.shown(ZONE)


def times(data):
    text = data.decode(errors="replace")
    for lean in ("ahead", "back"):
        for after in (None, NOW):
            with suppress(EquerryError):
                assert dates.resolve(text, NOW, lean=lean, after=after).start.tzinfo is ZONE
    dates.phrases(text), dates.weekday_alone(text)
    with suppress(EquerryError):
        timing = schedules.read(text, NOW)
        runs = [*islice(timing.runs(timing.after(NOW, ZONE), ZONE), 3)]
        assert timing.words(ZONE)
        assert NOW.timestamp() < runs[0].timestamp() <= runs[-1].timestamp()


def patch(data):
    with suppress(EquerryError):
        for each in patches.parse(data.decode(errors="replace")):
            "".join(each.names()).encode()
            for saved in _FILES:
                with suppress(EquerryError):
                    patches.applied(each, saved, "f").encode()


PARSERS = {"mail": mail, "calendar": calendar, "dates": times, "patches": patch}
