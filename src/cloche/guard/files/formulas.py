"""Finds the cells of a CSV file that a spreadsheet would run as formulas, and disarms them in a copy."""

import codecs
import re
from collections.abc import Iterable, Iterator

from cloche.guard.files.formats.content import Stream
from cloche.guard.files.formats.text import narrowed, wide_encoding

MEDIA_TYPES = ("text/csv", "text/tab-separated-values")
_MAX_LOOK_BYTES = 256
# Which separator a spreadsheet uses depends on its locale, so a cell may start after any of them.
_CELL_START = rb'(?:[,;\t\r\n]|\xef\xbb\xbf)"?'
# After a sign, it takes a call, a program's pipe or a reference to make a formula: -5, +44 20 7946 and -n/a are data.
_REFERENCE = rb"(?<=[-+*/^&(])\$?[A-Z]{1,3}\$?\d+(?![\w.])"
_SIGNED = rb"[-+@][^,;\t\r\n]{0,120}?(?:[A-Za-z]\(|[A-Za-z]\|(?![-+\d|])|[A-Za-z']![A-Za-z$]|%b)" % _REFERENCE
_FORMULA = re.compile(rb"(%b)(?==[^,;\t\r\n=]|%b)" % (_CELL_START, _SIGNED))


def has_formulas(chunks: Iterable[bytes]) -> bool:
    return any(map(_FORMULA.search, _windows(Stream(chunks))))


def escaped(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """The same table with an apostrophe before each formula. UTF-16 becomes UTF-8 with a mark; nothing else changes."""
    stream, skip = Stream(chunks), 1
    if wide_encoding(stream.head):
        yield codecs.BOM_UTF8
    for window in _windows(stream):
        yield _FORMULA.sub(rb"\1'", window)[skip:]
        skip = 0


def _windows(stream: Stream) -> Iterator[bytes]:
    """The text after a line feed, in pieces that each start at a cell's separator."""
    carried = b"\n"
    for chunk in narrowed(stream, stream.head, errors="replace"):
        window = carried + chunk
        cut = max(window.rfind(separator, -_MAX_LOOK_BYTES) for separator in (b",", b";", b"\t", b"\r", b"\n"))
        cut = len(window) if cut < 0 else cut
        if cut:
            yield window[:cut]
        carried = window[cut:]
    yield carried
