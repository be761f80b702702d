import pytest
from sqlalchemy import bindparam
from sqlalchemy.dialects import sqlite

from cloche.store.sql.prepared import prepared
from cloche.store.sql.schema import containers

FREEZE = containers.update().where(containers.c.id == bindparam("of")).values(frozen=True)


def test_values_are_stored_as_their_columns_would_and_constants_are_kept():
    plan = prepared(sqlite.dialect(), FREEZE, ("of", "name"))
    assert plan.sql == "UPDATE containers SET name=?, frozen=? WHERE containers.id = ?"
    assert plan.parameters({"of": "a\0", "name": "plain"}) == ["plain", 1, "\x01a\\x00"]


def test_missing_value_is_an_error_and_never_null():
    with pytest.raises(TypeError, match="needs a value for of"):
        prepared(sqlite.dialect(), FREEZE, ("name",))


def test_blob_of_a_tenant_whose_name_is_stored_escaped_is_collected(store):
    with store.blobs.staging("a\tb") as staging:
        staging.add([b"data"], 10)
        staging.publish()
        assert store.usage.stored_bytes("a\tb") == 4
    assert store.usage.stored_bytes("a\tb") == 0
