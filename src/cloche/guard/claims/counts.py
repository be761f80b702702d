"""Accepts a figure that anyone can count in the output or the answer: "four regions", "a 158-digit number"."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import groupby, islice

from cloche.guard.claims.evidence import Evidence
from cloche.guard.claims.once import once
from cloche.guard.claims.operands import Operand
from cloche.guard.claims.prose import Prose
from cloche.guard.claims.values import Value
from cloche.guard.claims.windows import Stated

MAX_COUNTED = 60
_MAX_PASSAGES = 24

_DIGITS = re.compile(r"\**[ -](?:decimal )?(?:digit|chiffre|dígito|stell|ziffer|cifre)|位", re.IGNORECASE)
_CHARACTERS = re.compile(r"\**[ -](?:hex|char|bit|byte|digit)")
_DIGEST = re.compile(r"\b[0-9a-fA-F]{16,}+\b")
_BEGINS = re.compile(r"\b(?:start|begin|first|leading)", re.IGNORECASE)
_ENDS = re.compile(r"\b(?:end|last|final|trailing)", re.IGNORECASE)
_NUMBER_LIST = re.compile(r"(?<![\d.,])\d[\d.]*+(?>(?:(?:[,;] |,? and )-?\d[\d.]*+)+)")
_ZEROS = re.compile(r"\** (?:trailing )?zero", re.IGNORECASE)
_BRACKETED = re.compile(r"[\[{(]([^\[\]{}()]{1,2000}+)[\]})]")
_LIST_ITEM = re.compile(r"[ \t]*+(?:[-*•+]|\d{1,2}[.)]) ")
_PLURAL = re.compile(r"[*_]*[ -](?:[\w-]+ ){0,2}[^\W\d_]{2}|[个项种]| ?[×x] ?\d")
_FIELD = re.compile(r"[^\s,|]+")


class Counts:
    def __init__(self, prose: Prose, evidence: Evidence) -> None:
        self._prose = prose
        self._evidence = evidence

    def explain(self, stated: Stated) -> Operand | None:
        """What was counted, as the operand's `text`."""
        figure = stated.figure
        if not figure.is_integer:
            return None
        if figure.value > 1 and (_DIGITS.match(stated.after) or _ZEROS.match(stated.after)):
            is_length = bool(_DIGITS.match(stated.after))
            for value in self._integers:
                digits = value.literal.lstrip("-")
                if figure.value == len(digits) - (0 if is_length else len(digits.rstrip("0"))):
                    return Operand(figure.value, "counted in the digits of a printed number", origin=value)
        if piece := self._end_of_long_number(stated):
            return piece
        if _CHARACTERS.match(stated.after) and figure.value in self._digest_sizes:
            return Operand(figure.value, "the length of a digest", computed=False)
        if not 2 <= figure.value <= MAX_COUNTED or stated.unit == "times":
            return None
        if not (_PLURAL.match(stated.after) or re.search(r"\d ?[×x] ?$", stated.before)):
            return None
        if figure.value in self._in_output:
            return Operand(figure.value, "a count of printed items", computed=False)
        if figure.value in self._in_answer or figure.value in _enumerated(stated):
            return Operand(figure.value, "a count of listed items", computed=False)
        return None

    def _end_of_long_number(self, stated: Stated) -> Operand | None:
        """The first or last digits of a printed number, quoted as such."""
        digits = self._prose.text[stated.figure.start : stated.figure.end].replace(",", "")
        is_head = stated.after.startswith(("…", "...")) or stated.says(_BEGINS)
        is_tail = stated.before.endswith(("…", "...")) or stated.says(_ENDS)
        for value in self._integers if len(digits) > 2 and (is_head or is_tail) else ():
            whole = value.literal.lstrip("-")
            if len(whole) > 12 and ((is_head and whole.startswith(digits)) or (is_tail and whole.endswith(digits))):
                return Operand(stated.figure.value, "part of a printed number", origin=value)
        return None

    @once
    def _integers(self) -> list[Value]:
        """The longest in each output."""
        values = (value for pool in self._evidence.outputs() for value in (*pool.values[:-50:-1], *pool.values[:5]))
        return [value for value in values if value.literal.lstrip("-").isdigit()]

    @once
    def _in_output(self) -> set[int]:
        counts = {
            len(self._evidence.turn.files),
            len({f.path for e in self._evidence.turn.executions for f in e.files}),
        }
        for passage in islice(self._evidence.passages(), _MAX_PASSAGES):
            counts.update(_rows_and_columns(passage.text), _bracketed(passage.text))
        for said in self._evidence.said[-_MAX_PASSAGES:]:
            counts.update(len(re.split(r"[,;] | and ", listed)) for listed in _NUMBER_LIST.findall(said.text[:20_000]))
        for run in self._evidence.current:
            counts.update(_bracketed(run.execution.code, brackets="[{"))
        return counts

    @once
    def _digest_sizes(self) -> set[int]:
        lengths = {len(digest) for digest in _DIGEST.findall(self._prose.text) if not digest.isdigit()}
        return {size for length in lengths for size in (length, length * 4, length // 2)}

    @once
    def _in_answer(self) -> set[int]:
        lines = [line for line in self._prose.lines if line.strip() and not line.startswith("   ")]
        counts = set()
        for kind, run in groupby(lines, lambda line: "|" if "|" in line else bool(_LIST_ITEM.match(line))):
            length = len(list(run))
            counts |= {length - 2, length - 3} if kind == "|" else {length} if kind else set()
        return counts


def _rows_and_columns(text: str) -> Iterator[int]:
    lines = [line for line in text.split("\n") if not line.startswith(("Name:", "dtype:", "Freq:"))]
    for has_digits, run in groupby(lines, lambda line: bool(re.search(r"\d", line)) if line.strip() else None):
        rows = list(run)
        if has_digits is not None and len(rows) > 1:
            yield from (len(rows), len(rows) - 1) if rows[0].startswith(" ") else (len(rows),)
            yield from Counter(len(_FIELD.findall(row)) for row in rows).values()
        if has_digits is False:
            yield len(_FIELD.findall(rows[0]))


def _bracketed(text: str, brackets: str = "[{(") -> Iterator[int]:
    for match in islice(_BRACKETED.finditer(text), 200):
        if match[0][0] in brackets:
            yield match[1].count(",") + 1 if "," in match[1] else len(match[1].split())
    yield from (text.count(opening) + 1 for opening in ("), (", "}, {", "], [", "), '"))


def _enumerated(stated: Stated) -> set[int]:
    """The length of a list in the figure's own sentence: "three columns: a, b and c"."""
    sentence = stated.prose.sentence(stated.figure.start)
    lists = re.split(r"[:(—–)]", sentence)
    return {len(re.split(r",? (?:and|or|&) |[,;] ", part)) for part in lists if re.search(r", | and ", part)}
