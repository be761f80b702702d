"""Keeps a footnote mark or an exponent in HTML or XML from becoming one more digit of the number beside it."""

import re
from collections.abc import Iterator
from typing import Any

from .cells import TYPED, kind_of

_PLAIN, _RAISED, _LOWERED = "0123456789+-−–()", "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁻⁽⁾", "₀₁₂₃₄₅₆₇₈₉₊₋₋₋₍₎"
_FORMS = {"sup": str.maketrans(_PLAIN, _RAISED), "sub": str.maketrans(_PLAIN, _LOWERED)}
_STYLE = re.compile(r"vertical-align\s*:\s*(sup|sub)")
_BESIDE_A_DIGIT = re.compile(rf"\d[\s.,]?[{_RAISED}{_LOWERED}]|[{_RAISED}{_LOWERED}]\d")


def text_in(cell: Any) -> str:
    """`123<sup>1</sup>` is `123¹`, which is no number. A word such as `CO<sub>2</sub>` stays easy to type: `CO2`."""
    plain = "".join(cell.itertext())
    if not len(cell) or (marked := "".join(_pieces(cell, {}))) == plain:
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
