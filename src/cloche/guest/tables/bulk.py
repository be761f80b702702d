"""Reads a large, regular file with pandas' parser, and checks what the first rows suggested against all of it.

pandas pads short rows and drops leading zeros in silence. Both show in counts: the file's bytes must hold exactly the
separators, and exactly the zeros that start a number, that the parsed table accounts for.
"""

import io
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from .columns import texts_of
from .dialect import Dialect
from .numbers import decimal_shown_by, is_plain, looks_like_code
from .options import Options
from .source import Source
from .text import MISSING, buffers

_BLOCK_BYTES = 1 << 19  # stays in the processor's cache through the passes over it
_START_BYTES = 1 << 14
_PARALLEL_FROM_BYTES = 5 << 20  # as in pandas
_FOOTER_ROWS = 5
_ZERO, _COMMA, _SPACE, _RETURN, _NEWLINE = b"0, \r\n"


def read(source: Source, dialect: Dialect, start: int, sample: list[list[str]], options: Options) -> Any:
    """The cells from row `start` on, or None when the file needs reading record by record."""
    if dialect.sep == " " or not dialect.sep.isascii():
        return None
    columns = list(zip(*sample, strict=True))
    by_text = options.dtype is not None or options.na_values is not None or options.decimal == ","
    numeric = [] if by_text else _plain_numbers(columns, dialect)
    others = [position for position in range(len(columns)) if position not in numeric]
    missing = {position: ["", *MISSING] for position in numeric} | {position: [""] for position in others}
    parse = partial(_parse, source, dialect, start, any("\n" in cell for row in sample for cell in row))

    def again_as_text(positions: list[int]) -> None:
        if positions:
            cells[positions] = parse({at: [""] for at in positions}, positions, usecols=positions)

    try:
        cells = parse(missing, others)
        mixed = [position for position in numeric if cells[position].dtype.kind not in "if"]
        if len(mixed) == len(numeric) > 1:
            return None  # perhaps another table's header, which shows only by the blank line above it
        again_as_text(mixed)
        if not _is_regular(cells, source, dialect, start):
            return None
        numeric = [position for position in numeric if position not in mixed]
        again_as_text(_suspects(cells, numeric, columns, source, dialect, start))
    except pa.ArrowException:
        return None  # bytes that are not UTF-8, which reading record by record reports
    except (pd.errors.ParserError, pd.errors.ParserWarning, OverflowError):
        return None
    cells.index = pd.RangeIndex(start, start + len(cells))
    return cells


def _plain_numbers(columns: list[tuple[str, ...]], dialect: Dialect) -> list[int]:
    """The columns that pandas can be left to parse: plain numbers, where a point can only be a decimal point."""
    plain = [
        position
        for position, cells in enumerate(columns)
        if any(cells) and all(is_plain(cell) or not cell or cell in MISSING for cell in cells)
        if not any(map(looks_like_code, cells))
    ]
    others = (cell for position, cells in enumerate(columns) if position not in plain for cell in cells[:20])
    if dialect.sep != ";" and "," not in decimal_shown_by(others):
        return plain
    return [at for at in plain if decimal_shown_by(columns[at]) or not any("." in cell for cell in columns[at])]


def _parse(source: Source, dialect: Dialect, start: int, multiline: bool, *rest: Any, **only: Any) -> pd.DataFrame:
    # Skipping the spaces before a field costs pandas half as much time again, so only a file that has some pays.
    unquoted = source.read(_START_BYTES).split(dialect.quote.encode())[::2]
    spaced = any(f"{dialect.sep} ".encode() in part for part in unquoted)
    if not spaced:
        try:
            cells = _read_csv(source, dialect, start, *rest, **only)
            spaced, broken = _white_space_in(cells)
        except (pd.errors.ParserError, pd.errors.ParserWarning):
            spaced = True
    if spaced:
        cells = _read_csv(source, dialect, start, *rest, skipinitialspace=True, **only)
        _, broken = _white_space_in(cells)
    if broken and not multiline:
        raise pd.errors.ParserError(
            "A line break where the first rows had none: a stray quote may have swallowed rows."
        )
    return cells


def _white_space_in(cells: pd.DataFrame) -> tuple[bool, bool]:
    """Whether any text starts with a space, and whether any holds a line break."""
    spaced = broken = False
    for bounds, data in _text_buffers(cells):
        lowest = data.min()
        spaced = spaced or (lowest <= _SPACE and (data.take(bounds[:-1], mode="clip") == _SPACE).any())
        broken = broken or (lowest <= _RETURN and ((data == _RETURN) | (data == _NEWLINE)).any())
    return spaced, broken


