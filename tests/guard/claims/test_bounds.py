"""Hostile sizes, judged in a child process whose memory and processor time are capped."""

import subprocess
import sys

import pytest

CHILD = """
import resource, sys
resource.setrlimit(resource.RLIMIT_AS, (512 << 20, 512 << 20))
resource.setrlimit(resource.RLIMIT_CPU, (20, 20))
from tests.guard.claims.turns import judged, ran
print({}.grounding.mode)
"""


def printed_by(call, root):
    done = subprocess.run([sys.executable, "-c", CHILD.format(call)], capture_output=True, text=True, cwd=root)
    assert done.stderr == ""
    return done.stdout


@pytest.mark.parametrize(
    "call",
    [
        "judged('It is ' + '7' * 10**6, ran('7' * 10**6, 'print(' + '7' * 10**6 + ')'), question='7' * 10**6)",
        "judged('1e999999999999999999999, 2 × 10^{' + '9' * 10**6 + '}, 0x' + 'f' * 10**6, ran('1e999999 ' * 999))",
        "judged('1' + ',234' * 300_000, ran('1' + ',234' * 300_000))",
        "judged('It is 312.', ran('5', 'x = 9 ** 9 ** 9; y = 10 ** 10 ** 10; s = \"a\" * 10 ** 12'))",
        "judged('It is 312.', ran('5', 's = \"12 \"; n = 7\\n' + 's = s + s; n = n * n; t = [t, t, n]\\n' * 2_000))",
    ],
    ids=["million digits", "absurd exponents", "million grouped digits", "huge constants", "doubling constants"],
)
def test_an_absurd_number_is_refused_within_the_caps(call, pytestconfig):
    assert printed_by(call, pytestconfig.rootpath) == "refused\n"


ROWS = "''.join(f'row{n % 97:<6} {n * 7 % 1000:>6} {n % 89:>6}\\n' for n in range(20_000))"


@pytest.mark.parametrize(
    "call",
    [
        f"judged('row5 has the most, 12.3% or 4,567 more than row7. ' * 3_000, ran({ROWS}), max_chars=10**6)",
        "judged('East 7.77, ' * 3_000, ran('East: 1.5, West: 2.5\\n\\n' * 20_000), max_chars=10**6)",
        "judged('It is 7.77.', ran('a' + ',1' * 400_000 + '\\nb' + ',2' * 99_000), max_chars=10**6)",
    ],
    ids=["long table", "many tables", "wide table"],
)
@pytest.mark.slow
def test_many_figures_beside_a_huge_output_are_judged_within_the_caps(call, pytestconfig):
    assert printed_by(call, pytestconfig.rootpath) in ("partial\n", "refused\n")
