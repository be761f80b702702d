"""Gives each column the one type that all its values fit. A value that does not fit keeps its column as text."""

import datetime
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from . import dates, numbers, text
from .cells import Kind, kind_of, text_of
from .iso_dates import read_iso
from .numbers import Habits
from .options import Options
from .report import Doubt, Report, counted
from .text import Texts

_IDENTIFIER = re.compile(r"(\b|_)(id|zip|post_?code|phone|tel|mobile|fax|sku|isbn|ip|version|code)(\b|_)", re.I)
_DATE_NAME = re.compile(
    r"(\b|_)(date|datum|fecha|day|month|when|period|created|dob)(\b|_)|date$|_at$|_on$|日付|日期", re.I
)
_BIRTH = re.compile(r"birth|born|(\b|_)dob(\b|_)|geburt|naissance|nacimiento", re.I)
_OTHER_CALENDARS = {(2400, 2700): "Buddhist, which are 543 ahead", (1300, 1500): "Persian or Islamic"}
_SERIAL_DAYS = (20_000, 60_000)  # 1954 to 2064
_EVIDENCE_ROWS = 40
_CODE_ROWS = 20_000
_NO_OPTIONS = Options()


def habits_of(body: pd.DataFrame, sep: str | None, options: Options) -> Habits:
    """What the first rows show about decimal marks and date order, for columns that cannot tell by themselves."""
    marks: set[str] = set()
    orders: set[bool] = set()
    for _, cells in body.iloc[:_EVIDENCE_ROWS, :200].items():
        texts = [cell.strip() for cell in cells.tolist() if isinstance(cell, str)]
        kinds = [kind_of(cell) for cell in texts]
        if Kind.TEXT not in kinds:
            marks |= numbers.decimal_shown_by(texts)
            orders |= dates.orders_shown_by(texts)
        if sep is not None and cells.dtype.kind == "f" and (cells % 1 > 0).any():
            marks.add(".")
    return Habits(
        decimal=options.decimal or (marks.pop() if len(marks) == 1 else None),
        decimal_given=options.decimal is not None,
        sep=sep,
        dayfirst=options.dayfirst if options.dayfirst is not None else orders.pop() if len(orders) == 1 else None,
        dayfirst_given=options.dayfirst is not None,
    )


def needs_a_look(name: Any, options: Options) -> bool:
    """Whether its name or an argument could make a column of plain numbers anything else."""
    if options.dtype is not None or options.na_values is not None or options.parse_dates:
        return options.dtype_of(name) is not None or bool(options.missing_in(name)) or needs_a_look(name, _NO_OPTIONS)
    return bool(_DATE_NAME.search(str(name)) or _IDENTIFIER.search(str(name)))


def texts_of(cells: pd.Series) -> Texts:
    array = pa.array(cells, pa.large_string(), from_pandas=True)
    return array if isinstance(array, pa.ChunkedArray) else pa.chunked_array([array])


def series_of(array: Any) -> pd.Series:
    if pa.types.is_large_string(array.type):
        return pd.Series(array.to_pandas(), dtype="str")
    series = array.to_pandas()
    # Arrow lends a lone chunk's memory read-only, and users edit their frames.
    return series.copy() if getattr(array, "num_chunks", 1) == 1 else series


def cast(values: pd.Series, dtype: Any, name: Any) -> pd.Series:
    """`astype`, but refusing where that would cut off a fraction or wrap a number around."""
    if dtype.kind in "iu" and values.dtype.kind in "iufO" and len(present := values.dropna()):
        limits = np.iinfo(getattr(dtype, "numpy_dtype", dtype.type))
        if present.min() < limits.min or present.max() > limits.max:
            raise ValueError(f"{name!r} holds numbers that do not fit {dtype}. Give a wider type, or dtype=float.")
        if (present.to_numpy() % 1 != 0).any():
            raise ValueError(f"{name!r} holds fractions, which {dtype} would cut off. Give dtype=float.")
    return values.astype(dtype)


