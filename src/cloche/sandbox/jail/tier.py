"""The jail as a `Tier`."""

from cloche.core.settings import Settings
from cloche.sandbox.confine import doctor
from cloche.sandbox.jail.template import Template
from cloche.sandbox.tier import Tier


def open_tier(settings: Settings, lasting: bool) -> Tier:
    return Tier(
        settings,
        lambda runtime, lasts: Template(runtime, settings, lasts),
        doctor.diagnose,
        settings.pool_size,
        lasting,
    )
