"""Opens the isolation tier that the settings ask for. There is no falling back to another."""

import importlib
import sys

from cloche.core.errors import IsolationUnavailable
from cloche.core.settings import Settings
from cloche.sandbox.tier import Tier


def open_tier(settings: Settings, *, lasting: bool) -> Tier:
    """A `lasting` tier will make many sandboxes, so it is worth warming fully and keeping a pool."""
    if sys.platform != "linux":
        raise IsolationUnavailable(
            "Sandboxes need Linux. Run `cloche serve` on a Linux machine, and reach it with cloche.connect(url, key)."
        )
    tier: Tier = importlib.import_module(f"cloche.sandbox.{settings.isolation}.tier").open_tier(settings, lasting)
    return tier
