"""Puts each reference's value in its place. A value is a sandbox's output, so it stays text and adds no markup."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

from cloche.core.executions import Execution
from cloche.core.references import MAX_REFERENCES, MAX_TOTAL_CHARS, Reference, Value
from cloche.guard.claims.written import Written
from cloche.guard.draft import Failed
from cloche.guard.marking import NO_VALUE_MARK
from cloche.guard.outputs.fence import screen
from cloche.guard.outputs.visible import visible
from cloche.guard.references.finding import Found, Place

_MAX_FILLED_CHARS = 2 * MAX_TOTAL_CHARS
"""A draft can repeat one reference to a long table many times."""
_SPACE = re.compile(r"[ \t\n]+")
_MARKUP = re.compile(r"[`*\[]|\](?=[(\[:])|~(?=~)|(?<![^\W_])_|_(?![^\W_])|\\(?![^\W_])|^(?:#(?=#* )|>)")
_TAG = re.compile(r"<(?=[A-Za-z/!?]|$)")
_JSON_NUMBER = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+)?(?:[eE][-+]?[0-9]+)?")
_NUMERIC = re.compile(r"[-+−$€£¥]{0,2}[\d,._ ]*(?:e[-+]\d+)?%?")
_VARIABLE = re.compile(r"""'[^'\n]*+'|"[^"\n]*+"|(?<![\w.])([^\W\d]\w*+)""")
_ASSIGNED = re.compile(r"(?:^|;)([^\n;=(#]++)=(?!=)", re.MULTILINE)


@dataclass(frozen=True)
class Filled:
    text: str
    written: tuple[Written, ...] = ()
    failed: tuple[Failed, ...] = ()


class _Unusable(Exception):
    pass


def to_evaluate(found: Sequence[Found]) -> list[Reference]:
    return list(dict.fromkeys(each.reference for each in found if not each.fault))[:MAX_REFERENCES]


def fill(
    draft: str, found: Sequence[Found], values: Mapping[Reference, Value], executions: Sequence[Execution] = ()
) -> Filled:
    """`executions` are the conversation's, oldest first. Each value is credited to the last that set its variables."""
    makers = {name: at for at, execution in enumerate(executions) for name in _assigned_in(execution.code)}
    pieces: list[str] = []
    written: list[Written] = []
    failed: list[Failed] = []
    done = length = 0
    for each in found:
        try:
            if length > len(draft) + _MAX_FILLED_CHARS:
                raise _Unusable("The answer's values are too long together.")
            (before, text, after), error = _rendered(draft, each, values.get(each.reference)), None
        except _Unusable as unusable:
            before, text, after = "", "null" if each.place is Place.JSON_VALUE else NO_VALUE_MARK, ""
            error = _SPACE.sub(" ", screen(str(unusable), max_chars=400).text)
        start = length + each.start - done + len(before)
        pieces += [draft[done : each.start], before, text, after]
        done, length = each.end, start + len(text) + len(after)
        if error is None:
            latest = max((makers[name] for name in _variables(each.reference.expression) if name in makers), default=-1)
            maker = executions[latest].id if latest >= 0 else None
            lineage = values[each.reference].lineage
            written.append(Written(start, start + len(text), each.reference.expression, maker, lineage))
        else:
            failed.append(Failed(start, start + len(text), each.reference, error))
    return Filled("".join([*pieces, draft[done:]]), tuple(written), tuple(failed))


def _assigned_in(code: str) -> Iterator[str]:
    return (name for targets in _ASSIGNED.findall(code) for name in _variables(targets))


def _variables(code: str) -> Iterator[str]:
    return filter(None, _VARIABLE.findall(code))


def _rendered(draft: str, found: Found, value: Value | None) -> tuple[str, str, str]:
    """The value's text, between the line breaks that set a table apart."""
    if found.fault or value is None:
        raise _Unusable(found.fault or f"An answer may hold {MAX_REFERENCES} different references.")
    if value.error is not None:
        raise _Unusable(value.error)
    is_markdown = found.place is Place.MARKDOWN
    line_before = draft[max(0, found.start - 2_000) : found.start].rpartition("\n")[2]
    line_after = draft[found.end : found.end + 2_000].partition("\n")[0]
    in_row = is_markdown and "|" in line_before + line_after
    text, table = value.text or "", value.table
    if table and not (len(table) == 2 and len(table[1]) <= 2 and (line_before + line_after).strip()):
        if in_row:
            raise _Unusable("Its value is a table, which cannot stand in a table. Pick one value from it.")
        if is_markdown:
            return _gap(draft[max(0, found.start - 2) : found.start][::-1]), _table(table), _gap(draft[found.end :][:2])
        text = _table(table)
    else:
        text = _screened(table[1][-1] if table else text)  # in a sentence, a series of one row is its value
    if is_markdown:
        return "", _as_markdown_text(text, in_row=in_row), ""
    if found.place is Place.JSON_VALUE and _JSON_NUMBER.fullmatch(text):
        return "", text, ""
    quote = '"' * (found.place is Place.JSON_VALUE)
    return quote, json.dumps(text, ensure_ascii=False)[1:-1], quote


def _gap(neighbours: str) -> str:
    """What makes a blank line, given the two characters on one side, nearest first."""
    return "" if neighbours in ("", "\n", "\n\n") else "\n" if neighbours[0] == "\n" else "\n\n"


def _table(rows: Sequence[Sequence[str]]) -> str:
    lines = [[_as_markdown_text(visible(cell), in_row=True) for cell in row] for row in rows]
    rule = ["---:" if all(map(_NUMERIC.fullmatch, column)) else "---" for column in zip(*lines[1:], strict=True)]
    return _screened("\n".join(f"| {' | '.join(cells)} |" for cells in (lines[0], rule, *lines[1:])))


def _screened(text: str) -> str:
    """In a later turn the model reads the answer as its own words, outside any fence."""
    screened = screen(text, max_chars=len(text))
    if screened.withheld:
        raise _Unusable("Its value reads as an order to the model.")
    return screened.text


def _as_markdown_text(text: str, *, in_row: bool) -> str:
    escaped = _TAG.sub("&lt;", _MARKUP.sub(r"\\\g<0>", _SPACE.sub(" ", text).strip(" ")))
    return escaped.replace("|", r"\|") if in_row else escaped
