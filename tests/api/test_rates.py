import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloche.api.kit.rates import BURST_S, Rates
from cloche.core.errors import Overloaded


def admitted(rates, tenant, per_s, now_s):
    try:
        rates.charge(tenant, per_s, now_s)
    except Overloaded:
        return False
    return True


@given(st.lists(st.floats(0, 0.3), max_size=200))
def test_no_pattern_of_requests_beats_the_rate(gaps_s):
    rates, now_s, count = Rates(), 0.0, 0
    for gap_s in gaps_s:
        now_s += gap_s
        count += admitted(rates, "a", 3, now_s)
    assert min(len(gaps_s), 3 * BURST_S) <= count <= 3 * (now_s + BURST_S) + 1e-6


def test_waiting_as_long_as_told_is_enough_and_other_tenants_need_not_wait():
    rates = Rates()
    rates.charge("a", 0.125, 0)
    with pytest.raises(Overloaded) as refusal:
        rates.charge("a", 0.125, 1)
    assert refusal.value.retry_after_s == 7
    assert admitted(rates, "b", 0.125, 1)
    assert admitted(rates, "a", 0.125, 8)
