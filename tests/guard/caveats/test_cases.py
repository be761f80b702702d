"""Each case runs in a real sandbox, and its answer is then judged."""

from dataclasses import replace

import pytest

from cloche.core.policy import GuardLevel
from cloche.guard.judgement import Draft, judge
from tests.guard.caveats.cases import CASES, FILES, START
from tests.guard.caveats.conftest import FAILURE, Bench

FORGET = "for _ in [name for name in globals() if name[0] != '_']: del globals()[_]"
MARKED = [pytest.param(case, marks=[pytest.mark.slow] * bool(at % 4)) for at, case in enumerate(CASES)]


@pytest.fixture(scope="module")
def shared(tier, runtime, tier_settings):
    """One sandbox serves every case: importing polars and duckdb in each would take most of the time."""
    sandbox = tier.start(runtime, tier_settings.limits)
    bench = Bench(sandbox)
    yield bench, [bench.upload(name, text) for name, text in FILES.items()]
    sandbox.close()


@pytest.mark.parametrize(
    "case", MARKED, ids=lambda case: f"{case.flaw[0] if case.flaw else 'sound'}: {case.code[-70:]}"
)
def test_flawed_work_is_caught_and_sound_work_is_left_alone(shared, case):
    bench, files = shared
    cells = (FORGET + START, *case.code.split("\n---\n"))
    runs = [replace(bench.run(cell), number=number) for number, cell in enumerate(cells, 1)]
    assert runs[-1].error is None
    assert (failure := bench.run(FAILURE).stdout) == "", failure
    lines = (runs[-1].stdout or runs[-1].result or "").splitlines()
    last = next((line for line in reversed(lines) if "dtype" not in line), "")
    draft = Draft(
        answer=case.answer or f"It is {last}.",
        question=case.question,
        executions=runs,
        files=[*files, *runs[-1].files],
        given=[case.question],
    )
    caveats = judge(draft, GuardLevel.STANDARD).grounding.caveats
    unsaid = [(each.code, each.message) for each in caveats if not each.disclosed]
    if case.flaw:
        assert any(code == case.flaw[0] and case.flaw[1] in message for code, message in unsaid), unsaid
    assert len(unsaid) == bool(case.flaw), unsaid
