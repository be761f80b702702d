"""An exception as the user should see it: plain text, with none of the interpreter's own frames."""

import traceback
from pathlib import Path

from cloche.guest.cells import hints

MAX_MESSAGE_CHARS = 8_000
MAX_TRACEBACK_CHARS = 32_000
_OWN_FOLDER = str(Path(__file__).parents[2])


def describe(error: BaseException) -> dict[str, str]:
    try:
        message = str(error)
    except Exception:  # noqa: BLE001 - a user's __str__ may raise anything
        message = "<the exception's message could not be made>"
    report = traceback.TracebackException.from_exception(error)
    _hide_own_frames(report)
    text = "".join(report.format())
    if hint := hints.for_error(error):
        message, text = f"{message}\n{hint}", f"{text}{hint}\n"
    return {
        "name": type(error).__name__,
        "message": _shorten(message, MAX_MESSAGE_CHARS),
        "traceback": _shorten(text, MAX_TRACEBACK_CHARS),
    }


def _hide_own_frames(first: traceback.TracebackException) -> None:
    reports = [first]
    for report in reports:
        frames = report.stack
        if report is first:
            start = next((i for i, frame in enumerate(frames) if frame.filename.startswith("<cell-")), len(frames))
            del frames[:start]
        frames[:] = [frame for frame in frames if not _is_own(frame.filename)]
        reports += filter(None, [report.__cause__, report.__context__, *(report.exceptions or ())])


def _is_own(filename: str) -> bool:
    return filename.startswith(_OWN_FOLDER) or "/site-packages/IPython/" in filename


def _shorten(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}\n[...]\n{text[-limit // 2 :]}"
