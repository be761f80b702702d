"""A chain of answers that the first release stored is read in one query, on both databases."""

import json

from tests.store.test_revision_0002 import answer, run, upgraded, upgraded_from
from tests.store.test_revision_0003 import sample_rows


def following(id, previous_id):
    table, row = answer(id, None)
    return table, row | {"body": row["body"] | {"previous_id": previous_id, "echo": {"odd": "\0\ud800"}}}


def test_chain_is_followed_to_its_start_or_to_where_it_is_asked_to_stop(open_store):
    store = upgraded(open_store, answer("a", None), following("b", "a"), following("c", "b"), run("b", output=True))

    def chain(tenant="t", back_to=None, most=9):
        return [(link.id, len(link.items)) for link in store.answers.chain(tenant, "c", back_to=back_to, most=most)]

    assert chain() == [("a", 0), ("b", 1), ("c", 0)]
    assert chain(back_to="b") == chain(most=2) == [("b", 1), ("c", 0)]
    assert chain("stranger") == []


def test_first_releases_answers_have_their_items_and_previous_ones(open_store):
    rows = list(sample_rows())
    store = upgraded_from(open_store, rows)
    stored = [row for table, row in rows if table == "answers" and row["stored"]]
    for row in stored:
        tenant, id, previous_id = row["tenant"], row["id"], json.loads(row["body"])["previous_id"]
        *earlier, last = store.answers.chain(tenant, id, back_to=None, most=2)
        assert [link.id for link in earlier] == [previous_id] * bool(previous_id)
        assert last.items == store.answers.inputs(tenant, id) + store.answers.get(tenant, id).items
    assert stored
