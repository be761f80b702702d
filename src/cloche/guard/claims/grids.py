"""Finds tables in output by shape alone: lines of one width, as pandas prints, or with the same delimiters."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from cloche.guard.claims.values import Value

MAX_WIDTH = 2_000
"""A longer line is no row of a table."""

NUMERIC = re.compile(r"[-+]?[$€£¥₹]?(?:\d[\d,]*+(?:\.\d++)?|\.\d++)(?:e[-+]?\d++)?[%kKMB]?|NaN|nan|-?inf|<NA>|\.{2,3}")
FOOTER = re.compile(r"(?:Freq: [\w-]+, )?(?:Name: (.{0,200}?), )?(?:Length: \d+, )?dtype: \S+$")
_NUMBER = re.compile(r"(?<!\S)[-+$€£¥₹]*+[\d.][\d,.e+-]*+[kKMB]?(?!\S)")


class Line(NamedTuple):
    text: str
    start: int
    values: list[Value]

    @property
    def is_title(self) -> bool:
        return self.text.rstrip().endswith(":") or bool(FOOTER.match(self.text))


class Row(NamedTuple):
    """`ends` are where its fields end in its line."""

    line: Line
    fields: list[str]
    ends: list[int]


class Grid(NamedTuple):
    """`headings` has each column's names, from the top level down. `corner` names the columns as a whole."""

    headings: list[list[str]]
    rows: list[Row]
    corner: str = ""
    wraps: bool = False


def stretches(lines: Iterator[Line]) -> Iterator[list[Line]]:
    """Lines that may be one table. Its first and last lines may have lost or gained spaces at their outer ends."""
    run: list[Line] = []
    for line in lines:
        if len(run) == 1 and run[0].text.startswith("    ") and not line.text.strip("-= "):
            continue  # a gap or a rule under the headings, as in scikit-learn's and statsmodels' reports
        if run and not _continues(run, line):
            yield run
            run = []
        if run and (width := len(line.text)) != len(run[-1].text) and not _delimiter(line.text):
            if len(line.text.rstrip()) == len(run[-1].text.rstrip()):
                line = line._replace(text=line.text.rstrip().ljust(len(run[-1].text)))
            else:
                text, start, values = run[0]
                run[0] = Line(text.rjust(width)[-width:], start + len(text) - width, values)
        run.append(line)
    yield run


def _continues(run: list[Line], line: Line) -> bool:
    last, text = run[-1].text, line.text
    if not text.strip() or not last.strip() or len(text) > MAX_WIDTH or run[-1].is_title or line.is_title:
        return False
    if delimiter := _delimiter(last):
        return text.count(delimiter) == last.count(delimiter)
    if len(text) == len(last) or len(text.rstrip()) == len(last.rstrip()):
        opens_another = text.startswith(" ") and not line.values and "..." not in text
        return not (opens_another and len(run) > 1 and run[-1].values)
    if len(run) > 1 or "  " not in text or len(last) > len(text):
        return len(run) == 1 and "  " in text and len(last) == len(text) + 1 and last[0] == " "
    # Headings end where the numbers do. A title does not, nor do the names of a series' index.
    shift, ends = len(text.rstrip()) - len(last.rstrip("\\ ")), {each.end() for each in re.finditer(r"\S+", text)}
    aligned = sum(word.end() + shift in ends for word in re.finditer(r"\S+", last))
    is_headings = aligned > 2 or (aligned == 2 and len(last.split()) < 4) or (last[0] == " " and "  " in last)
    is_headings = is_headings or ("  " in last and text.endswith("   ") and not line.values)  # over an index's name
    return is_headings and (last[0] == " " or not _NUMBER.search(last))


def _delimiter(text: str) -> str:
    is_csv = "," in text and not re.search(r", |  |^[^,]* \d{1,3},\d{3}\b", text)
    is_piped = text.startswith("|") or " | " in text
    return "" if ": " in text else "|" if is_piped else "\t" if "\t" in text else "," * is_csv


def grid_of(run: list[Line]) -> Grid | None:
    if len(run) < 2:
        return None
    if delimiter := _delimiter(run[0].text):
        return _delimited(run, delimiter)
    is_aligned = len({len(line.text) for line in run}) == 1 and any("  " in line.text for line in run)
    return _aligned(run) if is_aligned else None


