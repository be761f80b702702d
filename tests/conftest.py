"""Fixtures that every part of the suite may use. The cache is shared, so the runtime is built once."""

import os
from dataclasses import replace

import pytest
from hypothesis import settings as hypothesis_settings

from cloche.core.settings import load_settings
from cloche.runtimes.catalog import Catalog
from cloche.sandbox.tiers import open_tier

pytest_plugins = ["tests.support.scripted", "tests.support.server", "tests.support.services", "tests.support.responses"]
pytest_plugins += [
    "tests.support.disks",
    "tests.support.provider",
    "tests.support.javascript",
    "tests.support.frameworks",
]

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

# A developer's own settings must not reach the tests, apart from where the cache is.
for name in [name for name in os.environ if name.startswith("CLOCHE_") and name != "CLOCHE_CACHE"]:
    del os.environ[name]


@pytest.fixture(scope="session", autouse=True)
def _own_state_folder(tmp_path_factory):
    """Saving a file leaves a mark there, which must not pile up in the developer's home."""
    os.environ["XDG_STATE_HOME"] = str(tmp_path_factory.mktemp("state"))


@pytest.fixture
def settings(tmp_path):
    return load_settings(home=tmp_path / "home")


@pytest.fixture(scope="session")
def tier_settings(tmp_path_factory):
    return load_settings(home=tmp_path_factory.mktemp("tier"), pool_size=1)


@pytest.fixture(scope="session")
def runtime(tier_settings):
    standard = Catalog(tier_settings).get()
    # On an emulated processor the imports would take minutes.
    return replace(standard, preload=()) if os.environ.get("TESTS_WITHOUT_PRELOAD") else standard


@pytest.fixture(scope="session")
def tier(tier_settings):
    opened = open_tier(tier_settings, lasting=True)
    yield opened
    opened.close()


@pytest.fixture
def sandbox(tier, runtime, tier_settings):
    started = tier.start(runtime, tier_settings.limits)
    yield started
    started.close()


def pytest_make_parametrize_id(val, argname):
    """An archive's bytes hold the time, and each worker must give a test the same name."""
    return argname if isinstance(val, bytes) else None
