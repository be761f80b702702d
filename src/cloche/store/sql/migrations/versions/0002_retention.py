"""Each record carries its own retention, and what it uses.

Revision 0001 kept no note of the retention under which a record was stored, so its records get no expiry here.
"""

import json
from collections.abc import Iterator
from itertools import islice
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"
_ROWS_AT_ONCE = 500


def upgrade() -> None:
    _alter_tables()
    _note_uses()
    _mark_terms()
    _move_ends_of_sandboxes()


def _alter_tables() -> None:
    op.drop_index("containers_by_age", "containers")
    op.drop_index("conversations_by_age", "conversations")
    op.drop_column("containers", "checked_at")
    for table in ("containers", "conversations"):
        op.add_column(table, sa.Column("term", sa.Text(), nullable=False, server_default="ordinary"))
        op.add_column(table, sa.Column("keep_s", sa.Double()))
    op.add_column("containers", sa.Column("ends_at", sa.Double()))
    op.add_column("containers", sa.Column("due_at", sa.Double()))
    op.create_index("containers_by_expiry", "containers", ["due_at"])
    for table in ("uploads", "documents", "conversations", "answers"):
        op.add_column(table, sa.Column("expires_at", sa.Double()))
        op.create_index(f"{table}_by_expiry", table, ["expires_at"])
    for table in ("containers", "uploads"):
        op.add_column(table, sa.Column("automatic", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.create_table(
        "uses",
        sa.Column("user_id", sa.Text(), nullable=False),
        sa.Column("used_id", sa.Text(), nullable=False),
        sa.Column("tenant", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("user_id", "used_id"),
    )
    op.create_index("uses_by_used", "uses", ["used_id"])


def _note_uses() -> None:
    insert = "INSERT INTO uses (tenant, user_id, used_id) {} ON CONFLICT DO NOTHING"
    found = _uses()
    while rows := list(islice(found, _ROWS_AT_ONCE)):
        op.get_bind().execute(sa.text(insert.format("VALUES (:tenant, :user_id, :used_id)")), rows)
    # A fork of a conversation repeats the items of its parent's answers, and shows those answers as its turns.
    op.execute(
        insert.format(
            """SELECT DISTINCT c.tenant, c.id, a.id FROM conversations c
            JOIN items held ON held.holder = c.id
            JOIN items made ON made.tenant = held.tenant AND made.id = held.id AND made.output
            JOIN answers a ON a.id = made.holder
            WHERE a.conversation_id <> c.id"""
        )
    )


def _uses() -> Iterator[dict[str, str]]:
    runs = "(SELECT i.seq, i.tenant, holder AS id, i.body FROM items i JOIN conversations c ON c.id = holder"
    for source in ("answers", "conversations", f"{runs} WHERE kind = 'run') runs"):
        for row, body in _read(source):
            receipt_id = (body.get("grounding") or {}).get("receipt_id")
            for used_id in filter(None, (body.get("container_id"), receipt_id, *body.get("file_ids", ()))):
                if used_id.isprintable():  # a replayed run may name anything
                    yield {"tenant": row.tenant, "user_id": row.id, "used_id": used_id}


def _mark_terms() -> None:
    # Any conversation may be one of the console's.
    op.execute("UPDATE conversations SET term = 'lasting'")
    op.execute(
        """UPDATE containers SET term = 'lasting'
        WHERE substr(alias, 1, 5) = 'name:' OR id IN (SELECT container_id FROM conversations)"""
    )
    # A caller may also have called one "auto". But then it is older than whatever uses it.
    for users in ("answers", "conversations"):
        for row, body in _read(users):
            op.get_bind().execute(
                sa.text(
                    """UPDATE containers SET automatic = true
                    WHERE id = :id AND tenant = :tenant AND name = 'auto' AND alias IS NULL AND created_at >= :at"""
                ),
                {"id": body.get("container_id"), "tenant": row.tenant, "at": body["created_at"]},
            )


def _move_ends_of_sandboxes() -> None:
    for row, sandbox in _read("(SELECT * FROM documents WHERE kind = 'e2b_sandbox') sandboxes"):
        if sandbox["killed_at_end"] and not sandbox["paused"]:
            end = sa.text("UPDATE containers SET ends_at = :at, due_at = :at WHERE id = :id")
            op.get_bind().execute(end, {"id": row.id, "at": sandbox["end_at"]})


def _read(source: str) -> Iterator[tuple[sa.Row[Any], dict[str, Any]]]:
    query = sa.text(f"SELECT seq, tenant, id, body FROM {source} WHERE seq > :last ORDER BY seq LIMIT {_ROWS_AT_ONCE}")
    last = 0
    while rows := op.get_bind().execute(query, {"last": last}).all():
        yield from ((row, json.loads(bytes(row.body))) for row in rows)
        last = rows[-1].seq
