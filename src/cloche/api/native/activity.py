"""How a tenant's answers ended, and how long they took, over time."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from fastapi import Response

from cloche.api.dialects.openai.shapes import ERRORS
from cloche.api.kit.replies import reply
from cloche.api.kit.routing import Tenant, TheEngine, new_router
from cloche.core.answers import AnswerStatus
from cloche.store.records.answers import Ended

router = new_router(tags=["Operations"], responses=ERRORS)
Period = Literal["day", "week", "month"]
MAX_ANSWERS = 50_000
"""Each is read from the store for every request."""
_STEPS: dict[Period, tuple[int, int]] = {"day": (3600, 24), "week": (6 * 3600, 28), "month": (86_400, 30)}
_UNFINISHED = (AnswerStatus.FAILED, AnswerStatus.CANCELLED)


@dataclass(frozen=True, kw_only=True)
class Span:
    """`outcomes` counts modes, and `failed` and `cancelled`. The times are of the answers that were finished."""

    start: int
    outcomes: dict[str, int]
    median_s: float | None
    p95_s: float | None


@dataclass(frozen=True, kw_only=True)
class Activity:
    """`truncated` says that the period held too many answers, and only the latest were counted."""

    object: Literal["activity"] = "activity"
    step_s: int
    steps: list[Span]
    total: Span
    truncated: bool


@router.get("/activity", response_model=Activity)
def read_activity(engine: TheEngine, tenant: Tenant, period: Period = "week") -> Response:
    """A day by the hour, a week by six hours, or a month by the UTC day. Every dialect's answers count."""
    step_s, count = _STEPS[period]
    first = (int(time.time()) // step_s - count + 1) * step_s
    answers = engine.store.answers.ended_since(tenant, first, MAX_ANSWERS + 1)
    counted = answers[:MAX_ANSWERS]
    by_step: dict[int, list[Ended]] = defaultdict(list)
    for answer in counted:
        by_step[int(answer.created_at - first) // step_s].append(answer)
    steps = [span_of(first + index * step_s, by_step[index]) for index in range(count)]
    total = span_of(first, counted)
    return reply(Activity(step_s=step_s, steps=steps, total=total, truncated=len(answers) > MAX_ANSWERS))


def span_of(start: int, answers: Sequence[Ended]) -> Span:
    outcomes: Counter[str] = Counter()
    times_s = []
    for answer in answers:
        if answer.status in _UNFINISHED or not answer.grounding:
            outcomes[answer.status.value] += 1
        else:
            outcomes[answer.grounding.mode.value] += 1
            times_s.append((answer.finished_at or answer.created_at) - answer.created_at)
    times_s.sort()
    return Span(start=start, outcomes=dict(outcomes), median_s=_rank(times_s, 50), p95_s=_rank(times_s, 95))


def _rank(ordered: Sequence[float], percent: int) -> float | None:
    return round(ordered[math.ceil(len(ordered) * percent / 100) - 1], 3) if ordered else None
