"""Edits an answer for delivery: marks what does not trace, and stops remote images from loading."""

import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from itertools import accumulate
from typing import NamedTuple

from cloche.guard.claims.masks import blank
from cloche.guard.claims.prose import fenced_blocks

UNTRACED_MARK = " [not traced]"
NO_FILE_MARK = " [file not available]"
NO_CHART_MARK = " [chart not available]"
NO_VALUE_MARK = "[value not available]"

_IMAGE = re.compile(r"(?<!!)!++(?=\[)")
_LOCAL_IMAGE = re.compile(r"\[[\w ,.:;'%()/&+-]{0,300}\]\((?:sandbox:)?(?:/mnt/data/)?\w[\w ./%-]{0,300}\)")
_LOADING_TAG = re.compile(
    r"<(?=(?:img|image|picture|source|video|audio|track|iframe|frame|embed|object|svg|link|style|script|input|meta)"
    r"(?![\w-]))",
    re.IGNORECASE,
)
_LOADING_ATTRIBUTE = re.compile(r"(?:style|background|src|poster|\bon[a-z]{3,20})\s*+=", re.IGNORECASE)
_ANY_TAG = re.compile(r"<(?=[A-Za-z])")
_HTML_BLOCK = re.compile(r"^[ \t>]*+<", re.MULTILINE)


class Edit(NamedTuple):
    start: int
    end: int
    replacement: str


class Edited:
    """A text after its edits, which knows where each old offset went."""

    def __init__(self, text: str, edits: Iterable[Edit] = ()) -> None:
        applied: list[Edit] = []
        pieces, done = [], 0
        for edit in sorted(edits, key=lambda edit: edit[:2]):
            if edit.start >= done:
                pieces += [text[done : edit.start], edit.replacement]
                done = edit.end
                applied.append(edit)
        self.text = "".join([*pieces, text[done:]])
        self._ends = [(edit.end, edit.start == edit.end) for edit in applied]
        self._shifts = [0, *accumulate(len(edit.replacement) - (edit.end - edit.start) for edit in applied)]

    def span(self, start: int, end: int) -> tuple[int, int]:
        """A mark inserted at either edge stays outside the span."""
        before, within = bisect_right(self._ends, (start, True)), bisect_right(self._ends, (end, False))
        return start + self._shifts[before], end + self._shifts[within]


def remote_images(text: str) -> Iterator[Edit]:
    """Edits that leave nothing for a renderer to fetch: an image's address can carry data out of the sandbox.

    Only a plain inline image of a workspace file stays an image. Any other becomes a link, and HTML becomes text.
    """
    if "![" not in text and "<" not in text:
        return
    outside_code = blank(text, [block[:2] for block in fenced_blocks(text)])
    # Inside raw HTML or a list a renderer may see no fence where we see one.
    if not _HTML_BLOCK.search(outside_code) and not re.search(r"^[ \t]++(?:```|~~~)|\r", text, re.MULTILINE):
        text = outside_code
    if "](" in text or "]:" in text:
        images = _IMAGE.finditer(text)
        yield from (Edit(*image.span(), "") for image in images if not _LOCAL_IMAGE.match(text, image.end()))
    tags = _ANY_TAG if _LOADING_ATTRIBUTE.search(text) else _LOADING_TAG
    yield from (Edit(*tag.span(), "&lt;") for tag in tags.finditer(text))
