"""The jail as a `Tier`."""

from functools import partial

from cloche.core.settings import Settings
from cloche.sandbox.confine import doctor
from cloche.sandbox.jail.template import Template
from cloche.sandbox.tier import Tier


def open_tier(settings: Settings, lasting: bool) -> Tier:
    templates = partial(Template, settings=settings, lasting=lasting)
    return Tier(settings, templates, doctor.diagnose, settings.pool_size if lasting else 0)
