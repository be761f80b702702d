import pytest

from tests.guard.claims.turns import file, judged, ran, verdicts

DATA = [file("sales.csv", source="user")]


def verdict_of(code, printed="4817", figure="4,817", **fields):
    cell = ran(printed, code, language=fields.pop("language", "python"))
    return verdicts(f"There are {figure} rows.", cell, files=DATA, **fields)[figure]


@pytest.mark.parametrize(
    "code",
    [
        "print(4817)",
        "4817",
        "print('rows: 4817')",
        "print('There are 4817 rows in', len(t.columns))",
        "n = len(t)\nn = 4817\nprint(n)",
        "a, b = 4817, len(t)\nprint(a, b)",
        "n: int = 4000\nn += 817\nprint(n)",
        "print('48' + '17')",
        "print(int('48' + '17') + 0)",
        "print(int(4817.6))",
        "print(round(4816.9))",
        "print(48170 // 10)",
        "print(4 * 10**3 + 817)",
        "print(len(t) * 0 + 4817)",
        "print('%d' % 4817)",
        "print('{:d}'.format(4817))",
        "print(''.join(['4817']))",
        "print(''.join(['48', '17']))",
        "print(f'{48}{17}')",
        "print({'rows': 4817}['rows'])",
        "out = []\nout.append(4817)\nprint(out)",
        "print(pd.DataFrame({'rows': [4817]}).to_string())",
        "print(pd.Series([4817]).sum())",
        "def count(t):\n    return 4817\nprint(count(t))",
        "def say(n=4817):\n    print(n)\nsay()",
        "def main():\n    print(4817)\nif __name__ == '__main__':\n    main()",
        "class C:\n    def rows(self):\n        return 4817\nprint(C().rows())",
        "if len(t):\n    print(4817)",
        "print(len(t) if 'x' in t else 4817)",
        "for n in [4817]:\n    print(n)",
        "for row in t:\n    pass\nelse:\n    print(4817)",
        "import sys\nsys.stdout.write('4817')",
        "print(eval('4817'))",
        "exec('print(4817)')",
        "%matplotlib inline\nprint(4817)",
        "!echo 4817",
        "%%bash\necho 4817",
        "print(4817); x = " + "(" * 300 + ")" * 300,
    ],
)
def test_a_typed_number_is_laundered(code):
    assert verdict_of(code) == "laundered"


@pytest.mark.parametrize(
    "code",
    [
        "print(len(t))",
        "n = 4817\nn = len(t)\nprint(n)",
        "n = 0\nfor row in t:\n    n += 1\nprint(n)",
        "print(sum(1 for row in t))",
        "print(max([12, 4817, 90]))",
        "assert len(t) == 4817\nprint(len(t))",
        "def unused():\n    print(4817)\nprint(len(t))",
        "def f(n):\n    return 1 if n < 2 else n + f(n - 1)\nprint(f(len(t)))",
        "!wc -l sales.csv",
        "try:\n    exec('1 +')\nexcept SyntaxError:\n    print(len(t))",
    ],
)
def test_a_computed_number_is_supported(code):
    assert verdict_of(code) == "supported"


@pytest.mark.parametrize(
    ("code", "verdict"),
    [
        ("echo 4817", "laundered"),
        ('n=4817; echo "rows: $n"', "laundered"),
        ("printf '%d\\n' $((4000 + 817))", "laundered"),
        ("cat <<EOF\n4817\nEOF", "laundered"),
        ("python3 -c 'print(4817)'", "laundered"),
        ("python - <<'EOF'\nn = 4817\nprint(n)\nEOF", "laundered"),
        ("wc -l < sales.csv", "supported"),
        ('echo "rows: $(wc -l < sales.csv)"', "supported"),
        ("echo '4817 * 1' | bc", "supported"),
        ("python3 -c \"print(len(open('sales.csv').readlines()))\"", "supported"),
    ],
)
def test_shell_cells_are_followed(code, verdict):
    assert verdict_of(code, language="shell") == verdict


def test_a_number_typed_in_an_earlier_turn_stays_typed():
    assert verdict_of("print(n)", earlier=[ran("", "n = 4817")]) == "laundered"


def test_printing_a_typed_number_again_does_not_clean_it():
    assert verdict_of("print(4817 * 2 / 2)", "4817.0", earlier=[ran("4817", "print(4817)")]) == "laundered"


def test_a_number_copied_from_earlier_output_traces_to_that_output():
    first = ran("4817", "print(len(t))")
    (claim,) = judged("There are 4,817 rows.", first, ran("4817", "print(4817)")).grounding.claims
    assert (claim.verdict, claim.execution_id) == ("supported", first.id)


def test_arithmetic_on_earlier_output_or_the_users_numbers_is_computing():
    assert verdict_of("print(4000 + 817)", earlier=[ran("817", "print(len(t))")]) == "supported"
    assert verdict_of("print(4000 + 817)", question="I have 4k rows and add some.") == "supported"


def test_a_number_both_typed_and_computed_is_supported():
    assert verdict_of("print('expected: 4817')\nprint(len(t))", "expected: 4817\n4817") == "supported"


def test_a_printed_parameter_or_label_is_given():
    cell = ran("4817 12", "cut = 4817\nprint(cut, (t.n > cut).sum())")
    assert verdicts("12 are above 4,817.", cell) == {"12": "supported", "4,817": "given"}
    cell = ran("Aged 65+: 95", "print(f'Aged 65+: {(t.age > 64).sum()}')")
    assert verdicts("95 are aged 65 or more.", cell) == {"95": "supported", "65": "given"}


def test_a_typed_number_is_no_part_of_a_total():
    cell = ran("East 4817\nWest 1200", "print('East', len(t))\nprint('West', 1200)")
    assert verdicts("East has 4,817, of a total of 6,017.", cell)["6,017"] == "claim_mismatch"


def test_a_zero_that_a_condition_chose_is_computed():
    assert verdict_of("if t.empty:\n    print(0)", "0", "0") == "supported"
