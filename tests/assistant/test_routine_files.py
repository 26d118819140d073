"""The format of a routine and its templates, with no daemon."""

import re
from datetime import UTC, datetime
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assistant.routines import reading, settings, templates, writing
from assistant.routines.shelf import Shelf
from capabilities.errors import EquerryError
from capabilities.grants import Caller, Grant, scope_for
from capabilities.sources import Folder

SAY = '[[steps]]\nsay = "hi"\n'
VALUES = {
    "item": {"who": "Kim Lee <Kim@x.test>", "days": 4, "at": "2027-03-01T09:30:00+01:00"},
    "rows": [{"id": "a", "path": "/x/A.PDF"}, {"id": "b", "path": "/x/b.txt"}],
    "odd": "../{{ item }}\n",
}


@pytest.mark.parametrize(
    ("template", "value"),
    [
        ("{{ item.days }}", 4),
        ("{{ item.days }} {{ rows | count('row') }}", "4 2 rows"),
        ("{{ rows | field('path') | name | only('*.pdf') }}", ["A.PDF"]),
        ("{{ item.who | person }} at {{ item.who | domain }}", "Kim Lee at x.test"),
        ("{{ item.at | plus_days(-item.days) | date }} {{ item.at | time }}", "2027-02-25 09:30"),
        ("{{ 'yes' if 3 < item.days <= 4 and not item.none_such else 'no' }}", "yes"),
        ("{{ rows[5].id or rows[-1].id }}", "b"),
        ("{{ item.days > '3' and item.days != 'x' }}", True),
        ("{{ odd }}!", "../{{ item }}\n!"),
        ("{{ odd | file_name }}", "___ item __"),
        ({"a": "{{ item.x or none }}", "b": "", "c": ["{{ item.days }}"]}, {"b": "", "c": [4]}),
    ],
)
def test_templates(template, value):
    assert templates.filled(template, VALUES) == value


@pytest.mark.parametrize(
    "source",
    [
        *("open('x')", "item.who.lower()", "9 ** 9", "'a' * 9", "[r for r in rows]", "lambda: 1"),
        *("item.__class__", "item | eval", "item.days < 'a'", "item.nmae", "(" * 300, "b'x'"),
        *("rows | join(between='x')", "item.days | date", "1) or (2"),
    ],
)
def test_an_expression_can_only_look_and_compare(source):
    with pytest.raises(templates.Fault):
        templates.value_of(source, VALUES)


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ('description = "x"\ngoal = unquoted', "line 2"),
        ("goal = “x”", "straight quotes"),
        ("", "either a goal"),
        ('[trigger]\nschedule = "daily"\ngoal = "x"', "above the first [table]"),
        ('goal = "x"\nlane = "fast"', "lane:"),
        ('goal = "x"\n[grants]\nmail = "write"', "grants.mail: must be"),
        ('goal = "x"\n[grants]\nfiles = { change = "a/../b" }', "leave the .. out"),
        ('goal = "{{ item.subject }}"', "goal: `item.subject`: nothing is named item"),
        ('goal = "x"\ntrigger.mail = {}\ngrants.files = "read"', "needs a line for mail"),
        ('goal = "x"\ntrigger.schedule = "now and then"', "trigger.schedule"),
        (SAY + '[[steps]]\ncall = "a_b"\nwiht = {}', "step 2, wiht: no such name"),
        (SAY + "[[steps]]\nwhen = true", "step 2: a step needs exactly one of"),
        ('[[steps]]\nsay = "{{ later }}"\nas = "later"', "step 1, say: `later`: nothing is"),
        ('[[steps]]\nsay = "{{ now"', "its }} is missing"),
        ('[[steps]]\n[[steps.steps]]\nsay = "{{ settings.x }}"', "step 1.1, say"),
        ('trigger.mail = {}\n[[steps]]\nfor_each = "items"\nsay = "{{ item.x }}"', "it has id,"),
        ('required = ["x"]\n' + SAY, "there is no setting x"),
        ("x = " + "[" * 5000, "nests"),
    ],
)
def test_a_fault_names_its_line_or_key(text, named):
    with pytest.raises(reading.Broken) as raised:
        reading.read(text)
    assert named in raised.value.message


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
def test_a_file_is_read_however_it_was_saved(tmp_path, encoding):
    text = f'```toml\n[settings]\n# Für wen, bitte schön.\nwho =\xa0"Jürgen Müller"\n{SAY}```\n'
    (tmp_path / "gruß.toml").write_bytes(text.replace("\n", "\r\n").encode(encoding))
    filed = Shelf(tmp_path).get("gruß")
    assert filed.sound.settings == {"who": "Jürgen Müller"}
    assert settings.explained(filed.text) == {"who": "Für wen, bitte schön."}


def test_a_typed_setting_takes_the_type_that_it_has():
    text = '[settings]\n# Kept.\nn = 1\nb = true\nl = ["a"]\ns = "x"\n' + SAY
    edited = settings.with_settings(text, {"n": "12", "b": "No", "l": "c, d", "s": "7"})
    assert reading.read(edited).settings == {"n": 12, "b": False, "l": ["c", "d"], "s": "7"}
    assert "# Kept." in edited
    for wrong in ({"n": "many"}, {"b": "2"}, {"other": "x"}):
        with pytest.raises(EquerryError):
            settings.with_settings(text, wrong)


@given(st.text(st.sampled_from("{}'\"\\\n\x7f\x00 aé"), min_size=1, max_size=12))
def test_a_written_text_is_read_back_as_itself(text):
    written = writing.as_toml(text, {"steps": [{"say": writing.literal(text)}]})
    assert templates.text_of(reading.read(written).steps[0].say, {}) == text


@pytest.mark.parametrize(
    ("line", "read", "change"),
    [
        ('"read"', ("/a/docs", "/a/ro"), ()),
        ('{ change = "/a" }', ("/a/docs", "/a/ro"), ("/a/docs",)),
        ('{ change = "docs/in", read = "/a/ro/x" }', ("/a/docs/in", "/a/ro/x"), ("/a/docs/in",)),
        ('{ change = ["/b", "/a/docs2", "/a/docs/.ssh", "/a/docs/.git"] }', (), ()),
        ('{ change = "{{ settings.empty }}" }', (), ()),
    ],
)
def test_grants_only_narrow(line, read, change):
    routine = reading.read(f'settings.empty = ""\ngrants.files = {line}\n{SAY}')
    accesses = {"/a/docs": "change", "/a/ro": "read"}
    held = [
        Grant(holder="assistant", server="files", source=s, access=a) for s, a in accesses.items()
    ]
    sources = dict.fromkeys(accesses, Folder())
    scope = scope_for(Caller(), "files", routine.narrowing.of(held), sources, datetime.now(UTC))
    assert (scope.read, scope.change) == (read, change)


def test_the_examples_in_the_docs_are_sound():
    page = (Path(__file__).parents[2] / "docs/routines.md").read_text()
    examples = re.findall(r"(?s)```toml\n(.*?)```", page)
    assert len([reading.read(text) for text in examples]) >= 3
