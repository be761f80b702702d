"""What was decided about a table and what stays in doubt, gathered into one line."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from enum import StrEnum

MAX_EXAMPLE_CHARS = 60


class TableError(ValueError):
    """The file cannot be read as a table. The message says why, and quotes no cell."""


class Doubt(StrEnum):
    """What a doubt is about. That decides which later results it bears on."""

    ROWS = "rows"
    VALUES = "values"
    TYPE = "type"
    NAMES = "names"
    TOTALS = "totals"
    SHEETS = "sheets"
    DAY_FIRST = "day_first"
    MONTH_FIRST = "month_first"


@dataclass(frozen=True)
class Remark:
    """Only `example` may quote cells, so that a schema-only profile can leave it out. `fix` names an argument."""

    text: str
    example: str = ""
    fix: str = ""
    column: str | None = None
    kind: Doubt | None = None


@dataclass
class Report:
    notes: list[Remark] = field(default_factory=list)
    doubts: list[Remark] = field(default_factory=list)
    coerced: list[tuple[str, int, str]] = field(default_factory=list)
    """The values that did not fit the type that was asked for: their column, their count, and one of them."""
    ragged: bool = False
    """Whether some rows had too few or too many fields."""

    def note(self, text: str, *, example: str = "", fix: str = "", column: str | None = None) -> None:
        self.notes.append(Remark(text, example, fix, column))

    def doubt(
        self, text: str, *, fix: str, example: str = "", column: str | None = None, kind: Doubt = Doubt.ROWS
    ) -> None:
        self.doubts.append(Remark(text, example, fix, column, kind))

    def extend(self, other: "Report") -> None:
        self.notes += other.notes
        self.doubts += other.doubts
        self.ragged |= other.ragged
        self.coerced += other.coerced

    def line(self, name: str, rows: int, columns: int) -> str:
        decided = "; ".join([f"{name}: {counted(rows, 'row')}, {counted(columns, 'column')}", *phrases(self.notes)])
        return decided + "." + "".join(f" DOUBT: {doubt}." for doubt in phrases(self.doubts))


def phrases(remarks: Iterable[Remark], *, examples: bool = True) -> list[str]:
    """One phrase for each remark; columns of which the same is said share one."""
    groups: dict[str, list[Remark]] = {}
    for remark in remarks:
        groups.setdefault(remark.text, []).append(remark)
    said = []
    for first, *others in groups.values():
        columns = [remark.column for remark in (first, *others) if remark.column is not None]
        phrase = f"{listed(columns)}: {first.text}" if columns else first.text
        if examples and first.example:
            phrase += f" ({_clipped(first.example)!r})"
        said.append(" ".join(f"{phrase}, {first.fix}".removesuffix(", ").split()))
    return said


def counted(count: int, noun: str) -> str:
    return f"{count} {noun}{'' if count == 1 else 's'}"


def listed(items: Sequence[object], limit: int = 5) -> str:
    shown = ", ".join(_clipped(str(item)) for item in items[:limit])
    return shown if len(items) <= limit else f"{shown} and {len(items) - limit} more"


def file_rows(indexes: Sequence[int]) -> str:
    """Rows as a spreadsheet numbers them."""
    return f"file row{'' if len(indexes) == 1 else 's'} {listed([index + 1 for index in indexes], 3)}"


def _clipped(text: str) -> str:
    return text if len(text) <= MAX_EXAMPLE_CHARS else text[: MAX_EXAMPLE_CHARS - 1] + "…"
