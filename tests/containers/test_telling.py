"""A notice comes until a reply that carries it is delivered, and then no more."""

from hypothesis import given
from hypothesis import strategies as st

from cloche.containers import telling
from cloche.core.delivery import Delivery, delivering
from cloche.core.executions import Notice
from cloche.store.records.ledgers import Ledger
from tests.containers.node import SEGFAULT, codes, lost

UNSAVABLE = "import socket; line = socket.socket()"


def test_notice_outlives_a_server_that_died_between_its_commit_and_its_reply(node):
    box = node.box(UNSAVABLE)
    box.hibernate()
    with Delivery().opened():
        assert lost(box.run("1")) == {"line"}
    box.hibernate()
    node.restart(crash=True)
    assert [lost(box.run("1")), lost(box.run("1"))] == [{"line"}, set()]


def test_one_reply_says_it_once_and_a_fork_takes_only_what_is_unheard(node):
    box = node.box(UNSAVABLE)
    box.hibernate()
    with delivering():
        assert [lost(box.run("1")), lost(box.run("1"))] == [{"line"}, set()]
        before = box.fork()
    after = box.fork()
    assert [lost(each.run("1")) for each in (before, after, box)] == [{"line"}, set(), set()]


def test_notice_about_a_cell_says_later_that_it_is_about_an_earlier_one(node):
    box = node.box("x = 1")
    with Delivery().opened():
        box.run(f"x = 2; {SEGFAULT}")
    execution = box.run("x")
    assert codes(execution) == ["state_rolled_back"]
    assert execution.notices[0].message.startswith("The reply to an earlier cell may not have arrived.")


@given(st.lists(st.tuples(st.integers(0, 40), st.none() | st.integers(0, 3)), max_size=12))
def test_no_name_is_dropped_before_it_was_delivered(cells):
    """Each cell has some notices. After it, the reply to it or to one shortly before may be delivered."""
    ledger, heard, owed, replies = Ledger(), 0, set(), {}
    for number, (count, delay) in enumerate(cells, 1):
        own = [Notice("state_lost", "", (f"v{number}_{index}",)) for index in range(count)]
        owed |= {notice.lost[0] for notice in own}
        told, ledger = telling.tell(ledger, number, own, heard=heard, on_their_way=0)
        replies[number] = {name for notice in told for name in notice.lost}
        assert owed <= replies[number]
        assert len(ledger.unheard) <= telling.MAX_UNHEARD
        if delay is not None and number - delay > heard:
            heard = number - delay
            owed -= replies[heard]
