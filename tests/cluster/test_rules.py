"""Placement and shares of a rate, which need no database."""

from types import SimpleNamespace

import pytest

from cloche.cluster.calls import Fault, NotHere
from cloche.cluster.placement import choose
from cloche.cluster.rates import RateShares
from cloche.core.errors import OutcomeUnknown, Overloaded, QuotaExceeded
from cloche.store.processes.leases import Member, Report
from cloche.store.sql.database import CommitUnknown


def members(**reports):
    return [Member(name, None, report) for name, report in reports.items()]


def chosen(own, **reports):
    return {(member := choose(own, members(**reports))) and member.id for _ in range(60)}


def test_container_wakes_where_it_was_asked_for_unless_others_have_far_more_room():
    roomy = {"a": Report(spare_bytes=100), "b": Report(spare_bytes=80), "full": Report(spare_bytes=-5)}
    assert chosen(Report(spare_bytes=50), **roomy) == {None}
    assert chosen(Report(spare_bytes=49), **roomy) == {"a", "b"}
    assert chosen(Report(spare_bytes=100, busy=3), **roomy) == {"a", "b"}


def test_draining_node_takes_nothing_unless_it_is_the_last():
    leaving = Report(spare_bytes=100, draining=True)
    assert chosen(Report(), a=leaving) == {None}
    assert chosen(leaving, a=leaving, b=Report()) == {"b"}
    assert chosen(leaving, a=leaving) == {None}


@pytest.mark.parametrize(("elsewhere", "here"), [((), 90), ((10,), 80), ((90,), 45), ((90, 90, 0), 30)])
def test_node_allows_what_the_others_leave_of_a_rate(elsewhere, here):
    others = members(**{str(n): Report(requests_per_s={"acme": rate}) for n, rate in enumerate(elsewhere)})
    shares = RateShares(SimpleNamespace(others={member.id: member for member in others}))
    assert (shares.allowed_per_s("acme", 90), shares.allowed_per_s("other", 90)) == (here, 90)


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        (Overloaded("busy", code="own", param="p"), Overloaded),
        (QuotaExceeded("full"), QuotaExceeded),
        (CommitUnknown("who knows"), OutcomeUnknown),
        (NotHere(), NotHere),
    ],
)
def test_error_crosses_between_nodes_as_it_was(error, kind):
    crossed = Fault.of(error).error()
    assert type(crossed) is kind
    for name in ("message", "code", "param", "status", "retry_after_s"):
        assert getattr(crossed, name, None) == getattr(error, name, None)
