"""What the events of one call do to the value that the call gives."""

import json
from collections.abc import Sequence
from typing import NamedTuple

from cloche.guest.observing.events import Event, Finding, Measure
from cloche.guest.observing.lineage import rules, values
from cloche.guest.observing.lineage.values import NOTHING, Step, Use, Value, Words, merged, text_of

_MAX_EVENTS = 20


class Call(NamedTuple):
    """`operands` are the tables that went in, each with its variable's name. `texts` are the statement's strings."""

    verb: str = ""
    operands: Sequence[tuple[Value, str]] = ()
    texts: Words = values.NO_WORDS
    by_column: bool = False
    """The result has a column for each one that went in."""


def applied(value: Value, events: Sequence[Event], call: Call) -> tuple[Value, list[Value]]:
    """With a value for each new finding on its own, for the model to hear of at once.

    A call in a loop has an event for each round, and the value may rest on any of them.
    """
    telling = [event for event in events if event.findings or any(each.findings for each in event.measures)]
    chosen = [*telling[:_MAX_EVENTS], *(event for event in events if event.source), events[-1]]
    results, fresh = [], []
    for event in {id(event): event for event in chosen}.values():
        findings = [each for finding in event.findings if (each := _completed(finding, event, value, call))]
        marks = Value(dict.fromkeys(map(text_of, findings), Use()))
        results.append(_after(value, event, marks, call))
        fresh += [marks] if findings else []
    return merged(*reversed(results)), fresh


def _after(value: Value, event: Event, marks: Value, call: Call) -> Value:
    if event.step == "read":
        source = event.source
        name = source.name if source else ""
        known = [each for each in value.sources if each.name != name]
        sources = (source, *known) if source else value.sources
        return merged(value._replace(sources=sources, steps=(Step("read", event.rows_out, name),)), marks)
    if event.step != "grouped" or not any('"missing_key"' in text for text in marks.marks):
        value = values.counted(value, event.rows_in)
    if event.column and call.by_column:
        return values.with_column(value, event.column, merged(values.selected(value, frozenset([event.column])), marks))
    value = merged(value, marks)
    if event.step:
        value = values.stepped(value, Step(event.step, event.rows_out))
    if event.step == "joined" and call.operands:
        value = value._replace(narrowed=any(operand.narrowed for operand, _ in call.operands))
    return _measured(value, event, call) if event.measures else value


def _measured(value: Value, event: Event, call: Call) -> Value:
    """A flaw of some columns only stays with those, and is noted as being about them."""
    results: dict[str, Value] = {}
    rows = None if event.step == "joined" else event.rows_in
    names = frozenset(measure.column for measure in event.measures)
    for measure in event.measures:
        result = _of_measure(values.naming(value, names) if call.verb in ("corr", "cov") else value, measure, rows)
        results[measure.column] = merged(results.get(measure.column, NOTHING), result)
    together = merged(*results.values())
    if len(results) < 2:
        return together
    common = frozenset.intersection(*(result.flaws for result in results.values()))
    own = {
        name: Value(flaws=frozenset(text_of(json.loads(flaw) | {"about": name}) for flaw in result.flaws - common))
        for name, result in results.items()
        if result.flaws - common
    }
    if call.verb in ("agg", "aggregate") or event.step == "joined":  # the result's columns may have other names
        return together
    if call.verb in ("corr", "cov") and len(results) == 2:
        return together
    return together._replace(flaws=common, columns=own)


def _of_measure(value: Value, measure: Measure, rows: int | None) -> Value:
    if measure.column:
        value = values.selected(value, frozenset(measure.column.split("\0")))
    elif measure.statistic in ("size", "count"):
        value = value._replace(columns={})
    result = rules.concluded(value, measure.statistic, measure, rows)
    found = frozenset(text_of(_with_file(finding, value)) for finding in measure.findings)
    return result._replace(flaws=result.flaws | found) if found else result


def _completed(finding: Finding, event: Event, value: Value, call: Call) -> Finding | None:
    """Adds what only the code shows. None when the code shows that nothing is amiss."""
    kind = finding["kind"]
    if event.step == "read":
        return finding | {"at_read": True}
    if kind == "join":
        return _join(finding | {"rows": event.rows_out}, call)
    if kind == "spelling" and call.texts.issuperset(finding["examples"]):  # a == 'North' or a == 'north'
        return None
    if kind == "unmapped" and any(operand.narrowed for operand, _ in call.operands[1:]):
        return None
    if kind in ("missing_key", "dropna"):  # rows of totals often have no key, and are rightly left out
        totals = [each for each in map(json.loads, value.marks) if each["kind"] == "totals"]
        if any(
            each["rows"] - each["count"] == (event.rows_out if kind == "dropna" else event.rows_in) for each in totals
        ):
            return None
    return finding if kind == "unchecked" else _with_file(finding, value)


def _with_file(finding: Finding, value: Value) -> Finding:
    files = {source.name for source in value.sources}
    return finding | {"file": files.pop()} if len(files) == 1 else finding


def _join(finding: Finding, call: Call) -> Finding | None:
    if "table" in finding["sides"][0]:
        by_name = {name: operand for operand, name in call.operands}
        operands = [(by_name.get(side["table"], NOTHING), side["table"]) for side in finding["sides"]]
    else:
        operands = [*call.operands, (NOTHING, ""), (NOTHING, "")][:2]
    sides = []
    for side, (operand, variable) in zip(finding["sides"], operands, strict=True):
        narrowed = operand.narrowed if operand.is_data and "table" not in side else operand.narrowed or side.get("gaps")
        narrowed = narrowed or not side["columns"]  # keys alone are a list of whom to keep
        sides.append(side | {"narrowed": bool(narrowed), "name": _name_of(operand, variable)})
    is_with_itself = sides[0]["heading"] == sides[1]["heading"] and operands[0][0].sources == operands[1][0].sources
    return None if is_with_itself and operands[0][0].sources else finding | {"sides": sides}


def _name_of(operand: Value, variable: str) -> str:
    """Its file, as long as its rows are that file's."""
    steps = operand.steps
    is_files = steps and steps[0].name and all(step.step != "grouped" for step in steps)
    return steps[0].name if is_files and len({each.name for each in operand.sources}) <= len(steps) else variable
