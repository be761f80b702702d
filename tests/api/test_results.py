import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloche.api.kit.outputs import MAX_LITERAL_CHARS, value_of

TEXT = st.text("ab'\"\\\n\0é\u2028😀")
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(TEXT, inner),
    max_leaves=8,
)


@given(VALUES)
def test_json_value_comes_back_from_its_text(value):
    assert value_of(repr(value)) == value


@given(st.text("[](){}'\\,:.-+ 019ejbudN"))
def test_any_text_gives_something_that_json_can_hold(text):
    json.dumps(value_of(text), allow_nan=False, ensure_ascii=False).encode()


def test_numpy_scalars_are_numbers():
    assert [value_of(text) for text in ("np.float64(1.5)", "np.int64(-3)", "np.True_")] == [1.5, -3, True]


@pytest.mark.parametrize(
    "text",
    [
        "nan",
        "1e999",
        "{1, 2}",
        "[1, ...]",
        "b'a'",
        "'\\ud800'",
        "'\\q'",
        "-" * 50_000 + "1",
        "1+" * 40_000 + "1",
        "[" * 40_000,
        "9" * 5000,
        repr("a" * MAX_LITERAL_CHARS),
    ],
    ids=lambda text: text[:8],
)
def test_anything_else_stays_text(text):
    assert value_of(text) == text
