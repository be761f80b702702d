import random

import pytest

from tests.guard.claims.turns import flagged, judged, ran, verdicts


@pytest.mark.parametrize(
    ("printed", "answer", "right", "wrong"),
    [
        ("4065 11670", "4,065 of 11,670, or {}.", "34.8%", "38.4%"),
        ("4065 11670", "The share is {}.", "34.8%", "38.4%"),
        ("28711 45673", "From 28,711 to 45,673, up {}.", "59%", "64%"),
        ("48200 41750", "From 48,200 to 41,750, a drop of {}.", "6,450", "6,540"),
        ("0.0737", "7.37% came back, so {} were kept.", "92.63%", "93.63%"),
        ("a 260\nb 59\nc 1207", "They are 260, 59 and 1,207: {} in all.", "1,526", "1,562"),
        ("a 260\nb 59\nc 1207", "The total is {}.", "1,526", "1,562"),
        ("0.2147 0.1264", "21.5% against 12.6%, {} higher.", "8.8 percentage points", "9.8 percentage points"),
        ("88257246 1366", "$88.3M over 1,366 people is ${} each.", "64,610", "66,410"),
        ("0.2147 0.1264", "21.5% is {} times 12.6%.", "1.7", "1.9"),
        ("1250.0", "It is $1,250 a month, or ${} a year.", "15,000", "16,000"),
        (str(7**77), "It starts with {}.", "118181", "118118"),
        (str(7**77), "It is a {}-digit number.", "66", "65"),
    ],
)
def test_one_right_step_is_derived_and_a_wrong_one_is_not(printed, answer, right, wrong):
    assert verdicts(answer.format(right), ran(printed))[right] == "derived"
    assert flagged(answer.format(wrong), ran(printed)) == [wrong]


def test_a_derived_figure_names_its_step():
    claim = judged("4,065 of 11,670, or 34.8%.", ran("4065 11670")).grounding.claims[-1]
    assert claim.note == "4,065 / 11,670"


def test_arithmetic_with_no_run_at_all_is_not_derived():
    assert flagged("1,234 × 5,678 = 7,006,652", question="What is 1234 * 5678?") == ["7,006,652"]


def test_few_invented_percentages_pass_beside_a_table():
    generator = random.Random(1)
    passed = 0
    for _ in range(200):
        values = [generator.randrange(1_000, 90_000) for _ in range(20)]
        output = ran("\n".join(f"row{'x' * n} {value}" for n, value in enumerate(values)))
        answer = f"It went from {values[0]:,} to {values[7]:,}, with a margin of {generator.uniform(1, 99):.1f}%."
        passed += not flagged(answer, output)
    assert passed <= 10
