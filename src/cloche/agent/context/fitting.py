"""Cuts a prompt to fit a model's context. It cuts in large steps, so that the start changes seldom. No I/O."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace

from cloche.agent.context.memory import Step
from cloche.models.port import Described, Entry, Returned, Said, chars_of

Turn = Sequence[Step]

LEFT_OUT = Said("user", "(The start of this conversation is left out. Its variables and files are still there.)")
_FILES_LEFT_OUT = Said("user", "(Some files are not described here, to save room. List /mnt/data to see them.)")
_OUTPUT_LEFT_OUT = "(This output is left out, to save room.)"
_CUTS_IN_ROOM = 4
_MIN_OUTPUT_CHARS = 400


def fitted(
    past: Sequence[Turn], question: Turn, work: Turn, room_chars: int, chars: Callable[[Step], int]
) -> tuple[list[Step], int]:
    """Old turns go first, then this turn's older outputs, its older code, most of its latest output, and profiles.

    System messages, the question and the latest step always stay, even when they alone are too long. Returns the
    steps, and how many turns went.
    """
    start, work = [step for turn in (*past, question) for step in turn], list(work)

    def excess() -> int:
        return sum(map(chars, start + work)) - room_chars

    if excess() <= 0:
        return start + work, 0
    kept, dropped = _cut_past(past, excess() + chars((LEFT_OUT,)), room_chars, chars)
    start = [*kept, *question]
    left = _rounded(excess(), room_chars)
    for index, step in enumerate(work[:-1]):
        # The output before the latest is too useful to give up only for a round number.
        if (left if index < len(work) - 2 else excess()) > 0:
            work[index] = tuple(map(_without_output, step))
            left -= chars(step) - chars(work[index])
    while excess() > 0 and len(work) > 1:
        del work[0]
    while excess() > 0 and work and (shorter := tuple(map(_halved, work[-1]))) != work[-1]:
        work[-1] = shorter
    described = [step for step in start if isinstance(step[0], Described)]
    for count, step in enumerate(described):
        if excess() > 0:
            start[start.index(step) : start.index(step) + 1] = [] if count else [(_FILES_LEFT_OUT,)]
    return start + work, dropped


def _rounded(excess: int, room_chars: int) -> int:
    cut_chars = max(room_chars // _CUTS_IN_ROOM, 1)
    return math.ceil(excess / cut_chars) * cut_chars


def _cut_past(
    past: Sequence[Turn], excess: int, room_chars: int, chars: Callable[[Step], int]
) -> tuple[list[Step], int]:
    kept: list[Step] = []
    freed = dropped = 0
    for turn in past:
        if freed >= (excess if turn is past[-1] else _rounded(excess, room_chars)):
            break
        kept += filter(_outlasts_its_turn, turn)
        freed += sum(chars(step) for step in turn if not _outlasts_its_turn(step))
        dropped += 1
    kept.sort(key=lambda step: isinstance(step[0], Described))  # as a prompt has them that begins at this cut
    return [*kept, *([(LEFT_OUT,)] if freed else []), *(step for turn in past[dropped:] for step in turn)], dropped


def _outlasts_its_turn(step: Step) -> bool:
    return isinstance(step[0], Described) or (isinstance(step[0], Said) and step[0].role == "system")


def _without_output(entry: Entry) -> Entry:
    if isinstance(entry, Returned) and chars_of(entry) > len(_OUTPUT_LEFT_OUT):
        return Returned(entry.call_id, _OUTPUT_LEFT_OUT)
    return entry


def _halved(entry: Entry) -> Entry:
    if isinstance(entry, Returned) and entry.max_chars > _MIN_OUTPUT_CHARS and len(entry.text) > _MIN_OUTPUT_CHARS:
        return replace(entry, max_chars=max(entry.max_chars // 2, _MIN_OUTPUT_CHARS))
    return entry
