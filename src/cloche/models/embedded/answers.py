"""A small model garbles figures as it copies them. Where its words would lose any, the answer is the output itself."""

import re
from decimal import Decimal

from cloche.models.embedded.reading import Outcome, Situation
from cloche.models.port import ModelReply

_FIGURE = re.compile(r"(?<![\w.])-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[+-]?\d{1,3})?")
_LABELLED = re.compile(r"[^:]+: +\S.*")
_MAX_COPIED_FIGURES = 4
_MAX_COPIED_CHARS = 20
_MAX_RESULT_CHARS = 1500
_MAX_WORDS_PER_FIGURE = 12  # with more, the output is a document to be read, not a result to be reported


def without_model(now: Situation) -> str | None:
    """The answer, when there is nothing for the model to word or more than it can copy."""
    outcome = now.outcome
    assert outcome is not None
    if outcome.failed or outcome.silent:
        cause = f"The last attempt ended in {outcome.error}" if outcome.failed else "My code printed nothing."
        return f"I could not compute this. {cause}"
    figures = _FIGURE.findall(outcome.printed)
    too_much = len(figures) > _MAX_COPIED_FIGURES or any(len(figure) > _MAX_COPIED_CHARS for figure in figures)
    lines = outcome.printed.splitlines()
    already_worded = len(lines) > 1 and all(map(_LABELLED.fullmatch, lines))
    if not lines or ((too_much or already_worded) and _is_result(outcome)):
        return _with_notes(outcome.printed, outcome) or "The chart is shown."
    return None


def checked(reply: ModelReply, now: Situation) -> str:
    """The model's words if they hold every printed figure and no other. The guard judges either."""
    outcome = now.outcome
    assert outcome is not None
    said, printed = _figures(reply.text), _figures(outcome.printed)
    faithful = printed <= said <= printed | _figures(now.question) and reply.text.strip() and not reply.cut_short
    text = reply.text.strip() if faithful or not _is_result(outcome) else ""
    return _with_notes(text or outcome.printed, outcome)


def _is_result(outcome: Outcome) -> bool:
    figures = len(_FIGURE.findall(outcome.printed))
    return len(outcome.printed) <= _MAX_RESULT_CHARS and len(outcome.printed.split()) <= figures * _MAX_WORDS_PER_FIGURE


def _figures(text: str) -> set[Decimal]:
    return {Decimal(figure.replace(",", "")) for figure in _FIGURE.findall(text)}


def _with_notes(text: str, outcome: Outcome) -> str:
    unnamed = [path for path in outcome.saved if path.rpartition("/")[2] not in text]
    saved = f"Saved {', '.join(unnamed)}." if unnamed else ""
    return "\n\n".join(filter(None, [text, saved, *outcome.doubts]))
