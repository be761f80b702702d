"""Which of a cell's displays are pictures, and the text of the rest."""

from cloche.core.executions import PICTURE_SUFFIXES, Display, Execution

WEB_PICTURES = ("image/png", "image/jpeg", "image/gif", "image/webp")
"""The types that any vendor's client can show."""


def picture_type(display: Display) -> str | None:
    return next((kind for kind in PICTURE_SUFFIXES if kind in display), None)


def shown_texts(execution: Execution) -> list[str]:
    """What was shown, then the value of the last expression, once."""
    repeat = execution.result_display
    others = [display for display in execution.displays if display is not repeat and not picture_type(display)]
    return [text for text in (*(display.get("text/plain") for display in others), execution.result) if text]
