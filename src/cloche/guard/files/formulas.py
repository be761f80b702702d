"""Finds the cells of a CSV file that a spreadsheet would run as formulas, and disarms them in a copy."""

import re
from collections.abc import Iterator
from typing import BinaryIO

from cloche.guard.files.formats.content import Extent, Stream
from cloche.guard.files.formats.text import narrowed

MEDIA_TYPES = ("text/csv", "text/tab-separated-values")
_MAX_LOOK_BYTES = 256
# Which separator a spreadsheet uses depends on its locale, so a cell may start after any of them.
_CELL_START = rb'(?:[,;\t\r\n]|\xef\xbb\xbf)"?'
# After a sign, only a call, a pipe or a reference to another sheet can do harm: -5, +44 20 7946 and -n/a are data.
_SIGNED = rb"[-+@][^,;\t\r\n]{0,120}?(?:[A-Za-z]\(|\||[A-Za-z']![A-Za-z$])"
_FORMULA = re.compile(rb"(%b)(?==[^,;\t\r\n=]|%b)" % (_CELL_START, _SIGNED))


def has_formulas(content: BinaryIO, size: int) -> bool:
    for window in _windows(content, size):
        if (b"=" in window or b"(" in window or b"|" in window or b"!" in window) and _FORMULA.search(window):
            return True
    return False


def escaped(content: BinaryIO, size: int) -> Iterator[bytes]:
    """The same table with an apostrophe before each formula. UTF-16 becomes UTF-8; nothing else changes."""
    skip = 1
    for window in _windows(content, size):
        yield _FORMULA.sub(rb"\1'", window)[skip:]
        skip = 0


def _windows(content: BinaryIO, size: int) -> Iterator[bytes]:
    """The text after a line feed, in pieces that each start at a cell's separator."""
    stream, carried = Stream(Extent(content, size).chunks()), b"\n"
    for chunk in narrowed(stream, stream.head, errors="replace"):
        window = carried + chunk
        cut = max(window.rfind(separator, -_MAX_LOOK_BYTES) for separator in (b",", b";", b"\t", b"\r", b"\n"))
        cut = len(window) if cut < 0 else cut
        if cut:
            yield window[:cut]
        carried = window[cut:]
    yield carried
