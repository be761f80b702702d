import pytest

from cloche.core.errors import InvalidInput
from cloche.guard.structured import fault_in


def test_fault_names_its_place():
    schema = {"properties": {"rows": {"items": {"$ref": "#/$defs/n"}}}, "$defs": {"n": {"type": "integer"}}}
    assert fault_in('{"rows": [1, 2]}', schema) is None
    assert "$.rows[1]" in fault_in('{"rows": [1, "2"]}', schema)


def test_backtracking_pattern_is_answered():
    schema = {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": "^(a+)+$"}
    assert "does not match" in fault_in(f'"{"a" * 200}b"', schema)


def test_references_that_multiply_are_refused():
    levels = {str(n): {"allOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    with pytest.raises(InvalidInput, match="cannot be followed"):
        fault_in("1", {"$ref": "#/$defs/0", "$defs": levels | {"40": {}}})


def test_reference_outside_the_schema_is_not_fetched(tmp_path):
    (tmp_path / "anything.json").write_text("{}")
    with pytest.raises(InvalidInput, match="cannot be followed"):
        fault_in("1", {"$ref": (tmp_path / "anything.json").as_uri()})


@pytest.mark.parametrize("word", ["NaN", "Infinity", "-Infinity"])
def test_numbers_that_json_lacks_are_not_json(word):
    assert fault_in(f'{{"mean": {word}}}', {"type": "object"}) == "it is not JSON"
