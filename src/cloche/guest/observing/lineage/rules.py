"""Decides whether a finding is a flaw, from how its value was used on the way to a statistic or an output."""

import json
from collections.abc import Callable, Iterator
from typing import NamedTuple

from cloche.guest.observing.events import Finding, Measure
from cloche.guest.observing.lineage.values import COMPUTED, FITTED, NARROWED, PATCHED, Use, Value, Words, text_of, whole

_IGNORES_REPEATS = frozenset({"min", "max", "first", "last", "nunique", "idxmax", "idxmin", "n_unique"})
_AVERAGING = frozenset({"sum", "mean", "average", "std", "var", "describe", "fmean", "fsum", "stdev", "corrcoef"})
_DISTINCT = frozenset({"drop_duplicates", "unique", "duplicated", "distinct", "set"})
_ASKS_MISSING = frozenset({"isna", "isnull", "notna", "notnull", "is_null"})
_MENDS = frozenset({PATCHED, "combine_first", "where", "mask", "update"})
_CLEANS = _MENDS | {NARROWED, "replace", "clip", "apply", "map", "when", "masked_equal", "masked_values"}
_CONVERTS = frozenset({"to_numeric", "to_datetime", "astype", "apply", "map", "extract", "replace", "float", "int"})
_TAKES_ALL_COLUMNS = frozenset(
    {"train_test_split", "cross_val_score", "fit_transform", "fit_predict", "add_constant", "score", FITTED}
)
_WITHIN_A_YEAR = frozenset({"month", "day", "quarter", "month_name", "day_name", "strftime", "to_period", NARROWED})


class Context(NamedTuple):
    """`statistic` is empty at an output. `measure` and `rows` are known when a watcher saw the statistic."""

    use: Use
    value: Value
    statistic: str
    measure: Measure | None = None
    rows: int | None = None


def concluded(value: Value, statistic: str = "", measure: Measure | None = None, rows: int | None = None) -> Value:
    """The value with each mark made a flaw, or dropped."""
    value = whole(value)
    if not value.marks:
        return value
    flaws = set(value.flaws)
    for text, use in value.marks.items():
        finding = json.loads(text)
        rule = _RULES.get(finding["kind"], _always)
        flaws.update(map(text_of, rule(finding, Context(use, value, statistic, measure, rows))))
    return value._replace(marks={}, flaws=frozenset(flaws))


def unless_totals_named(value: Value, texts: Callable[[], Words]) -> Value:
    """For a filter after a grouping, which kept the totals apart as a group of their own."""
    settled = {
        text
        for text in value.flaws
        if (flaw := json.loads(text))["kind"] == "totals" and flaw["examples"] and texts().issuperset(flaw["examples"])
    }
    return value._replace(flaws=value.flaws - settled) if settled else value


def _always(finding: Finding, _: Context) -> Iterator[Finding]:
    yield finding


def _join(finding: Finding, context: Context) -> Iterator[Finding]:
    """Only the measured table's rows matter. A lookup may have unused rows, and may be repeated."""
    use, sides = context.use, finding["sides"]
    picked = [sorted(use.picked.intersection(side["numeric"])) for side in sides]
    facts = _fact_table(sides)
    measured = facts if bool(picked[0]) == bool(picked[1]) else int(bool(picked[1]))
    if not any(picked) and context.statistic in ("nunique", "n_unique"):
        owners = [at for at, side in enumerate(sides) if use.picked.intersection(side["columns"])]
        measured = owners[0] if len(owners) == 1 else measured
    own, other = sides[measured], sides[1 - measured]
    # Adding up a looked-up price over orders is a measure of the orders.
    loser = 0 if (measured, facts) == (1, 0) else measured
    if sides[loser]["lost"] and not sides[1 - loser]["narrowed"]:
        yield _of_side("join_lost_rows", sides[loser], "lost")
    tested = use.tested.union(finding.get("tested", ()))
    told_apart = tested.intersection(own.get("told_apart_by", other["columns"]))
    mended = (use.verbs & _DISTINCT or told_apart) and context.rows != finding["rows"]
    per_key = context.statistic in ("mean", "median") and "groupby" in use.verbs and use.named.intersection(own["keys"])
    harmless = mended or context.statistic in _IGNORES_REPEATS or (per_key and not other["repeated"])
    if own["repeated"] and not harmless and (picked[measured] or not _is_one_to_many(own, other)):
        yield _of_side("join_repeated_rows", own, "repeated")
    fills = use.verbs & (_MENDS | _ASKS_MISSING | {"fillna", "fill_null"})
    needed = picked[1 - facts] or ("dropna" in use.verbs and use.named.intersection(sides[1 - facts]["columns"]))
    if sides[facts]["unmatched"] and needed and not fills and not sides[1 - facts]["narrowed"]:
        yield _of_side("join_unmatched_rows", sides[facts], "unmatched")


def _is_one_to_many(own: Finding, other: Finding) -> bool:
    """Most rows have several matches, and no row of the other side has. That is the tables' shape, not a slip."""
    return bool(not other["repeated"] and own["repeated"] * 2 > own["rows"] - own["lost"])


def _fact_table(sides: list[Finding]) -> int:
    """The side that holds the events, as opposed to the one that describes them. The signs vote."""

    def score(own: Finding, other: Finding) -> float:
        is_many = other["repeated"] > 1 and other["repeated"] * 3 >= other["rows"] - other["lost"]
        return float(2 * is_many + bool(own["numeric"]) + (not own["key_first"]) + 0.5 * (own["rows"] > other["rows"]))

    return int(score(sides[1], sides[0]) > score(sides[0], sides[1]) + 0.75)


