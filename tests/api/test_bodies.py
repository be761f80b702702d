import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloche.api.kit.bodies import MAX_DEPTH, MAX_VALUES, parse_json
from cloche.core.errors import InvalidInput, TooLarge

TRICKY = st.text(alphabet='[]{}",\\:aé\n')
VALUES = st.recursive(
    st.none() | st.integers(-9, 9) | TRICKY, lambda v: st.lists(v) | st.dictionaries(TRICKY, v), max_leaves=6
)


def depth(value):
    members = value.values() if isinstance(value, dict) else value
    return 1 + max(map(depth, members), default=0) if isinstance(value, dict | list) else 0


@given(VALUES, st.integers(MAX_DEPTH - 3, MAX_DEPTH + 1))
def test_depth_is_counted_exactly_whatever_the_strings_hold(value, wraps):
    for _ in range(wraps):
        value = [value]
    if depth(value) <= MAX_DEPTH:
        assert parse_json(json.dumps(value).encode()) == value
    else:
        with pytest.raises(InvalidInput, match="nested more than 64"):
            parse_json(json.dumps(value).encode())


@given(st.binary() | TRICKY.map(str.encode))
def test_any_bytes_parse_as_python_would_or_are_refused_clearly(text):
    try:
        value = parse_json(text)
    except InvalidInput:
        return
    assert value == json.loads(text)


@pytest.mark.parametrize("unit", [b"[],", b"0,", b'"",'])
def test_a_body_of_too_many_values_is_refused(unit):
    with pytest.raises(TooLarge, match="250,000"):
        parse_json(b"[" + unit * (MAX_VALUES + 1) + b"0]")


def test_code_full_of_commas_and_brackets_is_one_value():
    code = '[{",\\' * MAX_VALUES
    assert parse_json(json.dumps({"code": code}).encode()) == {"code": code}


@pytest.mark.parametrize("text", [b"NaN", b"1e999", b"9" * 5000, b'"\\udc00"', b'"\\ud800"', b'"\xed\xa0\x80"'])
def test_values_that_nothing_could_store_are_refused(text):
    with pytest.raises(InvalidInput, match="not valid JSON"):
        parse_json(text)
