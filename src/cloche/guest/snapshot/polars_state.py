"""What polars keeps outside its frames: the global generator, and the codes of categories."""

import ctypes
import struct
import sys
from typing import Any

from cloche.guest.snapshot import mentions
from cloche.guest.snapshot.graph import Item
from cloche.guest.snapshot.layout import Role
from cloche.guest.snapshot.recipes import Unsavable, WhenPickled

# What polars' generator, xoshiro256++, holds when seeded with 0: the first four outputs of splitmix64.
_SEEDED_WITH_ZERO = struct.pack("<4Q", 0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F, 0xF88BB8A8724C81EC)

_holding_codes: list[Any] = []


def items() -> list[Item]:
    if (polars := sys.modules.get("polars")) is None or not hasattr(polars, "Categories"):
        return []
    found = [Item(["polars categories"], (restore_codes, WhenPickled(lambda: list(polars.Categories()))), Role.EARLY)]
    if "set_random_seed" in mentions.words:
        state: list[bytes] = []  # reading it reseeds, so a second pass must not read again

        def read() -> bytes:
            state[:] = state or [_find_generator(polars)[1]]
            return state[0]

        found.append(Item(["polars random state"], (restore_generator, WhenPickled(read)), Role.LATE))
    return found


def _find_generator(polars: Any) -> tuple[int, bytes]:
    """The generator's address and state, which polars hides. It is seeded with 0, and memory is searched for that."""
    areas, is_polars = [], False
    with open("/proc/self/maps") as lines:
        for span, mode, *rest in map(str.split, lines):
            # The variables that start as zeros lie in a nameless area right after those of the file.
            is_named = "polars" in rest[-1] and rest[-1].endswith(".so")
            if mode.startswith("rw") and (is_named or (is_polars and len(rest) == 3)):
                start, end = (int(each, 16) for each in span.split("-"))
                areas.append((start, ctypes.string_at(start, min(end - start, 1 << 24))))
            is_polars = is_named
    for start, before in areas:
        polars.set_random_seed(0)
        seeded = ctypes.string_at(start, len(before))
        polars.set_random_seed(1)
        offset = seeded.find(_SEEDED_WITH_ZERO)
        if offset >= 0 and ctypes.string_at(start + offset, len(_SEEDED_WITH_ZERO)) != _SEEDED_WITH_ZERO:
            return start + offset, before[offset : offset + len(_SEEDED_WITH_ZERO)]
    raise Unsavable("this version of polars does not let it be read")


def restore_generator(state: bytes) -> None:
    import polars

    ctypes.memmove(_find_generator(polars)[0], state, len(_SEEDED_WITH_ZERO))


def restore_codes(texts: list[str | None]) -> None:
    """A text gets its code when it is first met, and keeps it while any categorical exists."""
    if texts:
        import polars

        _holding_codes.append(polars.Series(texts, dtype=polars.Categorical))


def let_go() -> None:
    """Drops the series that kept the codes alive. Call it once the variables are loaded."""
    _holding_codes.clear()
