"""Finds the references in a model's draft. Each is read as the field of an f-string, but nothing is run or compiled."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto
from itertools import accumulate

from cloche.core.references import MAX_REFERENCE_CHARS, Reference
from cloche.guard.claims.masks import blank
from cloche.guard.claims.prose import fenced_blocks

OPENING = re.compile(r"\{\{ ?=")
_OPENING_OR_CODE = re.compile(rf"{OPENING.pattern}|(?<![`\\])(`{{1,3}}+)(?!`)[^\n]{{1,1000}}?(?<!`)\1(?!`)")
_OPENING_OR_STRING = re.compile(rf'{OPENING.pattern}|"(?P<string>(?:[^"\\]|\\.)*+)"?', re.DOTALL)
_JSON_LETTER = re.compile(
    r'\\u(?i:d[89ab][0-9a-f]{2}\\(?-i:u)d[c-f][0-9a-f]{2}|[0-9a-f]{4})|\\["\\/bfnrt]|.', re.DOTALL
)
_TOKEN = re.compile(r"""'(?:[^'\\\n]|\\.)*+'|"(?:[^"\\\n]|\\.)*+"|\{\{ ?=|[][(){}:]""")
_FORMAT = re.compile(r"((?:[^{}\n]|\{[^{}\n]*+\})*+)\}\}")
_CONVERSION = re.compile(r"(.*)!([rsa])", re.DOTALL)
_CONVERTERS = {"r": "repr", "s": "str", "a": "ascii"}
_REMAINS = re.compile(
    rf"(?:(?!{OPENING.pattern})[^\n]){{0,4000}}?(?:\}}\}}|\}}(?!\S*\}}))|(?:(?!{OPENING.pattern})\S)*"
)


class Place(Enum):
    MARKDOWN = auto()
    JSON_STRING = auto()
    JSON_VALUE = auto()


@dataclass(frozen=True)
class Found:
    """One with a `fault` is malformed, and its expression is only what there was of it."""

    start: int
    end: int
    reference: Reference
    fault: str | None = None
    place: Place = Place.MARKDOWN


def find_references(draft: str, *, structured: bool = False, quotable: Iterable[str] = ()) -> list[Found]:
    """One that stands word for word in a `quotable` text, such as the user's data, is a quotation and is left out."""
    if not OPENING.search(draft):
        return []
    sources = [text for text in quotable if OPENING.search(text)]
    return list(_in_json(draft, sources) if structured else _in_markdown(draft, sources))


def _in_markdown(text: str, sources: Sequence[str]) -> Iterator[Found]:
    outside_blocks = blank(text, [block[:2] for block in fenced_blocks(text)])
    position = 0
    while match := _OPENING_OR_CODE.search(outside_blocks, position):
        position = match.end()
        if not match[1]:
            found = _read(outside_blocks, match)
            position = found.end
            if not any(text[found.start : found.end] in source for source in sources):
                yield found


def _in_json(text: str, sources: Sequence[str]) -> Iterator[Found]:
    position = 0
    while match := _OPENING_OR_STRING.search(text, position):
        position = match.end()
        if match["string"] is None:
            found = _read(text, match)
            position = found.end
            if not any(text[found.start : found.end] in source for source in sources):
                yield replace(found, place=Place.JSON_VALUE)
        elif OPENING.search(match["string"]):
            letters = _JSON_LETTER.findall(match["string"])
            offsets = list(accumulate(map(len, letters), initial=match.start("string")))
            decoded = "".join(letter if len(letter) == 1 else json.loads(f'"{letter}"')[0] for letter in letters)
            for found in _in_markdown(decoded, sources):
                yield replace(found, start=offsets[found.start], end=offsets[found.end], place=Place.JSON_STRING)


def _read(text: str, opening: re.Match[str]) -> Found:
    start, limit, depth = opening.end(), opening.end() + MAX_REFERENCE_CHARS, 0
    for token in _TOKEN.finditer(text, start, limit):
        if OPENING.match(token[0]):
            break
        if token[0] in ("(", "[", "{"):
            depth += 1
        elif depth and token[0] in (")", "]", "}"):
            depth -= 1
        elif not depth and token[0] in (":", "}"):
            rest = _FORMAT.match(text, token.end() if token[0] == ":" else token.start(), limit)
            if not rest or not (expression := text[start : token.start()].strip()):
                break
            return Found(opening.start(), rest.end(), Reference(_converted(expression), rest[1].rstrip()))
    remains = _REMAINS.match(text, start)
    assert remains is not None
    fault = f"It is not an expression of at most {MAX_REFERENCE_CHARS:,} characters that is closed with two braces."
    return Found(opening.start(), remains.end(), Reference(remains[0].rstrip("}")[:MAX_REFERENCE_CHARS]), fault)


def _converted(expression: str) -> str:
    conversion = _CONVERSION.fullmatch(expression)
    return f"{_CONVERTERS[conversion[2]]}({conversion[1]})" if conversion else expression
