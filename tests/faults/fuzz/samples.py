"""Sound inputs for each parser, and the damage that is done to them."""

import re

ICS = b"""BEGIN:VCALENDAR
METHOD:REQUEST
X-WR-TIMEZONE:Europe/London
BEGIN:VTIMEZONE
TZID:Own
BEGIN:STANDARD
DTSTART:19701025T030000
RRULE:FREQ=YEARLY;BYDAY=-1SU;BYMONTH=10
TZOFFSETFROM:+0200
TZOFFSETTO:+0100
END:STANDARD
BEGIN:DAYLIGHT
DTSTART:19700329T020000
RDATE:20270328T020000
TZOFFSETFROM:+0100
TZOFFSETTO:+0200
END:DAYLIGHT
END:VTIMEZONE
BEGIN:VEVENT
UID:1
DTSTAMP:20270101T000000Z
SEQUENCE:2
SUMMARY;ENCODING=QUOTED-PRINTABLE;CHARSET=latin-1:Caf=E9
DTSTART;TZID=Own:20270301T090000
DTEND;TZID=Europe/Berlin:20270301T100000
RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=MO,TU;WKST=SU;UNTIL=20280101T000000Z
EXDATE;TZID=Own:20270315T090000
RDATE;VALUE=PERIOD:20270402T090000Z/PT2H
ORGANIZER;CN="Kim, L":mailto:kim@example.test
ATTENDEE;PARTSTAT=ACCEPTED:mailto:jo@example.test
BEGIN:VALARM
TRIGGER:-PT10M
END:VALARM
END:VEVENT
BEGIN:VEVENT
UID:1
RECURRENCE-ID;RANGE=THISANDFUTURE:20270329T070000Z
DTSTART:20270330T090000
DURATION:P1DT2H
END:VEVENT
END:VCALENDAR
"""
_ALL_DAY = b"""BEGIN:VEVENT
UID:2
DTSTART;VALUE=DATE:20270131
RRULE:FREQ=MONTHLY;COUNT=12;BYMONTHDAY=-1,15;BYSETPOS=1
EXRULE:FREQ=YEARLY;BYYEARDAY=31;BYWEEKNO=5;BYHOUR=9;BYMINUTE=0
STATUS:CANCELLED
DESCRIPTION:One\\, two
 three
END:VEVENT
BEGIN:VTODO
UID:3
DUE:20270301T090000Z
END:VTODO
"""
_HEAD = b"""From: "Lee, Kim" <kim@example.test> (home)
To: Team: jo@example.test, =?iso-8859-1?Q?J=F6rg?= <j@xn--mnchen-3ya.test>;
Subject: Re: =?utf-8?B?Q2Fmw6k=?=
 and more
Date: Mon, 01 Mar 2027 09:00:00 +0100 (CET)
Message-ID: <1@example.test>
References: <0@example.test>
List-Unsubscribe: <https://example.test/u>, <mailto:u@example.test>
"""
_PLAIN = b"""Content-Type: text/plain; charset=utf-8; format=flowed; delsp=yes
Content-Transfer-Encoding: quoted-printable

Yes?=20
On 1 March 2027 at 9:00, Jo <jo@example.test> wrote:
> Caf=C3=A9
-----Original Message-----
From: Jo
Sent: Monday
"""
_PARTS = b"""Content-Type: multipart/mixed; boundary="a"

--a
Content-Type: multipart/alternative; boundary=b

--b
%b
--b
Content-Type: text/html

<meta charset="windows-1252"><title>t</title><blockquote><a href="https://example.test">x</a>
10<sup>2</sup></blockquote><table><tr><td hidden>&#233;<img alt=y></table><pre> z</pre>
--b--
--a
Content-Type: application/pdf; name*0*=utf-8''a%%20; name*1="b.pdf"
Content-Disposition: attachment; filename*=iso-8859-1'en'%%E9.pdf
Content-Transfer-Encoding: base64

JVBERg==
--a
Content-Type: message/rfc822

%b%b
--a--
""" % (_PLAIN, _HEAD, _PLAIN)
_DATES = """tomorrow 3pm|next friday at 9.30|3 March 2027 14:30 UTC|2027-03-28T02:30+01:00
|in 5 minutes|last week|the 31st|half past six in the evening|in two months|morgen um 8 Uhr
|end of next month|12/31/2027|weekdays at 8 and 17:30|every 15 minutes from 9 to 5|0 8 * * 1-5
|every other tuesday until 1 June|on the last day of every month at noon|3 days ago|May 2026
|every 2 weeks starting monday|in an hour and a half|*/7 2 29 2 *|first monday of each month"""
_PATCH = b"""diff --git a/f b/f
--- a/f\t2027-03-01
+++ b/f
@@ -1,3 +1,3 @@
 a
-b
+c

@@ -5 +5,2 @@
-e
\\ No newline at end of file
+e
+f
diff --git "a/\\303\\251" "b/\\303\\251"
new file mode 100755
--- /dev/null
+++ "b/\\303\\251"
@@ -0,0 +1 @@
+x
"""
SAMPLES = {
    "mail": [_HEAD + _PLAIN, _HEAD + _PARTS, _HEAD + b"Content-Type: text/calendar\n\n" + ICS],
    "calendar": [ICS, _ALL_DAY, ICS + ICS.replace(b"REQUEST", b"CANCEL")],
    "dates": [each.strip().encode() for each in _DATES.split("|")],
    "patches": [_PATCH, _PATCH.replace(b"\n", b"\r\n"), b"@@\n a\n-b\n"],
}
_NUMBERS = "0 -1 00 24 31 60 366 9999 99999999999999999999 00010101 99991231 23991231 235960"
_NAMES = "utf-7 utf-16 idna hex punycode unicode_escape SECONDLY MINUTELY HOURLY DAILY"
_SIGNS = "²٣①İß\0\r\n\t\x85\u2028\ufeff\"\\(<;:=,*%'+-"
_ODD = [*_NUMBERS.split(), *_NAMES.split(), *_SIGNS, "9" * 5000, ""]
_PIECE = re.compile(rb"\d+|[A-Za-z]+|.", re.DOTALL)


def damaged(data, name, chance):
    """Words and lines are dropped, repeated, or swapped for odd ones or for another sample's."""
    other = chance.choice(SAMPLES[name])
    for _ in range(chance.choice([1, 1, 2, 3, 6])):
        by_line = chance.random() < 0.3
        ours, theirs = (d.splitlines(True) if by_line else _PIECE.findall(d) for d in (data, other))
        numbers = [at for at, piece in enumerate(ours) if piece.isdigit()]
        at = chance.choice(numbers if numbers and chance.random() < 0.4 else range(len(ours) + 1))
        kept, start = ours[at : at + 1], chance.randrange(len(theirs))
        new = chance.choice([[chance.choice(_ODD).encode()], theirs[start : start + 3], kept * 40])
        ours[at : at + 1] = new + kept * chance.randrange(2)
        data = b"".join(ours)[:20_000]
    return data


def stretched(name, chance, size=300_000):
    """A sample with a few words or lines repeated, to find what takes more than linear time."""
    data = chance.choice(SAMPLES[name])
    pieces = data.splitlines(True) if chance.random() < 0.3 else _PIECE.findall(data)
    at = chance.randrange(len(pieces))
    run = b"".join(pieces[at : at + chance.choice([1, 1, 2, 3, 8])])
    return b"".join([*pieces[:at], run * (size // len(run)), *pieces[at:]])
