"""Cleans a column of text and tells which of its values mean "missing".

Each step first looks at the column's bytes for anything to do, so that a clean column costs almost nothing.
"""

import re
import unicodedata
from collections.abc import Callable, Collection, Iterator
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from .report import Report

Texts = Any
"""A `pa.ChunkedArray` of large strings."""

MISSING = ("NA", "N/A", "n/a", "NaN", "nan", "-NaN", "-nan", "NULL", "null", "None", "#N/A", "#NA", "<NA>")
"""What pandas takes for missing in any column. `_may_hold_missing` relies on each having at most four bytes."""
_STARTS_MISSING = {ord(word[0]) for word in MISSING}
SHEET_ERRORS = ("#div/0!", "#value!", "#ref!", "#name?", "#num!", "#null!", "#n/a n/a", "-1.#ind", "1.#ind", "1.#qnan")
_GAPS = ("-", "--", "---", "–", "—", ".", "..", "...", "…", "?", ":", "n.a.", "n.a", "n/d", "k.a.", "nat", "\\n")
_ACCOUNTING_GAPS = [gap for sign in "$€£" for gap in (f"{sign}-", f"{sign} -", f"- {sign}")]
PLACEHOLDERS = frozenset([*(word.lower() for word in MISSING), *SHEET_ERRORS, *_GAPS, *_ACCOUNTING_GAPS])
"""In lower case, what stands for a missing number or date."""
_PLACE_NAME = re.compile(r"country|countries|nation|iso|region|continent|market|territory|land\b|pays|país", re.I)
_SCALE = r"(?i)^(mild|moderate|severe|low|medium|high|some|few|little|slight|partial|full|all|basic|minor|major)$"
# How exports keep a spreadsheet from reading 0042 as 42.
WRAPPED = re.compile(r"""^(?:="([^"]*)"|'([-+]?\d[\d.,]*))$""")
_FLAGGED = r"^(:|-?[\d.,]+) ?@?[bcdefimnprsuz]{1,3}$"
_PERIOD = re.compile(r"\d{4}(\W?[QSMW]?\d\d?){0,3}")
_DECOMPOSED = r"[\x{300}-\x{36f}\x{1161}-\x{11c2}\x{3099}\x{309a}]"
_PADDING = " \t\r\n\xa0\u2009\u202f\u3000\u200b\ufeff"


def buffers(texts: Texts) -> Iterator[tuple[Any, Any]]:
    """For each chunk, where its values start and end in its bytes, and those bytes."""
    for chunk in texts.chunks:
        _, offsets, data = chunk.buffers()
        if len(chunk) and data is not None:
            bounds = np.frombuffer(offsets, np.int64, len(chunk) + 1, chunk.offset * 8)
            if bounds[-1] > bounds[0]:
                yield bounds - bounds[0] if bounds[0] else bounds, np.frombuffer(data, np.uint8)[bounds[0] : bounds[-1]]


def tidied(texts: Texts, column: str, report: Report) -> Texts:
    """Without padding, with accents composed, and with plain spaces, so that equal words compare equal."""
    padded = unusual = False
    for bounds, data in buffers(texts):
        if not padded and data.min() <= 32:
            padded = min(data.take(edge, mode="clip").min() for edge in (bounds[:-1], bounds[1:] - 1)) <= 32
        if not unusual and (highest := data.max()) >= 0xC2:
            unusual = highest > 0xC3 or (data == 0xC2).any()
    if padded or unusual:
        texts = pc.utf8_trim(texts, _PADDING)
        texts = blanked(texts, pc.equal(texts, ""))
    if unusual and any_match(texts, _DECOMPOSED):
        texts = mapped(texts, lambda text: unicodedata.normalize("NFC", text), pa.large_string())
    if unusual and any_match(texts, "\xa0"):
        texts = pc.replace_substring(texts, "\xa0", " ")
        report.note("no-break spaces read as spaces", column=column)
    return texts


def is_bare(text: str) -> bool:
    """Whether this module's cleaning would leave the value as it is."""
    return text.isascii() and text == text.strip() and not WRAPPED.match(text) and not re.match(_FLAGGED, text)


def unwrapped(texts: Texts) -> Texts:
    texts = pc.replace_substring_regex(texts, WRAPPED.pattern, r"\1\2")
    return blanked(texts, pc.equal(texts, ""))


