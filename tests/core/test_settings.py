import pytest
from hypothesis import given
from hypothesis import strategies as st

from cloche.core.errors import InvalidInput
from cloche.core.policy import GuardLevel
from cloche.core.settings import Manner, load_settings
from cloche.core.sizes import GIB, MIB, format_size, parse_size


def load(tmp_path, toml="", **variables):
    (tmp_path / "cloche.toml").write_text(toml)
    environ = {f"CLOCHE_{name.upper()}": value for name, value in variables.items()}
    return load_settings(environ=environ, home=tmp_path)


def test_variables_win_over_the_file_which_wins_over_defaults(tmp_path):
    settings = load(tmp_path, 'memory_limit = "1g"\ndisk_limit = "1g"', disk_limit="64m")
    assert (settings.memory_limit, settings.disk_limit, settings.timeout_s) == (GIB, 64 * MIB, 220)


def test_a_tenants_policy_starts_from_the_general_one(tmp_path):
    settings = load(tmp_path, '[tenants.acme]\nmax_rounds = 3\n[models.small]\nmanner = "fences"', guard="strict")
    assert (settings.policy_of("acme").max_rounds, settings.policy_of("acme").guard) == (3, GuardLevel.STRICT)
    assert settings.policy_of("other").max_rounds == 12
    assert settings.models["small"].manner is Manner.FENCES


def test_the_working_directory_is_never_read(tmp_path, monkeypatch):
    (tmp_path / "cloche.toml").write_text("cpus = 9")
    monkeypatch.chdir(tmp_path)
    assert load_settings(environ={}, home=tmp_path / "home").cpus == 2


@pytest.mark.parametrize(
    ("toml", "variables", "said"),
    [
        ("", {"isolation": "none"}, "CLOCHE_ISOLATION is 'none': choose one of jail, gvisor, microvm"),
        ("", {"memory_limit": "lots"}, "such as 512m"),
        ("", {"timeout_s": "nan"}, "above zero"),
        ("", {"max_rounds": "0"}, "above zero"),
        ("", {"max_rounds": "2.5"}, "whole number"),
        ("memory_limt = 1", {}, "Did you mean memory_limit"),
        ("models = 3", {}, "one table for each name"),
        ("cpus = ", {}, "not valid TOML"),
    ],
)
def test_bad_value_is_named_with_the_way_out(tmp_path, toml, variables, said):
    with pytest.raises(InvalidInput, match=said):
        load(tmp_path, toml, **variables)


@given(st.integers(0, 2**45))
def test_a_formatted_size_reads_back_within_its_rounding(count):
    assert parse_size(format_size(count).removesuffix(" bytes")) == pytest.approx(count, rel=0.05)