def _read_csv(
    source: Source, dialect: Dialect, start: int, missing: dict[int, list[str]], as_text: list[int], **more: Any
) -> pd.DataFrame:
    # pandas' serial parser is a third slower once it is given rows to skip, so it gets a file that starts below them.
    parallel = isinstance(source.content, Path) and source.size >= _PARALLEL_FROM_BYTES and pa.cpu_count() > 1
    with source.open() as file, warnings.catch_warnings():
        file.seek(_offset(source, dialect, start))
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("error", pd.errors.ParserWarning)
        cells = pd.read_csv(
            source.for_library() if parallel else file,
            sep=dialect.sep,
            quotechar=dialect.quote,
            escapechar=dialect.escape,
            compression=None,
            header=None,
            skiprows=start if parallel else None,
            # Asked for "str", pandas goes by way of Python objects, which takes three times as long.
            dtype=dict.fromkeys(as_text, pd.ArrowDtype(pa.large_string())) or None,
            keep_default_na=False,
            na_values=missing,
            **more,
        )
    for position in as_text:
        cells[position] = pd.array(texts_of(cells[position]), dtype="str")
    return cells


def _is_regular(cells: pd.DataFrame, source: Source, dialect: Dialect, start: int) -> bool:
    if not cells.iloc[:, -1].hasnans:
        return True

    def separators(data: Any) -> int:
        return int(np.count_nonzero(data == ord(dialect.sep)))

    inside = sum(separators(data) for _, data in _text_buffers(cells))
    in_file = _count(source, dialect, start, lambda block: separators(block[2:]))
    return in_file == len(cells) * (len(cells.columns) - 1) + inside


def _suspects(
    cells: pd.DataFrame, numeric: list[int], sample: list[tuple[str, ...]], source: Source, dialect: Dialect, start: int
) -> list[int]:
    """The columns of numbers that must be read again as text."""
    suspects: list[int] = []
    whole: list[int] = []
    for position in numeric:
        values = cells[position].to_numpy()
        if not _has_fractions(sample[position]):
            too_long = np.fmax.reduce(values) >= 10**15
            pointed = values.dtype.kind == "f" and dialect.sep == ";" and (np.trunc(values) < values).any()
            # Gaps in a footer, which will be left out, must not turn whole numbers into floats.
            footed = np.isnan(values[-1]) and np.count_nonzero(np.isnan(values)) <= _FOOTER_ROWS
            (suspects if too_long or pointed or footed else whole).append(position)
    if whole and (zeros_in_file := _count(source, dialect, start, partial(_leading_zeros, dialect))):
        in_text = 0
        for bounds, data in _text_buffers(cells):
            first, second = (data.take(bounds[:-1] + at, mode="clip") for at in (0, 1))
            in_text += int(np.count_nonzero((np.diff(bounds) > 1) & (first == _ZERO) & _is_digit(second)))
            in_text += _leading_zeros(dialect, data)
        if zeros_in_file != in_text:
            return numeric
    return suspects


def _has_fractions(cells: tuple[str, ...]) -> bool:
    return any("." in cell or "e" in cell.lower() for cell in cells)


def _is_digit(data: Any) -> Any:
    return (data >= _ZERO) & (data <= _ZERO + 9)


def _leading_zeros(dialect: Dialect, data: Any) -> int:
    """Zeros between a digit and what can precede a field: a separator, a quote, a space or a line end."""
    starts = (data[:-2] <= _COMMA) | (data[:-2] == ord(dialect.sep))
    return int(np.count_nonzero(starts & (data[1:-1] == _ZERO) & _is_digit(data[2:])))


def _text_buffers(cells: pd.DataFrame) -> Iterator[tuple[Any, Any]]:
    for _, column in cells.items():
        if column.dtype == "str":
            yield from buffers(texts_of(column))


def _count(source: Source, dialect: Dialect, start: int, count: Callable[[Any], int]) -> int:
    """The sum of `count` over the data's blocks. Each begins with the last two bytes of the one before."""
    content = source.content
    whole = np.frombuffer(content, np.uint8) if isinstance(content, bytes) else np.memmap(content, np.uint8, "r")
    data = np.asarray(whole)[_offset(source, dialect, start) :]
    first = np.append(np.full(2, _NEWLINE, np.uint8), data[:2])
    return count(first) + sum(count(data[at : at + _BLOCK_BYTES + 2]) for at in range(0, len(data), _BLOCK_BYTES))


def _offset(source: Source, dialect: Dialect, start: int) -> int:
    """Where row `start` begins, in bytes."""
    sizes = []

    def lines() -> Iterator[str]:
        with io.TextIOWrapper(source.open(), "latin-1", newline="") as file:
            for line in file:
                sizes.append(len(line))
                yield line.encode("latin-1").decode("utf-8-sig", "replace")

    for _ in zip(range(start), dialect.reader(lines()), strict=False):
        pass
    return sum(sizes) or (3 if source.read(3) == b"\xef\xbb\xbf" else 0)
