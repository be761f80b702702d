"""Building from a lock is all or nothing, and runs nothing of a package on the host."""

import hashlib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest

from cloche.core.errors import Unavailable
from cloche.runtimes import environment, standard
from cloche.runtimes.recipe import Recipe
from cloche.runtimes.runtime import Package


@pytest.fixture
def recipe(tmp_path, wheel, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    path = wheel(**{"trap.pth": f"import os; os.mkdir({str(tmp_path / 'ran')!r})"})
    lock = f"pebble @ {path.as_uri()} --hash=sha256:{hashlib.sha256(path.read_bytes()).hexdigest()}\n"
    return Recipe(name="small", version=1, python=standard.PYTHON, lock=lock)


def test_concurrent_builds_make_one_whole_environment(tmp_path, recipe, capfd):
    with ThreadPoolExecutor(3) as pool:
        built = list(pool.map(lambda _: environment.realise(tmp_path / "cache", recipe), range(3)))
    assert [runtime.packages for runtime in built] == [(Package("pebble", "2.0"),)] * 3
    assert capfd.readouterr().err.count("Fetching the small runtime. ") == 1
    assert not (tmp_path / "ran").exists()


def test_wrong_hash_fails_the_build_and_leaves_nothing(tmp_path, recipe):
    with pytest.raises(Unavailable, match=r"(?i)hash"):
        environment.realise(tmp_path / "cache", replace(recipe, lock=recipe.lock[:-9] + "0" * 8))
    assert [path for path in (tmp_path / "cache/runtimes").iterdir() if path.is_dir()] == []


def test_what_an_interrupted_build_left_is_not_used(tmp_path, recipe):
    folder = environment.realise(tmp_path / "cache", recipe).mounts[-1].source
    (folder.rename(folder.with_name(f"{folder.name}.partial")) / "debris").touch()
    assert environment.realise(tmp_path / "cache", recipe).packages == (Package("pebble", "2.0"),)
    assert not (folder / "debris").exists()


def test_standard_runtime_has_the_promised_packages(runtime):
    promised = """numpy pandas scipy matplotlib seaborn plotly statsmodels scikit-learn sympy pyarrow duckdb polars
    pillow openpyxl xlsxwriter xlrd python-calamine python-docx python-pptx pypdf pdfplumber reportlab lxml
    beautifulsoup4 tabulate tqdm pip noto-cjk-sans-jp-regular"""
    assert set(promised.split()) <= {package.name for package in runtime.packages}
