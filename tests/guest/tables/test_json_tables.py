import json

import pandas as pd
import pytest

from cloche.guest.tables import TableError

FRAME = pd.DataFrame({"code": ["01", "NA"], "amount": [1.234, 2.0]})
RECORDS = FRAME.to_dict("records")
SHAPES = {
    **{orient: FRAME.to_json(orient=orient) for orient in ("records", "split", "columns")},
    "lines": FRAME.to_json(orient="records", lines=True),
    "lists": json.dumps(FRAME.to_dict("list")),
    "rows": json.dumps([list(FRAME), *FRAME.values.tolist()]),
    "wrapped": json.dumps({"ok": True, "result": {"items": RECORDS}}),
    "commented": "// export\n" + json.dumps(RECORDS)[:-1] + ",]",
    "utf-16": json.dumps(RECORDS).encode("utf-16"),
    "bom": json.dumps(RECORDS).encode("utf-8-sig"),
}


@pytest.mark.parametrize("name", ["t.json", "t.txt"])
@pytest.mark.parametrize("shape", SHAPES)
def test_each_shape_gives_the_same_table(read, shape, name):
    frame, _ = read(SHAPES[shape], name)
    assert list(frame) == ["code", "amount"]
    assert (frame.code[0], frame.amount.tolist()) == ("01", [1.234, 2])


def test_nested_records_are_flattened_and_long_ids_survive_a_gap(read):
    records = [{"id": 9007199254740993, "user": {"name": "Al"}, "tags": ["a"]}, {"user": {"name": "Bo"}, "tags": []}]
    frame, _ = read(json.dumps(records), "t.json")
    assert frame.fillna("").to_dict("list") == {
        "id": ["9007199254740993", ""],
        "tags": [["a"], []],
        "user.name": ["Al", "Bo"],
    }


def test_records_keyed_by_name_keep_their_keys(read):
    frame, _ = read('{"al": {"age": 3}, "bo": {"age": 4}}', "t.json")
    assert frame.to_dict("list") == {"key": ["al", "bo"], "age": [3, 4]}


def test_records_are_preferred_to_a_longer_list_of_coordinates(read):
    frame, _ = read('{"arcs": [[[0, 1]], [[2, 3]], [[4, 5]]], "places": [{"id": 1}, {"id": 2}]}', "t.json")
    assert frame.to_dict("list") == {"id": [1, 2]}


def test_other_lists_are_named(read):
    text = json.dumps({"orders": RECORDS, "users": [{"n": 1}]})
    assert "DOUBT: read the records under 'orders', not 'users'" in read(text, "t.json")[1]
    assert read(text, "t.json", sheet="users")[0].n.tolist() == [1]


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (json.dumps(RECORDS)[:-9], "truncated"),
        ('{"a": 1}\n{"a": oops}\n{"a": 3}\n', "line 2"),
        ("[]", "empty"),
        ("[" * 5000 + "]" * 5000, "nested too deeply"),
    ],
    ids=range(4),
)
def test_broken_json_says_how(read, text, said):
    with pytest.raises(TableError, match=said):
        read(text, "t.json")


def test_split_frame_keeps_an_index_that_is_more_than_a_count(read):
    frame, _ = read(FRAME.set_axis(["north", "south"]).to_json(orient="split"), "t.json")
    assert frame.drop(columns="code").to_dict("list") == {"index": ["north", "south"], "amount": [1.234, 2]}
