"""Stored recipes, and what happens to a container whose runtime this machine lacks."""

from contextlib import closing
from dataclasses import replace

import pytest

from cloche.containers.service import Containers
from cloche.core.errors import Unavailable
from cloche.core.executions import Cell
from cloche.runtimes.catalog import Catalog
from cloche.runtimes.recipe import Recipe
from cloche.runtimes.registry import Registry
from cloche.runtimes.standard import PYTHON
from cloche.store.store import Store
from tests.containers.node import codes
from tests.store.test_records import add_container


@pytest.fixture
def store(settings):
    with closing(Store(settings)) as opened:
        yield opened


@pytest.fixture
def wake_on(settings, store, tier):
    """Runs a cell in a new container of this recipe, which the cache does not have."""
    catalog = Catalog(settings)
    catalog.use(store)
    with closing(Containers(settings, store, tier, catalog)) as containers:

        def wake(recipe):
            Registry(store).keep(recipe)
            container = add_container(store, runtime_id=recipe.id, memory_limit_bytes=2**30, last_active_at=2**40)
            return containers.run("acme", container.id, Cell("1"))

        yield wake


def test_container_stays_on_a_runtime_whose_build_fails_for_now(wake_on, store):
    unmounted = f"pebble @ file:///nowhere/pebble-1-py3-none-any.whl --hash=sha256:{'0' * 64}\n"
    recipe = Recipe(name="standard", python=PYTHON, lock=unmounted)
    with pytest.raises(Unavailable, match=r"(?s)could not be built.*stays on its runtime"):
        wake_on(recipe)
    assert store.containers.runtime_ids() == {recipe.id}


def test_container_moves_on_when_its_python_is_gone(wake_on):
    execution = wake_on(Recipe(name="standard", python="3.99", lock=""))
    assert (execution.result, codes(execution)) == ("1", ["runtime_changed"])


def test_recipes_keep_their_ids_on_another_architecture_and_past_one_page(store, monkeypatch):
    registry = Registry(store)
    made = [Recipe(name="geo", version=number, python=PYTHON, lock="") for number in range(101)]
    ids, folder = [recipe.id for recipe in made], made[0].contents_id
    for recipe in made:
        registry.keep(recipe)
    monkeypatch.setattr("platform.machine", lambda: "another")
    assert [recipe.id for recipe in registry.recipes()] == ids
    assert registry.recipe(ids[0]).contents_id != folder


@pytest.mark.parametrize("folder", ["/home/user/conda", "/tmp/python"])
def test_python_that_a_sandbox_would_cover_is_refused_before_a_build(settings, tmp_path, monkeypatch, folder):
    monkeypatch.setattr("sys._base_executable", f"{folder}/bin/python3")
    with pytest.raises(Unavailable, match=f"Python is in {folder}/bin.*installed elsewhere"):
        Catalog(replace(settings, cache=tmp_path / "cache")).get()
    assert not (tmp_path / "cache").exists()
