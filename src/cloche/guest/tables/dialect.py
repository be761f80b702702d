"""Works out the separator, quote and escape of delimited text from its first lines.

Not with a library: CleverCSV needs compiled modules, which cannot come with the guest into any image, and both it and
`csv.Sniffer` misread files that this reads. docs/files.md has the comparison.
"""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace

from .cells import TYPED, Kind, kind_of

# On a tie the rarer character wins: commas turn up inside values, tabs hardly ever.
_SEPARATORS = "\t;|,#"
_RARE_SEPARATORS = "\x1f\x01~^¦，"
_DECLARED = re.compile(r'"?sep=(.)"?[,;\t]*\s*', re.IGNORECASE)
NO_SEPARATOR = "\x1e"


@dataclass(frozen=True)
class Dialect:
    sep: str = ","
    quote: str = '"'
    escape: str | None = None

    def reader(self, lines: Iterable[str], *, strict: bool = False) -> Iterator[list[str]]:
        return csv.reader(
            lines,
            delimiter=self.sep,
            quotechar=self.quote,
            escapechar=self.escape,
            skipinitialspace=True,
            strict=strict,
        )


def declared_separator(line: str) -> str | None:
    """The separator that a first line such as `sep=;` gives Excel."""
    match = _DECLARED.fullmatch(line)
    return match[1] if match and match[1] not in '"\r\n' else None


def sniff(lines: Sequence[str], sep: str | None) -> Dialect:
    lines = [line for line in lines if line.strip() and not line.startswith("```")]
    # Comments say nothing about the separator, unless they are all that there is.
    lines = [line for line in lines if not line.startswith("#")] or lines
    text = "".join(lines)
    if sep is not None:
        return _with_quoting(sep, lines, text)
    for separators in (_SEPARATORS, _RARE_SEPARATORS):
        candidates = [_with_quoting(sep, lines, text) for sep in separators if sep in text]
        scores = {dialect: _score(dialect, lines) for dialect in candidates}
        if scores and scores[best := max(scores, key=scores.__getitem__)] > 0:
            return best
    spaced = _with_quoting(" ", lines, text)
    return spaced if _is_spaced(spaced, lines) else Dialect(NO_SEPARATOR)


def hides_columns(lines: Sequence[str]) -> bool:
    """Whether lines with no steady separator are aligned by spaces, or hold quoted fields side by side."""
    lines = [line.strip() for line in lines if line.strip()]
    aligned = sum("  " in line for line in lines)
    quoted = sum(bool(re.search(r'"[ ,;]"[^" ]', line)) for line in lines)
    return aligned > max(1, len(lines) / 2) or quoted > 1


def usual_width(rows: Iterable[Sequence[object]]) -> int:
    widths = Counter(len(row) for row in rows if len(row) > 1)
    return widths.most_common(1)[0][0] if widths else 1


def _with_quoting(sep: str, lines: Sequence[str], text: str) -> Dialect:
    def fields_in(quote: str) -> int:
        edge = re.escape(sep)
        pattern = rf"(?:^|{edge}) ?{quote}[^\n{quote}][^\n]{{0,999}}?{quote}(?={edge}|\r|$)"
        return len(re.findall(pattern, text, re.MULTILINE)) if quote in text else 0

    single = fields_in("'")
    dialect = Dialect(sep, "'" if single >= max(2, len(lines) / 4) and single > 2 * fields_in('"') else '"')
    if "\\" + dialect.quote in text or "\\" + sep in text:
        escaped = replace(dialect, escape="\\")
        return escaped if _faults(escaped, lines) < _faults(dialect, lines) else dialect
    return dialect


def _faults(dialect: Dialect, lines: Sequence[str]) -> int:
    """Rows of an unusual width, and fields left with half an escape."""
    rows = list(dialect.reader(lines))
    width = usual_width(rows)
    faults = sum(len(row) != width for row in rows)
    for line in lines:
        try:
            list(dialect.reader([line], strict=True))
        except csv.Error:
            faults += 1
    return faults


def _score(dialect: Dialect, lines: Sequence[str]) -> float:
    """How much the lines look like a table when split this way; 0 for not at all."""
    rows = list(dialect.reader(lines))
    width = usual_width(rows)
    split = [row for row in rows if len(row) > 1]
    if width == 1 or (len(rows[0]) == 1 and _is_one_column(dialect, rows, width)):
        return 0
    regular = [row for row in rows if len(row) == width]
    if dialect.sep == "#" and (width < 3 or len(regular) < 0.9 * len(rows)):
        return 0
    if not any(cell.strip() for row in split for cell in row[1:]):
        return 0.01  # it only ends the lines
    cells = [cell for row in regular[:1] + regular[-5:] for cell in row[:50]]
    tidy = sum(kind_of(cell) in TYPED or not re.search(r'[\t|"]|[,;]\S', cell) for cell in cells) / len(cells)
    return (len(regular) + len(split)) / len(rows) * (2 + tidy)


def _is_one_column(dialect: Dialect, rows: list[list[str]], width: int) -> bool:
    """Whether separators under an unsplit first line belong to the values, as in 1,5 or Smith, John."""
    split = [row for row in rows if len(row) > 1]
    if dialect.sep == "," and all(kind_of(",".join(row)) in TYPED for row in split):
        return True
    below = rows[rows.index(split[0]) :]
    if len(split) < 2 or sum(len(row) == width for row in below) < 0.6 * len(below):
        return sum(len(row) > 1 for row in below) < 0.9 * len(below) or len(split) < 2
    all_text = all(kind_of(cell) not in TYPED for row in split[:20] for cell in row)
    return all_text and width == 2 and len(below) == len(rows) - 1 and dialect.sep == ","


def _is_spaced(dialect: Dialect, lines: Sequence[str]) -> bool:
    rows = list(dialect.reader(line.strip() for line in lines))
    width = usual_width(rows)
    regular = [row for row in rows if len(row) == width]
    if width == 1 or len(regular) < max(2, 0.9 * len(rows)) or all(kind_of(line) in TYPED for line in lines[1:]):
        return False
    numeric = [all(kind_of(row[at]) is Kind.NUMBER for row in regular[1:]) for at in range(width)]
    return all(numeric) or (any(numeric) and len(rows[0]) == width)
