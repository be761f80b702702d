"""Reads where a turn stands from the text that the model is shown, and shortens that text for a slow reader."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from cloche.agent.models.port import Entry, Returned, Said
from cloche.guard.fence import TAG

_FENCE = re.compile(rf'<{TAG} label="([^"]*)" nonce="(\w+)">\n(.*?)\n</{TAG} nonce="\2">', re.S)
_LOAD_LINE = re.compile(r"""\bdf = read_table\((?:"[^"\n]*"|'[^'\n]*')\)""")
_SAVED = re.compile(r"^saved (.*) \([^()]*\)$", re.M)
_ERROR_LINE = re.compile(r"^[\w.]*(?:Error|Exception|Exit|Interrupt)\b.*", re.M)
_FAILING_LINE = re.compile(r'^  File "<cell-.*\n    (.*)', re.M)
_MAX_ERROR_CHARS = 300


@dataclass(frozen=True)
class Outcome:
    """What came of one cell."""

    printed: str
    error: str
    saved: tuple[str, ...]
    pictured: bool

    @property
    def failed(self) -> bool:
        return bool(self.error)

    @property
    def silent(self) -> bool:
        return not (self.printed or self.saved or self.pictured or self.error)


@dataclass(frozen=True)
class Situation:
    """`outcome` is None until a cell has run since the user last spoke. `failures` counts silent cells too."""

    question: str
    has_data: bool
    load_line: str | None
    variables: frozenset[str]
    outcome: Outcome | None
    failures: int


def situation_of(entries: Sequence[Entry]) -> Situation:
    asked = [entry.text for entry in entries if isinstance(entry, Said) and entry.role == "user"]
    briefing = next(filter(None, map(_parts, reversed(asked))), {})
    since = itertools.takewhile(lambda entry: not (isinstance(entry, Said) and entry.role == "user"), reversed(entries))
    outcomes = [_outcome(entry.text) for entry in since if isinstance(entry, Returned)]
    variables = frozenset(re.findall(r"^(\w+):", briefing.get("variables", ""), re.M))
    loads = _LOAD_LINE.findall(briefing.get("files", ""))
    return Situation(
        question=asked[-1] if asked else "",
        has_data=bool(briefing),
        # Loading again would undo what an earlier turn did to the frame.
        load_line=loads[0] if len(loads) == 1 and "df" not in variables else None,
        variables=variables,
        outcome=outcomes[0] if outcomes else None,
        failures=sum(outcome.failed or outcome.silent for outcome in outcomes),
    )


def brief(text: str) -> str:
    """Nonces go too: they cost tokens and make answers vary, and the guard has already disarmed forged tags."""

    def shorten(fence: re.Match[str]) -> str:
        label, body = fence[1], fence[3]
        if label == "stderr":
            return ""
        if label == "error":
            body = "\n".join([*_FAILING_LINE.findall(body)[:1], _error_line(body)])
        return f'<{TAG} label="{label}">\n{body}\n</{TAG}>'

    return _FENCE.sub(shorten, text).strip()


def _parts(text: str) -> dict[str, str]:
    return {label: body for label, _, body in _FENCE.findall(text)}


def _outcome(text: str) -> Outcome:
    parts = _parts(text)
    remarks = _FENCE.sub("", text)
    return Outcome(
        printed="\n".join(parts[name] for name in ("stdout", "display", "result") if name in parts).strip(),
        error=_error_line(parts["error"]) if "error" in parts else "",
        saved=tuple(_SAVED.findall(parts.get("files", ""))),
        pictured="shown to the user" in remarks,
    )


def _error_line(traceback: str) -> str:
    lines = _ERROR_LINE.findall(traceback) or traceback.strip().splitlines() or [""]
    return str(lines[-1][:_MAX_ERROR_CHARS])
