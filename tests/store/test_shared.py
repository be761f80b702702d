"""What only PostgreSQL and S3 have: leases, and stores that could be paired wrongly."""

import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from cloche.core.errors import InvalidInput, Unavailable
from cloche.store.blobs.s3 import S3Storage
from cloche.store.records.containers import OwnedElsewhere
from tests.store.test_blobs import keep, let_go
from tests.store.test_records import add_container
from tests.support.server import eventually

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parents[2]


@pytest.fixture
def backend(shared):
    return shared


def test_owner_paused_in_a_transaction_is_cut_out_and_cannot_write_afterwards(store, environment):
    container = add_container(store)
    code = """
import os, signal, sys
from cloche.core.errors import ClocheError
from cloche.core.settings import load_settings
from cloche.store.store import Store
store = Store(load_settings(lease_s=5))
ownership = store.containers.take("acme", sys.argv[1])
for pause in (True, False):
    try:
        with store.database.write() as connection:
            store.containers.fenced(connection, ownership, name="stale")
            if pause:
                print(flush=True); os.kill(os.getpid(), signal.SIGSTOP)
    except ClocheError as error:
        print(error.status)
"""
    with subprocess.Popen([sys.executable, "-c", code, container.id], env=environment, stdout=subprocess.PIPE) as owner:
        try:
            owner.stdout.readline()
            with pytest.raises(OwnedElsewhere):
                store.containers.take("acme", container.id)
            eventually(lambda: store.containers.holder("acme", container.id)[0] is None)
        finally:
            owner.send_signal(signal.SIGCONT)
        paused, later = owner.stdout.read().split()
    assert (paused in (b"502", b"503"), later) == (True, b"409")
    assert store.containers.take("acme", container.id).container.name == ""


def test_blobs_of_another_installation_are_refused(open_store, postgresql, s3):
    open_store()
    for wrong in ({"blob_url": s3.new_prefix()}, {"blob_url": None}, {"database_url": postgresql.new_database()}):
        with pytest.raises(InvalidInput, match="do not belong to this database"):
            open_store(**wrong)


def test_home_with_files_is_not_opened_on_an_empty_bucket(open_store):
    local = open_store(database_url=None, blob_url=None)
    blob = keep(local, "a", b"bytes")
    with pytest.raises(InvalidInput, match="cloche copy"):
        open_store(database_url=None)
    assert b"".join(open_store(database_url=None, blob_url=None).blobs.verified("acme", blob)) == b"bytes"


def test_missing_bucket_wrong_key_and_missing_database_are_named(open_store, backend, monkeypatch):
    with pytest.raises(Unavailable, match="Create the bucket"):
        open_store(blob_url=backend["blob_url"].replace("s3://cloche", "s3://absent"))
    with pytest.raises(Unavailable, match='"absent" does not exist'):
        open_store(database_url=backend["database_url"].rpartition("/")[0] + "/absent")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    with pytest.raises(Unavailable, match="AWS_SECRET_ACCESS_KEY"):
        open_store()


def test_large_blob_goes_up_in_parts(store):
    blob = keep(store, "a", bytes(range(256)) * 2**18 + b"end")
    assert sum(map(len, store.blobs.verified("acme", blob))) == 2**26 + 3


def test_large_blob_goes_up_while_python_exits(store, environment):
    code = """
import atexit
from cloche.core.settings import load_settings
from cloche.store.store import Store
from tests.store.test_blobs import keep
store = Store(load_settings())
atexit.register(lambda: print(keep(store, "a", b"x" * 2**26).sha256))
"""
    done = subprocess.run([sys.executable, "-c", code], env=environment, capture_output=True, text=True, cwd=ROOT)
    with store.blobs.open("acme", done.stdout.strip()) as content:
        assert content.seek(0, 2) == 2**26, done.stderr


def test_refusal_of_an_upload_in_parts_is_explained(backend, tmp_path, monkeypatch):
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "wrong")
    (tmp_path / "large").write_bytes(bytes(2**26))
    with closing(S3Storage(backend["blob_url"])) as bucket, pytest.raises(Unavailable, match="AWS_SECRET_ACCESS_KEY"):
        bucket.put("acme", "large", tmp_path / "large")


def test_removal_that_arrives_late_spares_the_same_bytes_stored_again(open_store, stored, monkeypatch):
    slow, other, delayed = open_store(), open_store(), []
    remove = slow.blobs.storage.remove

    def time_out(*place):
        delayed.append(place)
        raise Unavailable("no reply")

    keep(slow, "a", b"bytes")
    monkeypatch.setattr(slow.blobs.storage, "remove", time_out)
    with pytest.raises(Unavailable):
        let_go(slow, "a")
    blob = keep(other, "b", b"bytes")
    other.blobs.collect()
    assert len(stored()) == 1
    remove(*delayed[0])
    assert b"".join(other.blobs.verified("acme", blob)) == b"bytes"


def test_database_that_cannot_hold_every_name_is_refused(open_store, postgresql):
    with postgresql.connect() as connection:
        connection.execute("CREATE DATABASE latin ENCODING LATIN1 TEMPLATE template0")
    with pytest.raises(InvalidInput, match="is in LATIN1"):
        open_store(database_url=postgresql.url("latin"))
