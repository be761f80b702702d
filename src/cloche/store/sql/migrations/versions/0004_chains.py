"""An answer's row names the previous answer, so that one query reads a chain of them.

Answers and conversations may also have a bookmark, which an earlier version would drop.
"""

import json

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"
_ROWS_AT_ONCE = 500


def upgrade() -> None:
    op.add_column("answers", sa.Column("previous_id", sa.Text()))
    read = sa.text(f"SELECT seq, body FROM answers WHERE seq > :last ORDER BY seq LIMIT {_ROWS_AT_ONCE}")
    link, last = sa.text("UPDATE answers SET previous_id = :previous WHERE seq = :seq"), 0
    while rows := op.get_bind().execute(read, {"last": last}).all():
        found = ({"seq": row.seq, "previous": json.loads(bytes(row.body)).get("previous_id")} for row in rows)
        if linked := [each for each in found if each["previous"]]:
            op.get_bind().execute(link, linked)
        last = rows[-1].seq
