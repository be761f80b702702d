"""Building from a lock is all or nothing. The packages come from a wheel made here."""

import hashlib
import zipfile
from concurrent.futures import ThreadPoolExecutor

import pytest

from cloche.core.errors import Unavailable
from cloche.runtimes import environment
from cloche.runtimes.runtime import Package


@pytest.fixture
def lock(tmp_path, monkeypatch):
    monkeypatch.setenv("UV_OFFLINE", "1")
    wheel = tmp_path / "pebble-2.0-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as members:
        members.writestr("pebble.py", "")
        members.writestr("pebble-2.0.dist-info/METADATA", "Metadata-Version: 2.1\nName: pebble\nVersion: 2.0\n")
        members.writestr("pebble-2.0.dist-info/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n")
        members.writestr("pebble-2.0.dist-info/RECORD", "")
    return f"pebble @ {wheel.as_uri()} --hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}\n"


def test_concurrent_builds_make_one_whole_environment(tmp_path, lock, capfd):
    with ThreadPoolExecutor(3) as pool:
        (folder,) = set(pool.map(lambda _: environment.ensure(tmp_path / "cache", "rt_a", lock, "small"), range(3)))
    assert environment.packages(folder) == (Package("pebble", "2.0"),)
    assert capfd.readouterr().err.count("Building") == 1


def test_wrong_hash_fails_the_build_and_leaves_nothing(tmp_path, lock):
    with pytest.raises(Unavailable, match=r"(?i)hash"):
        environment.ensure(tmp_path / "cache", "rt_a", lock[:-9] + "0" * 8, "small")
    assert [path for path in (tmp_path / "cache").iterdir() if path.is_dir()] == []


def test_what_an_interrupted_build_left_is_not_used(tmp_path, lock):
    folder = environment.ensure(tmp_path / "cache", "rt_a", lock, "small")
    (folder.rename(folder.with_suffix(".partial")) / "debris").touch()
    assert environment.ensure(tmp_path / "cache", "rt_a", lock, "small") == folder
    assert not (folder / "debris").exists()


def test_standard_runtime_has_the_promised_packages(runtime):
    promised = """numpy pandas scipy matplotlib seaborn plotly statsmodels scikit-learn sympy pyarrow duckdb polars
    pillow openpyxl xlsxwriter xlrd python-calamine python-docx python-pptx pypdf pdfplumber reportlab lxml
    beautifulsoup4 tabulate tqdm pip noto-cjk-sans-jp-regular"""
    assert set(promised.split()) <= {package.name for package in runtime.packages}