def _delimited(run: list[Line], delimiter: str) -> Grid | None:
    inner = slice(1, -1) if run[0].text[0] == run[0].text[-1] == "|" else slice(None)
    rows = []
    for line in (line for line in run if line.text.strip("|:-+= ")):
        pieces = list(re.finditer(f"([^{delimiter}]*+)[{delimiter}]", line.text + delimiter))[inner]
        rows.append(Row(line, [piece[1].strip(" *") for piece in pieces], [piece.end(1) for piece in pieces]))
    if len(rows) < 2 or not rows[0].fields or len({len(row.fields) for row in rows}) > 1:
        return None
    if _has_headings(rows):
        return Grid([[name] for name in rows[0].fields], rows[1:])
    return Grid([[] for _ in rows[0].fields], rows) if delimiter == "," else None


def _aligned(run: list[Line]) -> Grid | None:
    # Under the columns' names, pandas gives the index's names a line that is blank to its right.
    short = (at for at, line in enumerate(run[:4]) if len(line.text.rstrip()) < len(run[-1].text.rstrip()) - 1)
    named = next((at for at in short if at and run[at].text[0] != " " and not run[at].values), 0)
    top = named + 1 if named else next((at for at, line in enumerate(run) if _NUMBER.search(line.text)), 1)
    spans = _spans(run[max(top, 1) :])
    if not top and spans and _has_headings(_rows(run, spans)):
        top = 1
    spans = spans if top else _spans(run)
    if len(spans) < 2 or top > 4:
        return None
    levels = [_names(line.text, spans, spread=at < (named or top) - 1) for at, line in enumerate(run[: named or top])]
    headings = [list(names) for names in zip(*levels, strict=True)] or [[] for _ in spans]
    for index, name in enumerate(_names(run[named].text, spans, starts=True) if named else ()):
        headings[index] = [name] if name else headings[index]
    return Grid(headings, _rows(run[top:], spans), levels[0][0] if named else "", "\\" in run[0].text[-3:])


def _spans(lines: list[Line]) -> list[tuple[int, int]]:
    """Columns lie between the places that are blank in every row. One space within a name is no such gap."""
    places = zip(*(line.text for line in lines), strict=True)
    used = "".join(" " if place.count(" ") == len(lines) else "x" for place in places).rstrip()
    spans: list[tuple[int, int]] = []
    is_open = False
    for start, end in (found.span() for found in re.finditer("x+", used)):
        texts = [line.text[start:end].strip() for line in lines]
        is_text = not all(NUMERIC.fullmatch(text) for text in texts if text)
        is_numbering = end < len(used) and "." not in "".join(texts)  # the 12 of "Store 12"
        if is_open and start == spans[-1][1] + 1 and (is_text or is_numbering):
            spans[-1] = spans[-1][0], end
        else:
            spans.append((start, end))
            is_open = is_text and all(texts)
    return spans


def _rows(lines: list[Line], spans: list[tuple[int, int]]) -> list[Row]:
    ends = [end for _, end in spans]
    return [Row(line, [line.text[start:end].strip() for start, end in spans], ends) for line in lines]


def _has_headings(rows: list[Row]) -> bool:
    """Whether the first row has no name of its own, or has words where the others have numbers."""
    columns = list(zip(*(row.fields for row in rows[:50]), strict=True))
    worded = (not NUMERIC.fullmatch(first) and all(map(NUMERIC.fullmatch, rest)) for first, *rest in columns[1:])
    return not columns[0][0] or any(worded)


def _names(heading: str, spans: list[tuple[int, int]], *, spread: bool = False, starts: bool = False) -> list[str]:
    """Each column's name. A word goes to the column in which it ends or, with `starts` or `spread`, begins."""
    names, index = [""] * len(spans), 0
    for word in re.finditer(r"[^\s\\]+", heading):
        anchor = word.start() + 1 if spread or starts or not word.start() else word.end()
        while index < len(spans) - 1 and spans[index][1] < anchor:
            index += 1
        names[index] = f"{names[index]} {word[0]}".strip()
    for index in range(2, len(names)) if spread else ():
        names[index] = names[index] or names[index - 1]
    return names
