"""Keeps a footnote mark or an exponent in HTML, XML or XLSX from becoming one more digit of the number beside it."""

import io
import re
from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from .cells import TYPED, kind_of

_PLAIN, _RAISED, _LOWERED = "0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₍₎"
_FORMS = {"sup": str.maketrans(_PLAIN, _RAISED), "sub": str.maketrans(_PLAIN, _LOWERED)}
_STYLE = re.compile(r"vertical-align\s*:\s*(sup|sub)")
_BESIDE_A_DIGIT = re.compile(rf"\d[\s.,]?[{_RAISED}{_LOWERED}]|[{_RAISED}{_LOWERED}]\d")


def text_in(cell: Any) -> str:
    """`123<sup>1</sup>` is `123¹`, which is no number. A word such as `CO<sub>2</sub>` stays easy to type: `CO2`."""
    plain = "".join(cell.itertext())
    return _chosen(plain, "".join(_pieces(cell, {}))) if len(cell) else plain


def restore_in_xlsx(rows: list[list[Any]], sheet: bytes, strings: bytes) -> None:
    """Rich text stands in its cell, or among the workbook's shared strings."""
    shared: dict[str, str] = {}
    if b"vertAlign" in strings:
        shared = {str(at): text for at, item in enumerate(_each("si", strings)) if (text := _marked_runs(item))}
    if not sheet or not (shared or b"vertAlign" in sheet):
        return
    row = 0
    for element in _each("row", sheet):
        row, column = int(element.get("r", row + 1)), 0
        for cell in element.iterfind("{*}c"):
            column = _column_of(cell.get("r", "")) or column + 1
            text = shared.get(cell.findtext("{*}v")) if cell.get("t") == "s" else _marked_runs(cell.find("{*}is"))
            if text and row <= len(rows) and column <= len(rows[row - 1]):
                rows[row - 1][column - 1] = text


def _each(tag: str, xml: bytes) -> Iterator[Any]:
    for _, element in ElementTree.iterparse(io.BytesIO(xml)):
        if element.tag.rpartition("}")[2] == tag:
            yield element
            element.clear()


def _column_of(address: str) -> int:
    letters = address.rstrip("0123456789").upper()
    return sum((ord(letter) - ord("@")) * 26**at for at, letter in enumerate(reversed(letters)))


def _marked_runs(item: Any) -> str | None:
    """None where the plain text will do."""
    if item is None:
        return None
    plain = marked = item.findtext("{*}t", "")
    for run in item.iterfind("{*}r"):
        text, align = run.findtext("{*}t", ""), run.find("{*}rPr/{*}vertAlign")
        plain += text
        marked += text if align is None else text.translate(_FORMS.get(align.get("val", "")[:3], {}))
    return None if _chosen(plain, marked) == plain else str(marked)


def _chosen(plain: str, marked: str) -> str:
    if marked == plain:
        return plain
    return marked if _BESIDE_A_DIGIT.search(marked) or kind_of(" ".join(plain.split())) in TYPED else plain


def _pieces(element: Any, forms: dict[int, int]) -> Iterator[str]:
    yield (element.text or "").translate(forms)
    for child in element:
        if isinstance(child.tag, str):  # not a comment
            styled = _STYLE.search(child.get("style", "").lower())
            name = styled[1] if styled else re.split("[}:]", child.tag)[-1].lower()
            yield from _pieces(child, _FORMS.get(name, forms))
        yield (child.tail or "").translate(forms)