def _of_side(kind: str, side: Finding, what: str) -> Finding:
    examples = side.get(f"{what}_keys", [])
    return {"kind": kind, "count": side[what], "rows": side["rows"], "file": side["name"], "examples": examples}


def _coerced(finding: Finding, context: Context) -> Iterator[Finding]:
    is_of_file = "file" in finding and finding.get("at_read")
    if not context.use.verbs & (_MENDS | _ASKS_MISSING) and (not is_of_file or finding["column"] in context.use.named):
        yield finding


def _unmapped(finding: Finding, context: Context) -> Iterator[Finding]:
    if not context.use.verbs & (_MENDS | _ASKS_MISSING | {"fillna", "eq"}):
        yield finding


def _dropna(finding: Finding, context: Context) -> Iterator[Finding]:
    """With no column in play, as in counting the complete rows, every column plays a part."""
    named = context.use.named
    idle = [(columns, count) for columns, count in finding["patterns"] if named.isdisjoint(columns)]
    if idle and not context.use.verbs & _TAKES_ALL_COLUMNS and (context.use.picked or (named and context.statistic)):
        columns = sorted({column for each, _ in idle for column in each})
        facts = {"count": sum(count for _, count in idle), "rows": finding["rows"]}
        yield {"kind": "dropna", "columns": columns[:10], "file": finding.get("file", ""), **facts}


def _split_group(finding: Finding, context: Context) -> Iterator[Finding]:
    if not context.use.verbs & {"lower", "upper", "title", "strip", "casefold", "rename"}:
        yield finding


def _totals(finding: Finding, context: Context) -> Iterator[Finding]:
    """Later code may have left the totals out. The numbers that reached the statistic show whether it did."""
    measure, amounts = context.measure, finding["amounts"]
    if (
        context.statistic in ("", "min", "first", "nunique", "idxmin")
        or context.rows == finding["rows"] - finding["count"]
    ):
        return
    narrowed = context.use.verbs & {NARROWED, "dropna", "drop_duplicates"}
    if measure and measure.top is not None and measure.column in amounts:
        totals = amounts[measure.column]
        only_totals = measure.values and set(measure.values) <= set(totals)
        narrowed = narrowed or context.rows != finding["rows"]
        present = not narrowed or (measure.top in totals and not only_totals and not _alone(measure))
    else:
        present = not narrowed
    if present:
        yield {key: fact for key, fact in finding.items() if key != "amounts"}


def _alone(measure: Measure) -> bool:
    """The largest number stands without parts that could add up to it, so it only equals a total."""
    values = [value for value in measure.values if value == value]
    return bool(values) and sum(values) < 1.999 * max(values)


def _of_column(finding: Finding, context: Context) -> Iterator[Finding]:
    """A doubt about a column that no later code names is left out."""
    if finding["column"] in context.use.named and not context.use.verbs & {PATCHED, "replace"}:
        yield finding


def _date_order(finding: Finding, context: Context) -> Iterator[Finding]:
    use = context.use
    only_years = "year" in use.verbs and not use.verbs & (_WITHIN_A_YEAR - {NARROWED})
    if not only_years and (finding["column"] in use.named or not finding.get("at_read") or "resample" in use.verbs):
        yield finding


def _doubtful_type(finding: Finding, context: Context) -> Iterator[Finding]:
    measured = finding["column"] in context.use.picked and context.statistic in _AVERAGING | {"max", "min"}
    if measured and not context.use.verbs & _CONVERTS and not finding["doubt"].startswith("numbers"):
        yield finding


def _doubtful_rows(finding: Finding, context: Context) -> Iterator[Finding]:
    if context.statistic and not context.use.verbs & {NARROWED, PATCHED, "dropna"}:
        yield finding


def _at_statistic(finding: Finding, context: Context) -> Iterator[Finding]:
    """A look at the first rows is no flaw."""
    if context.statistic:
        yield finding


def _sheets(finding: Finding, context: Context) -> Iterator[Finding]:
    if context.statistic and len({each.part for each in context.value.sources if each.name == finding["file"]}) < 2:
        yield finding


def _placeholder_in_file(finding: Finding, context: Context) -> Iterator[Finding]:
    """Where a watcher saw the numbers it has the last word, unless arithmetic had disguised them."""
    use, measure = context.use, context.measure
    unseen = measure is None or (COMPUTED in use.verbs and measure.top is not None and not measure.findings)
    if (
        unseen
        and context.statistic.removeprefix("nan") in _AVERAGING
        and finding["column"] in use.picked
        and not use.verbs & _CLEANS
    ):
        yield finding | {"kind": "placeholder"}


_RULES: dict[str, Callable[[Finding, Context], Iterator[Finding]]] = {
    "join": _join,
    "coerced": _coerced,
    "unmapped": _unmapped,
    "dropna": _dropna,
    "split_group": _split_group,
    "totals": _totals,
    "date_order": _date_order,
    "doubtful_values": _of_column,
    "doubtful_type": _doubtful_type,
    "doubtful_rows": _doubtful_rows,
    "partial": _at_statistic,
    "skipped_lines": _at_statistic,
    "sheets": _sheets,
    "placeholder_in_file": _placeholder_in_file,
}
