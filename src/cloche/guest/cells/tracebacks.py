"""An exception as the user should see it: plain text, with none of the interpreter's own frames."""

import traceback
from pathlib import Path

from cloche.guest.cells import hints

MAX_TRACEBACK_CHARS = 32_000
_OWN_FOLDER = str(Path(__file__).parents[2])


def describe(error: BaseException, max_chars: int = MAX_TRACEBACK_CHARS) -> dict[str, str]:
    """A message may be as long as a result, since smolagents carries its answer in one. The host reports a cut."""
    try:
        message = str(error)
    except Exception:  # noqa: BLE001 - a user's __str__ may raise anything
        message = "<the exception's message could not be made>"
    report = traceback.TracebackException.from_exception(error)
    _hide_own_frames(report)
    text = "".join(report.format())
    # Anything but an Exception is a signal, not a failure, and whoever reads its message expects it unchanged.
    if isinstance(error, Exception) and (hint := hints.for_error(error)):
        message, text = f"{message}\n{hint}", f"{text}{hint}\n"
    return {
        "name": type(error).__name__,
        "message": message[: max_chars + 1],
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
