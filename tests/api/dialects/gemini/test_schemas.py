from hypothesis import given, settings
from hypothesis import strategies as st

from cloche.api.dialects.gemini.schemas import json_schema

KEYS = st.sampled_from(["type", "enum", "items", "properties", "any_of", "defs", "ref", "nullable", "min_items", "_"])
LEAVES = st.sampled_from([None, True, 1, "", "-", "²", "12", "INTEGER"])
VALUES = st.recursive(LEAVES, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner), max_leaves=8)


def test_keywords_are_translated_and_the_callers_names_are_kept():
    size = {"type": "INTEGER", "enum": ["1", "2"], "nullable": True}
    row = {"type": "OBJECT", "properties": {"min_items": size}, "property_ordering": ["min_items"]}
    assert json_schema({"type": "ARRAY", "min_items": "1", "items": {"ref": "#/defs/row"}, "defs": {"row": row}}) == {
        "type": "array",
        "minItems": 1,
        "items": {"$ref": "#/$defs/row"},
        "$defs": {
            "row": {
                "type": "object",
                "properties": {"min_items": {"anyOf": [{"type": "integer", "enum": [1, 2]}, {"type": "null"}]}},
            }
        },
    }


def test_a_root_that_may_be_null_keeps_its_definitions():
    converted = json_schema({"ref": "#/defs/row", "nullable": True, "defs": {"row": {"type": "STRING"}}})
    assert converted == {"anyOf": [{"$ref": "#/$defs/row"}, {"type": "null"}], "$defs": {"row": {"type": "string"}}}


@settings(max_examples=50)
@given(st.dictionaries(KEYS, VALUES))
def test_any_json_converts_and_converting_again_changes_nothing(schema):
    converted = json_schema(schema)
    assert json_schema(converted) == converted