@dataclass(frozen=True)
class Column:
    name: Any
    habits: Habits
    options: Options
    report: Report

    @property
    def label(self) -> str:
        return str(self.name)

    def typed(self, cells: pd.Series) -> pd.Series:
        cells = cells.reset_index(drop=True)
        if missing := self.options.missing_in(self.name):
            cells = cells.mask(cells.map(text_of).isin(missing))
        wanted = self.options.dtype_of(self.name)
        if wanted is not None:
            return self._as(cells, pd.api.types.pandas_dtype(wanted))
        values = self._without_given_numbers(self._inferred(cells, None))
        if _DATE_NAME.search(self.label) and _as_serial_dates(values) is not None:
            fix = f"parse_dates=[{self.name!r}] converts them"
            self.report.doubt(
                "numbers that look like dates (serial days or yyyymmdd)", fix=fix, column=self.label, kind=Doubt.TYPE
            )
        if values.dtype.kind == "M" and values.notna().any():
            self._doubt_years(values.min().year, values.max().year)
        return values

    def _without_given_numbers(self, values: pd.Series) -> pd.Series:
        """As in pandas, `na_values=-999` also means -999.00."""
        given = [float(word) for word in self.options.missing_in(self.name) if numbers.is_plain(word)]
        return values.mask(values.isin(given)) if given and values.dtype.kind in "if" else values

    def _doubt_years(self, first: int, last: int) -> None:
        if _BIRTH.search(self.label) and datetime.date.today().year < last <= 2068:
            said, fix = "some births are in the future, as from years of two digits", "take 100 years off those"
            self.report.doubt(said, example=str(last), fix=fix, column=self.label, kind=Doubt.VALUES)
        for (earliest, latest), calendar in _OTHER_CALENDARS.items():
            if earliest <= first and last <= latest:
                said, fix = f"the years were kept as written, but may be {calendar}", "convert them if so"
                self.report.doubt(said, example=str(first), fix=fix, column=self.label, kind=Doubt.VALUES)

    def _as(self, cells: pd.Series, dtype: Any) -> pd.Series:
        if pd.api.types.is_string_dtype(dtype):
            if cells.dtype != "str":
                cells = cells.map(lambda cell: text_of(cell) or None).astype("str")
            return cells.astype(dtype)
        kind = Kind.DATE if dtype.kind == "M" else Kind.NUMBER if dtype.kind in "iuf" else None
        values = self._without_given_numbers(self._inferred(cells, kind))
        if kind is Kind.DATE:
            if values.dtype.kind == "M":
                return values
            if (serial := _as_serial_dates(values)) is None:
                raise ValueError(f"{self.name!r} holds no dates that read_table knows. Use pd.to_datetime(format=...).")
            return serial
        return cast(values, dtype, self.name)

    def _inferred(self, cells: pd.Series, forced: Kind | None) -> pd.Series:
        if cells.dtype == object:
            return self._from_objects(cells, forced)
        if cells.dtype != "str":
            return cells
        values = self._from_texts(texts_of(cells), forced)
        return values if isinstance(values, pd.Series) else series_of(values)

    def _from_objects(self, cells: pd.Series, forced: Kind | None) -> pd.Series:
        """A workbook's or JSON's cells. Those that have a type keep it; only text is interpreted."""
        types = set(map(type, cells.dropna()))
        if types <= {str}:
            return self._inferred(cells.astype("str"), forced)
        if types & {list, dict}:
            return cells
        written = cells.map(type).eq(str)
        native = _native(cells.mask(written), types - {str})
        if native is not None and str not in types:
            return native
        trial = Report()
        if native is not None and native.dtype.kind in "ifM":
            kind = Kind.DATE if native.dtype.kind == "M" else Kind.NUMBER
            column = Column(self.name, self.habits, self.options, trial)
            read = column._inferred(cells.where(written).astype("str"), forced and kind)
            if read.isna().all() or read.dtype.kind in ("M" if kind is Kind.DATE else "if"):
                self.report.extend(trial)
                if kind is Kind.DATE and read.notna().any():
                    self._doubt_swapped(native.dropna(), read.dropna())
                merged = native if read.isna().all() else native.where(~written, read)
                return _whole(merged) if kind is Kind.NUMBER else merged
        return self._inferred(cells.map(lambda cell: text_of(cell) or None).astype("str"), forced)

    def _doubt_swapped(self, native: pd.Series, written: pd.Series) -> None:
        """A spreadsheet that expects the other order swaps day and month where it can, and leaves the rest as text."""
        if len(native) > 1 and (native.dt.day <= 12).all() and (written.dt.day > 12).all():
            said = "only the dates with a day over 12 are text, so the others may have day and month swapped"
            self.report.doubt(said, fix="check them against their source", column=self.label, kind=Doubt.VALUES)

    def _from_texts(self, texts: Texts, forced: Kind | None) -> Any:
        if texts.null_count == len(texts):
            return pa.nulls(len(texts), pa.float64() if len(texts) else pa.large_string())
        sample = text.sample(texts)
        if any(map(text.WRAPPED.match, sample)):
            self.report.note("""the ="..." or ' that marks text removed""", column=self.label)
            texts = text.unwrapped(text.tidied(texts, self.label, Report()))
            if forced is None and texts.null_count < len(texts) and text.only_digits(texts):
                return texts
            sample = text.sample(texts) or [""]
        if self.label[:4].isdecimal():
            texts = text.without_flags(text.tidied(texts, self.label, Report()), self.label, self.report)
            sample = text.sample(texts) or [""]
        if forced is not Kind.NUMBER and (stamps := read_iso(texts, sample[0])) is not None:
            return stamps
        if forced is None and any(map(numbers.has_leading_zero, sample)) and text.only_digits(texts):
            self.report.note(numbers.LEADING_ZEROS, column=self.label)
            return texts
        kinds = [kind for value in sample if (kind := kind_of(value)) not in (Kind.EMPTY, Kind.MISSING)]
        likely = [kind for kind in (Kind.NUMBER, Kind.DATE) if kinds.count(kind) * 2 >= len(kinds)]
        texts = text.tidied(texts, self.label, Report() if likely else self.report)
        for kind in [forced] if forced else likely:
            if (values := self._converted(texts, kind, forced=forced is not None)) is not None:
                return values
        texts = text.without_missing(texts, self.label, self.report)
        if texts.null_count == len(texts):
            return pa.nulls(len(texts), pa.float64())
        if {value.lower() for value in sample} <= {"true", "false", "", *text.PLACEHOLDERS}:
            lowered = pc.utf8_lower(texts)
            if text.all_match(lowered, "^(true|false)$"):
                return pc.equal(lowered, "true")
        return texts

    def _converted(self, texts: Texts, kind: Kind, *, forced: bool) -> Any:
        """The column as numbers or dates, or None if it is to stay text."""
        placeholder = text.among(pc.utf8_lower(texts), text.PLACEHOLDERS)
        present = text.blanked(texts, placeholder)
        count = len(present) - present.null_count
        if not count and not forced:
            return None
        trial = Report()
        if kind is Kind.DATE:
            values = dates.read_dates(present, self.label, self.habits, trial)
            if forced and values is not None and values.null_count == len(values):
                return self._converted(texts, Kind.NUMBER, forced=False)
        elif not forced and self._is_code(present):
            return None
        else:
            values = numbers.read_numbers(present, self.label, self.habits, trial)
            if not forced and values is not None:
                self._doubt_lost_digits(present, trial)
        if values is None:
            mixed = "several currencies or units" if kind is Kind.NUMBER else "times with and without a zone"
            if forced:
                raise ValueError(f"{self.name!r} holds {mixed}. Read it as text and split it with .str.extract().")
            self.report.doubt(
                f"kept as text: it holds {mixed}",
                fix="split it with .str.extract()",
                column=self.label,
                kind=Doubt.TYPE,
            )
            return None
        misfits = present.filter(pc.is_null(values)).drop_null()
        if len(misfits) and not forced:
            self._doubt_misfits(misfits, present, kind)
            return None
        self.report.extend(trial)
        if len(misfits):
            self.report.coerced.append((self.label, len(misfits), misfits[0].as_py()))
        unusual = texts.filter(pc.and_not(placeholder, text.among(texts, text.MISSING)))
        if lost := len(unusual) + len(misfits):
            example = (misfits if len(misfits) else unusual)[0].as_py()
            self.report.note(f"{counted(lost, 'value')} read as missing", example=example, column=self.label)
        return values

    def _is_code(self, texts: Texts) -> bool:
        if reason := numbers.why_a_code(texts):
            if text.all_match(texts, r"^\+?[\d.,Ee]+$"):
                self.report.note(reason, column=self.label)
            return True
        if not _IDENTIFIER.search(self.label):
            return False
        if numbers.has_telling_zeros(_with_points(texts)):
            self.report.note("kept as text for its trailing zeros", column=self.label)
            return True
        return text.any_match(texts, r"[ ()]|\..*\.|,")

    def _doubt_lost_digits(self, texts: Texts, report: Report) -> None:
        if _IDENTIFIER.search(self.label) and text.any_match(texts, r"^\d[.,]\d{1,5}E\+1\d$"):
            said = "codes such as 1.23E+11 were rounded by a spreadsheet, and their last digits are lost"
            report.doubt(said, fix="ask for a fresh export", column=self.label, kind=Doubt.VALUES)
        if not numbers.MEASURE.search(self.label) and numbers.has_telling_zeros(written := _with_points(texts)):
            longer = (one for one in written if one.endswith("0") and one.rstrip("0") in written)
            if example := min(longer, default=None):
                said = "values that differ only by a last zero were read as one number"
                fix = f"if they are codes give dtype={{{self.name!r}: str}}"
                report.doubt(said, example=example, fix=fix, column=self.label, kind=Doubt.VALUES)

    def _doubt_misfits(self, misfits: Texts, present: Texts, kind: Kind) -> None:
        count = len(present) - present.null_count
        if kind is Kind.DATE and len(dates.orders_shown_by(pc.unique(present).drop_null().to_pylist())) == 2:
            said, fix = "kept as text: some dates are day first and some month first", "ask which each row means"
        elif len(misfits) < count and (len(misfits) <= count / 10 or len(pc.unique(misfits)) <= 3):
            said = (
                f"kept as text: {len(misfits)} of {count} values {'is' if len(misfits) == 1 else 'are'} no {kind.value}"
            )
            argument = f"parse_dates=[{self.name!r}]" if kind is Kind.DATE else f"dtype={{{self.name!r}: float}}"
            fix = f"{argument} reads those as missing"
        else:
            return
        self.report.doubt(said, example=misfits[0].as_py(), fix=fix, column=self.label, kind=Doubt.TYPE)


