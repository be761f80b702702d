"""Every test of the store runs on both back ends, unless it overrides `backend`."""

import os
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from cloche.core.settings import Settings
from cloche.store.store import Store
from tests.support.services import BUCKET


@pytest.fixture(params=["sqlite", pytest.param("postgresql", marks=pytest.mark.slow)])
def backend(request):
    """The settings that choose it."""
    return {} if request.param == "sqlite" else request.getfixturevalue("shared")


@pytest.fixture
def settings(tmp_path, backend):
    return Settings(home=tmp_path / "home", **backend)


@pytest.fixture
def environment(tmp_path, backend):
    """For another process on the same store."""
    chosen = {"home": str(tmp_path / "home"), **backend}
    return os.environ | {f"CLOCHE_{name.upper()}": value for name, value in chosen.items()}


@pytest.fixture
def open_store(tmp_path, backend):
    """Opens stores on one home, as separate processes would."""
    opened = []

    def open_one(**settings):
        opened.append(Store(Settings(**{"home": tmp_path / "home", **backend, **settings})))
        return opened[-1]

    yield open_one
    for store in opened:
        store.close()


@pytest.fixture
def store(open_store):
    return open_store()


@pytest.fixture
def stored(request, tmp_path, backend):
    """Lists the keys on the storage, and the files that are waiting to go there."""

    def keys():
        found = [f"{path.parent.name}/{path.name}" for path in (tmp_path / "home").glob("*/*/*") if path.is_file()]
        if url := backend.get("blob_url"):
            prefix = urlsplit(url).path[1:] + "/"
            with closing(request.getfixturevalue("s3").client()) as client:
                objects = client.list_objects_v2(Bucket=BUCKET, Prefix=prefix)["Contents"]
            found += [each["Key"].removeprefix(prefix) for each in objects]
        return [key for key in found if not key.startswith("~cloche/")]

    return keys
