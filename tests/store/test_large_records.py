"""A large container, a long conversation and a large blob are each taken a part at a time."""

from cloche.core.answers import Conversation, user_message
from cloche.core.files import ContainerFile
from cloche.core.retention import Keep
from cloche.core.sizes import MIB
from cloche.linux import syscalls
from cloche.store.blobs.disk import DiskStorage
from cloche.store.records.files import Kept, Revision
from cloche.store.sql.database import BATCH
from tests.store.test_blobs import keep, let_go
from tests.store.test_records import add_container


def test_large_container_goes_without_its_forks_rows_or_bytes(store):
    parent, fork = (add_container(store, "acme") for _ in range(2))
    sha256, names = keep(store, "a", b"x").sha256, [str(n) for n in range(BATCH + 1)]
    rows = [Kept(name.encode(), "file", 0, 1, sha256=sha256, file_id=f"cfile_{name}") for name in names]
    alike = {"container_id": parent.id, "bytes": 1, "media_type": "", "sha256": sha256, "source": "user"}
    versions = [ContainerFile(id=f"cfile_{name}", path=name, created_at=1, **alike) for name in names]
    with store.database.write() as connection:
        store.files.revise(connection, parent, Revision([], rows, versions))
    let_go(store, "a")
    store.forks.copy_files(parent.id, copying := store.containers.take("acme", fork.id), rows)

    store.deletion.container(store.containers.take("acme", parent.id))
    store.blobs.collect("acme")
    assert (store.files.manifest(parent.id), len(store.files.manifest(fork.id))) == ([], len(names))
    assert [file.path for file in store.files.history_of_uploads(fork.id)] == names
    assert store.usage.stored_bytes("acme") == 1
    store.deletion.container(copying)
    store.blobs.collect("acme")
    assert store.usage.stored_bytes("acme") == 0


def test_parts_of_a_conversation_leave_out_deleted_items_and_other_conversations(store):
    records, said = store.conversations, tuple(map(user_message, "abcd"))
    for name in ("other", "talk"):
        records.add("acme", Conversation(id=name, created_at=0, updated_at=0), said, Keep())
    a, b, c, d = said
    records.delete_item("acme", "talk", c.id)
    assert records.items_from("acme", "talk", b.id) == records.items("acme", "talk", last=2) == (b, d)
    assert records.items_from("acme", "talk", c.id) == records.items_from("stranger", "talk", a.id) == ()
    assert records.items_among("acme", "talk", [d.id, c.id, a.id]) == [a, d]
    assert records.length("acme", "talk") == 3


def test_large_blob_goes_to_the_disk_in_pieces(tmp_path, monkeypatch):
    pieces, write_out = [], syscalls.write_out
    monkeypatch.setattr(syscalls, "write_out", lambda fd, *piece: pieces.append(piece) or write_out(fd, *piece))
    (source := tmp_path / "source").write_bytes(content := b"x" * (9 * MIB))
    (storage := DiskStorage(tmp_path / "blobs", survive_power_loss=True)).put("acme", "large", source)
    with storage.open("acme", "large") as stored:
        assert (stored.read() == content, pieces) == (True, [(0, 8 * MIB), (8 * MIB, 8 * MIB)])
