import io
import time

import pytest

from cloche.core.errors import NotFound, Overloaded, TooLarge
from cloche.store.records import partial_uploads
from cloche.store.store import Store


@pytest.fixture
def store(settings):
    opened = Store(settings)
    yield opened
    opened.close()


def test_an_abandoned_upload_is_removed_with_its_bytes(store):
    uploads = store.partial_uploads
    secret = uploads.begin("acme", "a.csv", None, 100)
    for _ in range(2):
        uploads.append(uploads.get(secret), io.BytesIO(b"same"))
    store.sweep()
    assert b"".join(uploads.chunks(uploads.get(secret), io.BytesIO(b"!"))) == b"samesame!"
    assert store.usage.stored_bytes("acme") == 4

    uploads.expire(time.time() + partial_uploads.LIFETIME_S + 1)
    assert store.usage.stored_bytes("acme") == 0
    with pytest.raises(NotFound):
        uploads.get(secret)


def test_the_parts_together_and_the_open_uploads_have_limits(store, monkeypatch):
    monkeypatch.setattr(partial_uploads, "MAX_OPEN_PER_TENANT", 2)
    uploads = store.partial_uploads
    secret, _ = (uploads.begin("acme", "a.csv", None, 6) for _ in range(2))
    uploads.append(uploads.get(secret), io.BytesIO(b"four"))
    with pytest.raises(TooLarge):
        uploads.append(uploads.get(secret), io.BytesIO(b"more"))
    with pytest.raises(Overloaded):
        uploads.begin("acme", "a.csv", None, 6)
    assert uploads.get(uploads.begin("other", "a.csv", None, 6)).tenant == "other"
