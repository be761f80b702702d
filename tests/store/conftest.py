import pytest

from cloche.core.settings import Settings
from cloche.store.store import Store


@pytest.fixture
def open_store(tmp_path):
    """Opens stores on one home, as separate processes would."""
    opened = []

    def open_one(**settings):
        opened.append(Store(Settings(home=tmp_path / "home", **settings)))
        return opened[-1]

    yield open_one
    for store in opened:
        store.close()


@pytest.fixture
def store(open_store):
    return open_store()
