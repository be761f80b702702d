"""Opens the isolation tier that the settings ask for. There is no falling back to another."""

import sys

from cloche.core.errors import IsolationUnavailable
from cloche.core.settings import Isolation, Settings
from cloche.sandbox.interface import Tier


def open_tier(settings: Settings, *, lasting: bool) -> Tier:
    """A `lasting` tier will make many sandboxes, so it is worth warming fully and keeping a pool."""
    if sys.platform != "linux":
        raise IsolationUnavailable(
            "Sandboxes need Linux. Run `cloche serve` on a Linux machine, and reach it with cloche.connect(url, key)."
        )
    if settings.isolation is Isolation.JAIL:
        from cloche.sandbox.jail.tier import Jail

        return Jail(settings, lasting)
    raise IsolationUnavailable(f"This version has no {settings.isolation} tier. Set CLOCHE_ISOLATION=jail.")
