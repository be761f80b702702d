import pytest

from cloche.core.errors import InvalidInput
from cloche.core.sizes import GIB
from cloche.runtimes.description import read_description, read_requirements


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_requirements_are_read_as_people_save_them(tmp_path, encoding):
    (tmp_path / "more.txt").write_text("b[extra]>=2 ; python_version > '3'\nwheels/c-1-py3-none-any.whl")
    text = "# ours\r\na==1 \\\r\n  --hash=sha256:00  # pinned\r\n\r\n-r more.txt\r\n"
    (tmp_path / "r.txt").write_bytes(text.encode(encoding))
    assert [" ".join(line.split()) for line in read_requirements(tmp_path / "r.txt")] == [
        "a==1 --hash=sha256:00",
        "b[extra]>=2 ; python_version > '3'",
        (tmp_path / "wheels/c-1-py3-none-any.whl").as_uri(),
    ]


@pytest.mark.parametrize(
    "line",
    [
        "-e .",
        ".",
        "./pkg",
        "pkg.tar.gz",
        "a @ file:///src",
        "git+ssh://host/a",
        "a @ git+ssh://host/a.whl",
        "--no-binary :all:",
    ],
)
def test_whatever_could_run_a_build_script_is_refused(tmp_path, line):
    (tmp_path / "r.txt").write_text(line)
    with pytest.raises(InvalidInput, match="wheels alone"):
        read_requirements(tmp_path / "r.txt")


def test_files_that_include_each_other_are_refused(tmp_path):
    (tmp_path / "r.txt").write_text("-r r.txt")
    with pytest.raises(InvalidInput, match="include each other"):
        read_requirements(tmp_path / "r.txt")


def test_description_gives_limits(tmp_path):
    (tmp_path / "d.toml").write_text('memory_limit = "8g"\ncpus = 4')
    assert read_description(tmp_path / "d.toml").limits() == {"memory_bytes": 8 * GIB, "cpus": 4}


@pytest.mark.parametrize(
    ("text", "said"),
    [("pakages = []", "pakages"), ('python = "3.9"', "3.11"), ('preload = ["a; b"]', "preload"), ("cpus = ", "d.toml")],
)
def test_bad_description_names_the_key(tmp_path, text, said):
    (tmp_path / "d.toml").write_text(text)
    with pytest.raises(InvalidInput, match=said):
        read_description(tmp_path / "d.toml")
