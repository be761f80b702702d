"""Reads where a turn stands from the text that the model is shown, and shortens that text for a slow reader."""

import itertools
import re
from collections.abc import Sequence
from dataclasses import dataclass

from cloche.guard.outputs.fence import TAG
from cloche.models.port import Entry, Returned, Said

_FENCE = re.compile(rf'<{TAG} label="([^"]*)" nonce="(\w+)">\n(.*?)\n</{TAG} nonce="\2">', re.S)
_LOAD_LINE = re.compile(r'^df = read_table\("/mnt/data/[^"\\\n]*"(?:, sheet="[^"\\\n]*")?\)$', re.M)
_SAVED = re.compile(r"^saved (.*) \([^()]*\)$", re.M)
_ERROR_LINE = re.compile(r"^[\w.]*(?:Error|Exception|Exit|Interrupt)\b.*", re.M)
_FAILING_LINE = re.compile(r'^  File "<cell-.*\n    (.*)', re.M)
_READ_NOTE = re.compile(r"^read_table .*\n?", re.M)
_DOUBT = re.compile(r"DOUBT: .*")
# A profile's sample rows cost as much to read as all the rest, and the model copies their figures into code.
_PROFILE_DETAIL = re.compile(
    r"^(?:/mnt/data/.*\n(?=df = )|\d+ rows\n|read as: .*\n?|first rows:(?:\n(?!/mnt/data/|df = ).*)*\n?)", re.M
)
_COLUMNS = re.compile(r"^columns: (.*)", re.M)
_COLUMN = re.compile(r'(?:^|, )"([^"\\]*)" \w')
_NOT_A_NUMBER = re.compile(r": +nan$", re.M)
_MAX_ERROR_CHARS = 300


@dataclass(frozen=True)
class Outcome:
    """What came of one cell. `doubts` are `read_table`'s, whose other words are not in `printed`."""

    printed: str
    error: str
    saved: tuple[str, ...]
    pictured: bool
    doubts: tuple[str, ...]

    @property
    def failed(self) -> bool:
        return bool(self.error)

    @property
    def silent(self) -> bool:
        return not (self.printed or self.saved or self.pictured or self.error)

    @property
    def dead_end(self) -> bool:
        """A result of `nan` mostly means that gaps in the data were not left out."""
        return self.failed or self.silent or bool(_NOT_A_NUMBER.search(self.printed))


@dataclass(frozen=True)
class Situation:
    """`outcome` is None until a cell has run since the user last spoke.

    `dead_ends` are the ids of the calls since then that gave no result, latest first.
    """

    question: str
    has_data: bool
    load_line: str | None
    columns: tuple[str, ...]
    variables: frozenset[str]
    outcome: Outcome | None
    dead_ends: tuple[str, ...]


def situation_of(entries: Sequence[Entry]) -> Situation:
    asked = [entry.text for entry in entries if isinstance(entry, Said) and entry.role == "user"]
    briefing = next(filter(None, map(_parts, reversed(asked))), {})
    since = itertools.takewhile(lambda entry: not (isinstance(entry, Said) and entry.role == "user"), reversed(entries))
    outcomes = [(entry.call_id, _outcome(entry.text)) for entry in since if isinstance(entry, Returned)]
    variables = frozenset(re.findall(r"^(\w+):", briefing.get("variables", ""), re.M))
    load_line = _load_line(briefing.get("files", ""))
    return Situation(
        question=asked[-1] if asked else "",
        has_data=bool(briefing),
        # Loading again would undo what an earlier turn did to the frame.
        load_line=None if "df" in variables else load_line,
        columns=tuple(_COLUMN.findall(", ".join(_COLUMNS.findall(briefing.get("files", ""))))),
        variables=variables,
        outcome=outcomes[0][1] if outcomes else None,
        dead_ends=tuple(call_id for call_id, outcome in outcomes if outcome.dead_end),
    )


def brief(text: str) -> str:
    """Nonces go too: they cost tokens and make answers vary, and the guard has already disarmed forged tags."""

    def shorten(fence: re.Match[str]) -> str:
        label, body = fence[1], fence[3]
        if label == "error":
            body = "\n".join([*_FAILING_LINE.findall(body)[:1], _error_line(body)])
        body = (_PROFILE_DETAIL if label == "files" else _READ_NOTE).sub("", body).strip("\n")
        return f'<{TAG} label="{label}">\n{body}\n</{TAG}>' if body and label != "stderr" else ""

    return _FENCE.sub(shorten, text).strip()


def _load_line(files: str) -> str | None:
    """The call that loads the only table. The pattern admits plain strings only, so a file cannot slip code in."""
    calls = _LOAD_LINE.findall(files)
    return calls[0] if len(calls) == 1 else None


def _parts(text: str) -> dict[str, str]:
    return {label: body for label, _, body in _FENCE.findall(text)}


def _outcome(text: str) -> Outcome:
    parts = _parts(text)
    remarks = _FENCE.sub("", text)
    shown = "\n".join(parts[name] for name in ("stdout", "display", "result") if name in parts)
    return Outcome(
        printed=_READ_NOTE.sub("", shown).strip("\n"),
        doubts=tuple(dict.fromkeys(_DOUBT.findall("".join(_READ_NOTE.findall(shown))))),
        error=_error_line(parts["error"]) if "error" in parts else "",
        saved=tuple(_SAVED.findall(parts.get("files", ""))),
        pictured="shown to the user" in remarks,
    )


def _error_line(traceback: str) -> str:
    lines = _ERROR_LINE.findall(traceback) or traceback.strip().splitlines() or [""]
    return str(lines[-1][:_MAX_ERROR_CHARS])
