"""Rounds, bytes and seconds."""

from hypothesis import given
from hypothesis import strategies as st

from cloche.core.policy import Policy
from cloche.guard.budget import Budget, held_to
from tests.guard.test_quarantine import execution, file


@given(st.integers(1, 6), st.none() | st.integers(0, 9))
def test_caller_can_lower_the_rounds_but_not_raise_them(allowed, asked):
    budget = Budget(Policy(max_rounds=allowed), 0, asked)
    while not budget.exhausted(0):
        budget = budget.charge(execution())
    assert budget.rounds == (allowed if asked is None else min(allowed, asked))
    assert budget.overdrawn(0) is None


def test_time_runs_out():
    budget = Budget(Policy(budget_s=45), started_s=100)
    assert (budget.exhausted(144), budget.remaining_s(144)) == (None, 1)
    assert (budget.exhausted(146), budget.remaining_s(146)) == (
        "The budget of 45 seconds ran out (CLOCHE_BUDGET_S).",
        0,
    )


def test_files_past_the_byte_budget_are_marked_and_smaller_ones_still_fit():
    budget = Budget(Policy(budget_bytes=100), 0).charge(execution(stdout="x" * 10, files=(file("a", 50),)))
    assert budget.exhausted(0) is None
    charged = held_to(budget.remaining_bytes, execution(files=(file("b", 41), file("c", 40))))
    budget = budget.charge(charged)
    assert [one.verdict for one in charged.files] == ["budget_exceeded", "accepted"]
    assert "CLOCHE_BUDGET_BYTES" in budget.overdrawn(0)
