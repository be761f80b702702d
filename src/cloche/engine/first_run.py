"""Starts the model's download early, so that it goes on while the runtime is built."""

from collections.abc import Callable
from contextlib import closing

from cloche.core.settings import Settings
from cloche.models.registry import Models


def begin_fetching_model(settings: Settings, model: str | None) -> Callable[[], object]:
    """Returns a function that waits for it. A machine that can run no sandbox downloads nothing."""
    if not (download := Models(settings).download_for(model)):
        return lambda: None
    from cloche.core.background import begin
    from cloche.sandbox.findings import require
    from cloche.sandbox.tiers import open_tier

    with closing(open_tier(settings, lasting=False)) as tier:
        require(tier.diagnose())
    return begin(download).result
