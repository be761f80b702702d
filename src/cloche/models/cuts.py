"""Some servers cut a long prompt without an error. This detects that from the token counts in their replies."""

import sys
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, replace

from cloche.models.endpoint import Endpoint, Refusal
from cloche.models.port import Called, ModelReply, ModelRequest, Returned, Said, chars_of
from cloche.models.reasoning import Reasoning
from cloche.models.tokens import credible, least_tokens, request_tokens

_SMALLEST_CONTEXT_TOKENS = 2048
_FEWEST_CREDIBLE_TOKENS = 256  # fewer is a placeholder, not a count
_MARGIN = 0.9
_SHIFT_TOKENS = 8  # what a server keeps free, or keeps of the start, when it cuts
_PADDING = " ." * 4 * _SHIFT_TOKENS
_PROBE_TOKENS = 16  # the lowest limit that every API takes
_FORGET_S = 600  # the server may since have been given a larger context


@dataclass(frozen=True)
class Reading:
    """The fewest and the most tokens that a prompt can have, and those that the server says it read."""

    least: int
    most: int
    counted: int

    @property
    def filled_context(self) -> int | None:
        """The usual size of context that the count reaches, as it does when a server cuts to the token."""
        usual = 1 << (self.counted - 1).bit_length()
        return usual if _SMALLEST_CONTEXT_TOKENS <= usual <= min(self.counted + _SHIFT_TOKENS, self.most) else None

    def looks_cut(self, before: "Reading | None") -> bool:
        """`before` is of a prompt that was read whole, and that this one extends."""
        if self.counted < _FEWEST_CREDIBLE_TOKENS or self.most <= _SMALLEST_CONTEXT_TOKENS:
            return False
        least = self.least
        if before and before.counted == self.counted:  # a placeholder, unless it is a context's size
            least = least if self.counted >= _SMALLEST_CONTEXT_TOKENS else 0
        elif before and before.least <= before.counted <= 2 * before.most:
            least += before.counted - before.least
        return self.counted < least * _MARGIN or self.filled_context is not None


class Cuts:
    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._rounds = Reasoning[tuple[int, int, Reading]]()
        """By a reply's calls: the entries and the characters of its prompt, and how that was read."""
        self._filled: tuple[int | None, float] = (None, 0)

    @property
    def context_tokens(self) -> int | None:
        """The context that a recent prompt was cut to."""
        tokens, seen_s = self._filled
        return tokens if time.monotonic() - seen_s < _FORGET_S else None

    async def check(
        self, request: ModelRequest, reply: ModelReply, send: Callable[[ModelRequest], Awaitable[ModelReply]]
    ) -> None:
        """Raises ContextTooLong when the reply is to only a part of the request."""
        reading = Reading(least_tokens(request), request_tokens(request), reply.input_tokens)
        if reading.looks_cut(before := self._round_before(request)):
            # A count can be round by chance, or leave out what was cached. That of a slightly longer prompt tells.
            try:
                again = replace(reading, counted=credible((await send(_padded(request))).input_tokens, sys.maxsize))
            except Refusal as refusal:
                raise self._endpoint.refused(refusal) from None
            if again.looks_cut(reading if again == reading else before):
                if again.filled_context:
                    self._filled = (again.filled_context, time.monotonic())
                raise self._endpoint.cut(reading.counted)
        self._rounds.keep(reply.calls, (len(request.entries), sum(map(chars_of, request.entries)), reading))

    def _round_before(self, request: ModelRequest) -> Reading | None:
        """Only if this prompt adds nothing to it but calls and their text.

        After words or a picture from the user, a chat template may drop the model's earlier reasoning.
        """
        entries, calls = list(request.entries), list[Called]()
        while entries and isinstance(last := entries[-1], Returned) and not last.pictures:
            entries.pop()
        while entries and isinstance(last := entries.pop(), Called):
            calls.insert(0, last)
        if not (kept := self._rounds.behind(calls)):
            return None
        length, chars, reading = kept
        return reading if sum(map(chars_of, request.entries[:length])) == chars else None


def _padded(request: ModelRequest) -> ModelRequest:
    *earlier, last = request.entries
    if isinstance(last, Said):
        last = Said(last.role, last.text + _PADDING, last.pictures)
    elif isinstance(last, Returned):
        last = replace(last, words=last.words + _PADDING)
    return replace(request, entries=[*earlier, last], max_output_tokens=_PROBE_TOKENS)
