"""`calculate` is exact, and takes sums as people type them."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from assistant.calculator import arithmetic
from capabilities.errors import EquerryError
from tests.support.scripted import call, last_result

SUMS = {
    "0.1 + 0.2": "0.3",
    "19.99 × 3 =": "59.97",
    "2 ** 100": "1267650600228229401496703205376",
    "1 / 3 * 3": "1",
    "-2^2": "-4",
    "2^3^2": "512",
    "2(3 + 4)": "14",
    "10 % 4": "2",
    "10 mod 4": "2",
    "15% of 240": "36",
    "80 + 10%": "88",
    "80 + 10% * 5": "80.5",
    "1,250.50 + 1'000": "2250.5",
    "1.250,50 + 0,5": "1251",
    "１２ ÷ ４": "3",
    "3 x 4": "12",
    "1½ * 2²": "6",
    "1e3 − 1": "999",
    "12/25/2": "0.24",
    "5k + 2 million": "2005000",
    "round(2.675, 2)": "2.68",
    "round(-0.5)": "-1",
    "max(1,200,3)": "200",
    "avg(1, 2, 6)": "3",
    "sqrt(144)": "12",
    "27^(1/3)": "3",
    "5!": "120",
    "$12.50 * 3": "37.5 $",
    "3 miles to km": "4.828032 km",
    "5 ft 11 in in cm": "180.34 cm",
    "212 F to C": "100 °C",
    "-40 °C in fahrenheit": "-40 °F",
    "100 km / 2 h": "50 km/h",
    "36 km/h to m/s": "10 m/s",
    "2 m * 50 cm to square meters": "1 m^2",
    "3 m² to cm2": "30000 cm^2",
    "3 h + 30 min": "3.5 h",
    "2 weeks to days": "14 d",
    "2 GB to mb": "2000 MB",
    "2027-03-01 - 2026-12-25": "66 days",
    "2028-03-01-2028-02-01": "29 days",
    "days between 25.12.2026 and 1 March 2027": "66 days",
    "weeks from 2027-01-01 to 2027-01-15": "2 weeks",
    "2027-03-29 - 2027-03-28": "1 days",
    "hours between 2027-03-28 and 2027-03-29": "23 hours",
    "years between 1890-05-17 and 2027-05-16": "136 years",
    "days until tomorrow": "1 days",
    "2027-01-31 + 1 month": "2027-02-28",
    "90 days before 1 April 2027": "2027-01-01",
    "2027-03-28T01:30 + 1 hour": "2027-03-28T03:30:00+02:00",
}
PIECES = [*"012.5+-*/^%!(),", "km", "C", "sqrt(", "log(", "round(", "min", "to", "e"]
REFUSED = {
    "invalid_argument": (
        *("", "1 +", "(1", "1 2", "1 / 0", "sqrt(-1)", "ln(0)", "5 km + 2 kg", "5 to km"),
        *("$5 + €3", "3 apples", "2027-02-30 - 2027-01-01", "sum(1,200, 3)", "5 Mb to kB"),
        *("__import__('os').system('true')", "().__class__", "open(1)", "round()", "2.5!"),
    ),
    "too_large": (
        *("9^9^9^9", "1e99999999", "99999!", "(" * 500 + "1" + ")" * 500, "-" * 5000 + "1"),
        *("exp(1e9)", "round(1, 1e9)", "1 km^1e9", "*".join(["1e3000"] * 1000)),
    ),
}


def test_sums_units_and_dates_with_nothing_added(resident):
    results = {sum: resident.read("calculate", expression=sum) for sum in SUMS}
    assert {s: f"{r['value']} {r.get('unit', '')}".strip() for s, r in results.items()} == SUMS
    assert all(result["exact"] for result in results.values())
    assert resident.api.get("status")["servers"] == []


@pytest.mark.parametrize(
    ("expression", "start"),
    [
        ("1/3", "0.3333333333333333333333333333"),
        ("sqrt(2)", "1.41421356237309504880168872"),
        ("2 pi", "6.2831853071795864769"),
        ("1000 * (1 + 0.05/365)^(365*30)", "4481.22"),
        ("5 km to miles", "3.10685596118666984"),
    ],
)
def test_a_rounded_result_says_so(resident, expression, start):
    result = resident.read("calculate", expression=expression)
    assert result["value"].startswith(start)
    assert not result["exact"]


def test_what_is_no_sum_or_too_large_is_refused(resident):
    for code, sums in REFUSED.items():
        codes = {sum[:30]: resident.refused("calculate", expression=sum)["code"] for sum in sums}
        assert codes == dict.fromkeys(codes, code)


def test_a_job_has_it_and_a_client_only_by_name(resident, model):
    resident.add_model(model)
    model.play(call("calculate", expression="6 * 7"), lambda asked: last_result(asked)["value"])
    assert resident.ask("Calculate six times seven")["answer"] == "42"
    resident.add_model(model, "large", "--context", 64_000)
    for name, goal, offered in (
        ("scripted", "What is 6*7?", True),
        ("scripted", "And 17% of that?", True),
        ("scripted", "Is 3/4 free at 9:00+01:00?", False),
        ("large", "Hello", True),
    ):
        model.play("Fine.")
        resident.ask(goal, model=name)
        tools = [tool["function"]["name"] for tool in model.requests[0]["tools"]]
        assert ("calculate" in tools) == offered, goal
    assert "may use the calculator" in resident.run("grant", "editor", "calculate").stdout


@given(st.lists(st.decimals(-1000, 1000, places=2), min_size=3, max_size=3))
def test_decimals_are_never_rounded(numbers):
    a, b, c = map(Fraction, numbers)
    result = arithmetic.reckoned("{} - {} * {}".format(*numbers))
    assert (Fraction(result.value), result.exact) == (a - b * c, True)


@settings(max_examples=400)
@given(st.lists(st.sampled_from(PIECES)))
def test_any_string_of_signs_gives_a_figure_or_a_message(pieces):
    try:
        said = arithmetic.reckoned(" ".join(pieces)).value
    except EquerryError as error:
        said = error.message
    assert said
