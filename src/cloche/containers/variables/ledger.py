"""Keeps the rule that after waking a variable is right, or is named as lost. Pure changes to a `Ledger`."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from cloche.containers import notices
from cloche.containers.variables.staleness import joined, possibly_changed
from cloche.core.executions import Notice
from cloche.store.records.executions import Step, Trace
from cloche.store.records.ledgers import Ledger, Snapshot


def told(ledger: Ledger, *more: Notice) -> Ledger:
    return replace(ledger, notices=(*ledger.notices, *(notice for notice in more if notice not in ledger.notices)))


def saved(ledger: Ledger, snapshot: Snapshot, executions: int) -> Ledger:
    """A snapshot sees variables that no cell reported, such as those of a background thread."""
    seen = (*ledger.names, *snapshot.names, *(variable.name for variable in snapshot.variables))
    return replace(ledger, names=tuple(dict.fromkeys(seen)), settled=executions, forgotten=())


def at_work(ledger: Ledger, words: Sequence[str]) -> Ledger:
    """A cell with these words left a thread or a process at work."""
    return replace(ledger, background=joined(ledger.background or (), words))


def settled(ledger: Ledger, snapshot: Snapshot | None, history: Sequence[Step]) -> Ledger:
    """Account for what happened after the last snapshot, in an interpreter that is gone."""
    snapshot = snapshot or Snapshot()
    return _without_background_work(_without_later_cells(ledger, snapshot, history), snapshot, history)


def _without_background_work(ledger: Ledger, snapshot: Snapshot, history: Sequence[Step]) -> Ledger:
    """A thread can reach what the cell that started it could, and what any cell has linked to that since."""
    if ledger.background is None:
        return ledger
    types, traces = _types(ledger, snapshot), [step.trace for step in history if not step.trace.undone]
    reached = possibly_changed(types, traces, [Trace(words=ledger.background)], ledger.inherited)
    doubted = {name for name in reached.intersection(ledger.names) if types[name] not in ("module", "function")}
    return told(replace(ledger, background=None), notices.background_work_lost(doubted))


def _types(ledger: Ledger, snapshot: Snapshot) -> dict[str, str]:
    """Of each variable that the snapshot will bring back."""
    described = {variable.name: variable.type for variable in snapshot.variables}
    return {name: described.get(name, "") for name in set(snapshot.names).difference(ledger.forgotten)}


def _without_later_cells(ledger: Ledger, snapshot: Snapshot, history: Sequence[Step]) -> Ledger:
    lasting = [step for step in history if not step.trace.undone]
    later = [step for step in lasting if step.number > ledger.settled]
    earlier = [step.trace for step in lasting if step.number <= ledger.settled]
    ledger = replace(ledger, settled=history[-1].number if history else ledger.settled)
    if not later:
        return ledger
    types = _types(ledger, snapshot)
    gone = {name: snapshot.lost.get(name, "") for name in ledger.names if name not in types}
    doubted = possibly_changed(types, earlier, [step.trace for step in later], ledger.inherited) & set(ledger.names)
    deleted = {*types, *(variable.name for variable in snapshot.variables)}.difference(ledger.names)
    ledger = _without(ledger, {*gone, *deleted})
    return told(ledger, notices.behind([step.execution_id for step in later], gone, doubted))


def woken(ledger: Ledger, snapshot: Snapshot, failed: Mapping[str, str]) -> Ledger:
    """`failed` is what loading reported, which includes things that are no variables, such as the working folder."""
    absent = dict.fromkeys(set(ledger.names).difference(snapshot.names), "") | snapshot.lost | dict(failed)
    lost = {name: reason for name, reason in absent.items() if name not in ledger.forgotten}
    return told(_without(ledger, set(lost)), notices.variables_lost(lost)) if lost else ledger


def rolled_back(ledger: Ledger, lost: Collection[str]) -> Ledger:
    """The execution's own notice names them. An earlier snapshot must not bring them back."""
    return _without(ledger, set(lost).intersection(ledger.names)) if lost else ledger


def emptied(ledger: Ledger, reason: str) -> Ledger:
    """No snapshot could be loaded."""
    return told(replace(ledger, names=(), forgotten=()), notices.snapshot_lost(reason, ledger.names))


def _without(ledger: Ledger, names: set[str]) -> Ledger:
    kept = tuple(name for name in ledger.names if name not in names)
    return replace(ledger, names=kept, forgotten=tuple(sorted(names.union(ledger.forgotten))))