def _with_points(texts: Texts) -> set[str]:
    """The distinct values with a point in the first rows. Empty unless one of them ends in a zero."""
    first = texts[:_CODE_ROWS]
    if not text.any_match(first, r"\.\d+0$"):
        return set()
    return set(pc.unique(first.filter(pc.match_substring(first, "."))).to_pylist())


def _native(cells: pd.Series, types: set[type]) -> pd.Series | None:
    if types <= {int, float}:
        too_long = int in types and any(type(cell) is int and abs(cell) >= 10**15 for cell in cells)
        return None if too_long else _whole(cells.astype(float))
    if types <= {datetime.date, datetime.datetime}:
        return pd.to_datetime(cells).astype("datetime64[us]")
    return cells.infer_objects() if len(types) == 1 else None


def _whole(values: pd.Series) -> pd.Series:
    """Workbooks hold every number as a float."""
    with np.errstate(invalid="ignore"):
        return values.astype("int64") if ((values % 1 == 0) & (values.abs() < 2**53)).all() else values


def _as_serial_dates(values: pd.Series) -> pd.Series | None:
    if values.dtype.kind not in "if" or not values.notna().any():
        return None
    low, high = values.min(), values.max()
    if _SERIAL_DAYS[0] <= low <= high <= _SERIAL_DAYS[1]:
        return pd.to_datetime(values, unit="D", origin="1899-12-30").dt.round("s").astype("datetime64[us]")
    if 19000101 <= low <= high <= 21001231:
        stamps = pd.to_datetime(values.round().astype("Int64").astype("str"), format="%Y%m%d", errors="coerce")
        return stamps if stamps.count() == values.count() else None
    return None
