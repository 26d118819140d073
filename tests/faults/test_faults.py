"""A short, seeded run of what `make fuzz` and `make soak` do at length, and their finds."""

import random

import pytest

from assistant.schedules import reading
from capabilities.errors import EquerryError
from mcp_servers.kit import dates
from mcp_servers.kit.ical import definitions
from tests.faults import soak
from tests.faults.fuzz.parsers import NOW, PARSERS
from tests.faults.fuzz.samples import SAMPLES, damaged


@pytest.mark.parametrize("name", PARSERS)
def test_a_damaged_input_is_read_or_refused(name):
    chance, faults = random.Random(1), []
    for _ in range(80):
        data = damaged(chance.choice(SAMPLES[name]), name, chance)
        try:
            PARSERS[name](data)
        except Exception as error:
            faults.append((error, data))
    assert faults == []


def test_a_run_of_digits_is_no_day_of_the_month():
    """Each way of cutting it into days used to be tried, which took hours."""
    with pytest.raises(EquerryError, match="Cannot read"):
        reading.read(f"on the {'3' * 80}x of every month", NOW)


def test_a_date_has_a_length():
    assert dates.resolve("tomorrow".ljust(dates.MAX_CHARACTERS), NOW).start.day == 28
    with pytest.raises(EquerryError, match="Cannot read"):
        dates.resolve("tomorrow".ljust(dates.MAX_CHARACTERS + 1), NOW)


@pytest.mark.parametrize(("rules", "followed"), [(2, True), (2000, False)])
def test_a_zone_whose_rules_never_apply_is_not_searched_for_ever(rules, followed):
    never = "RRULE:FREQ=YEARLY;BYMONTH=2;BYMONTHDAY=30\n" * rules
    standard = f"BEGIN:STANDARD\nDTSTART:19700101T000000\nTZOFFSETTO:+0100\n{never}END:STANDARD"
    zone = definitions.zone_from(f"BEGIN:VTIMEZONE\nTZID:Own\n{standard}\nEND:VTIMEZONE")
    assert bool(zone) == followed


def test_every_job_ends_or_waits_with_a_reason(tmp_path):
    done, ends, faults = soak.trial(tmp_path, 12, 1)
    assert faults == []
    assert done.total()
    assert ends["changes done"]
