"""Which notices an execution carries: its own, those that waited for it, and those that nobody has heard yet."""

from collections.abc import Sequence
from dataclasses import replace

from cloche.containers import notices
from cloche.core.executions import Notice
from cloche.store.records.ledgers import Ledger, Unheard

MAX_UNHEARD = 64


def tell(
    ledger: Ledger, number: int, own: Sequence[Notice], *, heard: int, on_their_way: int
) -> tuple[tuple[Notice, ...], Ledger]:
    """The notices of execution `number`, and the ledger that keeps them until they are heard.

    Those of the executions up to `heard` were delivered. Those up to `on_their_way` are kept, and not said again.
    """
    earlier = [each for each in ledger.unheard if each.since > heard]
    again = [each.notice for each in earlier if each.since > on_their_way]
    since = {each.notice: each.since for each in earlier}
    since |= dict.fromkeys((*ledger.notices, *map(notices.of_an_earlier_cell, own)), number)
    unheard = _bounded([Unheard(notice, since[notice]) for notice in since])
    return (*dict.fromkeys((*again, *ledger.notices)), *own), replace(ledger, notices=(), unheard=unheard)


def doubted(ledger: Ledger, next_number: int, heard: int) -> dict[str, int]:
    """Variables that are still there though an unheard notice calls them lost, with the execution that carries it."""
    waiting = [
        *(each for each in ledger.unheard if each.since > heard),
        *(Unheard(n, next_number) for n in ledger.notices),
    ]
    return {name: each.since for each in waiting for name in set(each.notice.lost).intersection(ledger.names)}


def for_a_fork(ledger: Ledger, heard: int) -> Ledger:
    waiting = dict.fromkeys((*(each.notice for each in ledger.unheard if each.since > heard), *ledger.notices))
    return replace(ledger, notices=tuple(waiting), unheard=())


def _bounded(unheard: list[Unheard]) -> tuple[Unheard, ...]:
    """Past the limit, the oldest are merged into one notice that still names every lost variable."""
    if len(unheard) <= MAX_UNHEARD:
        return tuple(unheard)
    oldest, rest = unheard[: 1 - MAX_UNHEARD], unheard[1 - MAX_UNHEARD :]
    lost = {name for each in oldest for name in each.notice.lost}
    return (Unheard(notices.missed(lost), max(each.since for each in oldest)), *rest)
