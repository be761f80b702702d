"""Everything that a command prints passes through here, so that no sandbox, model or file name can drive a terminal."""

import json
import re
import sys
import time
from collections.abc import Iterable, Sequence

_COLOUR = re.compile(r"\x1b\[[0-9;]{0,64}m")
_CONTROL = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202d\u202e]")
_LINE_BREAK = re.compile(r"[\t\n\r]")


def harmless(text: str) -> str:
    """Colours are dropped; other controls are spelled out. Even for a pipe, which often ends in a terminal."""
    return _CONTROL.sub(_spell, _COLOUR.sub("", text))


def one_line(text: str) -> str:
    return _LINE_BREAK.sub(_spell, harmless(text))


def _spell(match: re.Match[str]) -> str:
    return ascii(match[0])[1:-1]


def say(text: str = "", end: str = "\n") -> None:
    """The command's product, on standard output."""
    print(harmless(text), end=end, flush=True)


def tell(text: str = "", end: str = "\n") -> None:
    """Progress and errors, on standard error."""
    print(harmless(text), end=end, file=sys.stderr, flush=True)


def say_json(value: object) -> None:
    """Exact: controls are there, as JSON escapes."""
    import msgspec

    text = json.dumps(msgspec.to_builtins(value), ensure_ascii="utf" not in sys.stdout.encoding.lower(), indent=2)
    print(_CONTROL.sub(lambda match: f"\\u{ord(match[0]):04x}", text), flush=True)


def say_table(heads: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    lines = [[one_line(str(cell)) for cell in row] for row in ([heads] if heads else []) + list(rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(cell.ljust(width) for cell, width in zip(line, widths, strict=True)).rstrip())


def moment(unix_s: float) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(unix_s))
