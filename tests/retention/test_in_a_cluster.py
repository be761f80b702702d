"""Forks, deletion and expiry on PostgreSQL and S3, asked of a node that does not have the container."""

import pytest

from tests.retention.traces import delete, get, post, respond, take_turn
from tests.support.server import Server, eventually

pytestmark = pytest.mark.slow
WORK = ("containers", "executions", "files", "conversations", "answers", "items", "uploads", "uses", "holds", "blobs")


def test_nothing_is_left_once_every_user_has_gone(tmp_path, shared, postgresql):
    def rows():
        with postgresql.connect(shared["database_url"]) as connection:
            return {name for name in WORK if connection.execute(f"SELECT 1 FROM {name}").fetchone()}

    settings = shared | {"idle_timeout_s": 3}
    with Server(tmp_path / "a", **settings) as one, Server(tmp_path / "b", **settings) as other:
        parent = post(one, "/v1/conversations")["id"]
        respond(one, "x = sum(range(100)); open('a.txt', 'w').write('a')", "a\n1\n", conversation=parent)
        receipt = take_turn(one, parent, "print(x)")["grounding"]["receipt_id"]
        fork = post(other, f"/v1/conversations/{parent}/fork")["id"]
        delete(other, f"/v1/conversations/{parent}")
        assert len(get(one, "/v1/containers")["data"]) == 1
        assert get(one, f"/v1/conversations/{fork}/turns")["data"][0]["steps"][0]["execution"]["stdout"] == "4950\n"
        assert get(one, f"/v1/receipts/{receipt}")["payload"]
        assert take_turn(one, fork, "print(x + 1)")["steps"][0]["execution"]["stdout"] == "4951\n"
        delete(other, f"/v1/conversations/{fork}")
        assert rows() - {"blobs"} == set()
        respond(one, "print(1)", "b\n2\n", store=False)
        eventually(lambda: not rows())
    assert "Traceback" not in one.log + other.log
