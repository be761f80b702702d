"""Keeps the rule that after waking a variable is right, or is named as lost. Pure changes to a `Ledger`."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from cloche.containers import notices
from cloche.containers.variables.staleness import possibly_changed
from cloche.core.executions import Notice
from cloche.store.records.executions import Step
from cloche.store.records.ledgers import Ledger, Snapshot


def told(ledger: Ledger, *more: Notice) -> Ledger:
    return replace(ledger, notices=(*ledger.notices, *(notice for notice in more if notice not in ledger.notices)))


def saved(ledger: Ledger, snapshot: Snapshot, executions: int) -> Ledger:
    """A snapshot sees variables that no cell reported, such as those of a background thread."""
    seen = (*ledger.names, *snapshot.names, *(variable.name for variable in snapshot.variables))
    return replace(ledger, names=tuple(dict.fromkeys(seen)), settled=executions, forgotten=())


def settled(ledger: Ledger, snapshot: Snapshot | None, history: Sequence[Step]) -> Ledger:
    """Account for the executions that ran after the last snapshot, in an interpreter that is gone."""
    snapshot = snapshot or Snapshot()
    lasting = [step for step in history if not step.trace.undone]
    later = [step for step in lasting if step.number > ledger.settled]
    earlier = [step.trace for step in lasting if step.number <= ledger.settled]
    ledger = replace(ledger, settled=history[-1].number if history else ledger.settled)
    if not later:
        return ledger
    held = set(snapshot.names).difference(ledger.forgotten)
    gone = {name: snapshot.lost.get(name, "") for name in ledger.names if name not in held}
    described = {variable.name: variable.type for variable in snapshot.variables}
    types = {name: described.get(name, "") for name in held}
    doubted = possibly_changed(types, earlier, [step.trace for step in later], ledger.inherited) & set(ledger.names)
    deleted = held.union(described).difference(ledger.names)
    ledger = _without(ledger, {*gone, *deleted})
    return told(ledger, notices.behind([step.execution_id for step in later], gone, doubted))


def woken(ledger: Ledger, snapshot: Snapshot, failed: Mapping[str, str]) -> Ledger:
    """`failed` is what loading reported, which includes things that are no variables, such as the working folder."""
    absent = dict.fromkeys(set(ledger.names).difference(snapshot.names), "") | snapshot.lost | dict(failed)
    lost = {name: reason for name, reason in absent.items() if name not in ledger.forgotten}
    return told(_without(ledger, set(lost)), notices.variables_lost(lost)) if lost else ledger


def emptied(ledger: Ledger, reason: str) -> Ledger:
    """No snapshot could be loaded."""
    return told(replace(ledger, names=(), forgotten=()), notices.snapshot_lost(reason, ledger.names))


def _without(ledger: Ledger, names: set[str]) -> Ledger:
    kept = tuple(name for name in ledger.names if name not in names)
    return replace(ledger, names=kept, forgotten=tuple(sorted(names.union(ledger.forgotten))))
