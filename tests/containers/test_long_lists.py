"""A list is whole, or says that it is not."""

from cloche.core.paging import Window
from cloche.engine.notebooks import export_notebook
from tests.containers.node import TENANT


def test_every_variable_is_listed_awake_and_stored(box):
    box.value("globals().update({f'v{n}': n for n in range(1500)})")
    awake = box.variables()
    box.hibernate()
    assert box.variables() == awake
    assert [variable.name for variable in awake] == [f"v{n}" for n in range(1500)]
    assert [variable.summary for variable in awake[999:1001]] == ["999", "not described"]


def test_audit_log_counts_the_blocked_files_that_it_does_not_name(node):
    node.box("import shutil\nfor n in range(8): shutil.copy('/bin/ls', f'{n}.csv')")
    entries = node.store.audit.list(TENANT, Window(limit=100)).items
    assert [entry.detail for entry in entries] == ["4.csv and 3 more", None, None, None, None]


def test_notebook_counts_the_uploads_that_it_does_not_name(node, box, monkeypatch):
    monkeypatch.setattr("cloche.engine.notebooks._MAX_LISTED_FILES", 2)
    for name in "abc":
        box.put_file(f"{name}.txt", [b"text"])
    assert b"and 1 more" in export_notebook(node.containers, TENANT, box.id)