def without_flags(texts: Texts, column: str, report: Report) -> Texts:
    """Eurostat writes `71.5 b` for a figure after a break in the series. Elsewhere that may be a house or a class."""
    if not _PERIOD.fullmatch(column) or not any_match(texts, _FLAGGED):
        return texts
    flagged = texts.filter(pc.match_substring_regex(texts, _FLAGGED))
    # 5 m is a length, and 5m perhaps millions.
    if any_match(flagged, r"\d[a-z]") or all_match(flagged, r"\d [ms]+$") or any_match(flagged, r"\d (cm|mi|min|pcs)$"):
        return texts
    fix = "dtype=str keeps them"
    report.note("flags after the figures dropped", example=flagged[0].as_py(), column=column, fix=fix)
    return pc.replace_substring_regex(texts, _FLAGGED, r"\1")


def without_missing(texts: Texts, column: str, report: Report) -> Texts:
    """Text with pandas' words for "missing" blanked, except where NA is a code like its neighbours."""
    if not any(_may_hold_missing(bounds, data) for bounds, data in buffers(texts)):
        return texts
    marked = among(texts, MISSING)
    found = set(pc.unique(texts.filter(marked)).to_pylist())
    if "NA" in found and _holds_codes(texts.filter(pc.invert(marked)).drop_null(), column):
        found.remove("NA")
        report.note("NA kept as a code", column=column, fix="na_values='NA' makes it missing")
    if "None" in found and _holds_answers(texts.filter(pc.invert(marked)), has_other_gaps=len(found) > 1):
        found.remove("None")
        report.note("None kept as a word", column=column, fix="na_values='None' makes it missing")
    if words := sorted(found & ({"NA", "None", "N/A", "n/a"} if texts.null_count else {"NA", "None"})):
        report.note(
            f"{' and '.join(words)} read as missing", column=column, fix=f"dtype={{{column!r}: str}} keeps the text"
        )
    return blanked(texts, among(texts, found)) if found else texts


def _may_hold_missing(bounds: Any, data: Any) -> bool:
    short = np.diff(bounds) <= 4
    if not short.any():
        return False
    first = data.take(bounds[:-1], mode="clip")
    return any((short & (first == letter)).any() for letter in _STARTS_MISSING)


def _holds_answers(others: Texts, *, has_other_gaps: bool) -> bool:
    """Whether "None" is an answer: the column marks its gaps in another way, or holds a scale such as Mild."""
    if all_match(others, "(?i)^(true|false)$"):
        return False
    return has_other_gaps or others.null_count > 0 or any_match(others, _SCALE)


def _holds_codes(others: Texts, column: str) -> bool:
    distinct = pc.unique(others)
    if not len(distinct):
        return bool(_PLACE_NAME.search(column))
    pattern = "^[A-Z]{2,5}$" if _PLACE_NAME.search(column) else "^([A-Z]{2}|EMEA|APAC|LATAM)$"
    return bool(pc.sum(pc.match_substring_regex(distinct, pattern)).as_py() >= 0.7 * len(distinct))


def only_digits(texts: Texts) -> bool:
    return all(ord("0") <= data.min() and data.max() <= ord("9") for _, data in buffers(texts))


def among(texts: Texts, words: Collection[str]) -> Any:
    return pc.is_in(texts, pa.array(list(words), pa.large_string()))


def blanked(texts: Texts, where: Any) -> Texts:
    return pc.if_else(where, pa.scalar(None, texts.type), texts) if pc.any(where).as_py() else texts


def any_match(texts: Texts, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(texts, pattern)).as_py())


def all_match(texts: Texts, pattern: str) -> bool:
    return bool(pc.all(pc.match_substring_regex(texts, pattern), min_count=0).as_py())


def mapped(texts: Texts, convert: Callable[[str], object], kind: Any) -> Any:
    """`convert` is called once for each distinct value."""
    distinct = pc.unique(texts).drop_null()
    return pc.take(pa.array([convert(text) for text in distinct.to_pylist()], kind), pc.index_in(texts, distinct))


def sample(texts: Texts, count: int = 48) -> list[str]:
    """Values from all along the column."""
    present = texts.drop_null() if texts.null_count > len(texts) / 2 else texts
    picked = (present[at].as_py() for at in range(0, len(present), max(1, len(present) // count)))
    return [text.strip() for text in picked if text] or present.drop_null()[:count].to_pylist()
