"""A program that follows a release's docs keeps working, or CHANGELOG.md gives its upgrade step."""

import re

import pytest

import cloche
from tests.release import codes, surface


def test_nothing_public_was_removed_or_changed_unnoticed():
    broken = surface.broken(surface.LISTING.read_text().splitlines(), surface.surface())
    assert broken == [], "undo the change, or give its upgrade step: see Public names in CONTRIBUTING.md"


@pytest.mark.parametrize(
    ("upload", "compatible"),
    [
        (lambda self, source, name=None, replace=True, *, mode=None: None, True),
        (lambda self, source, name=None, *, mode: None, False),
        (lambda self, path, name=None: None, False),
        (lambda self, source, *, name=None: None, False),
        (lambda self, source, name="upload": None, False),
        (lambda self, source: None, False),
        (None, False),
    ],
)
def test_listing_tells_an_addition_from_a_change(monkeypatch, upload, compatible):
    promised = list(surface.python())
    if upload:
        upload.__annotations__ = cloche.Container.upload.__annotations__
    monkeypatch.setattr(cloche.Container, "upload", upload)
    assert (surface.broken(promised, surface.python()) == []) is compatible


def test_every_code_and_metric_is_in_the_manual():
    manual = "".join(path.read_text() for path in (surface.LISTING.parents[2] / "docs").glob("*.md"))
    metrics = {re.search(r"cloche_\w+", line)[0] for line in surface.metrics()}
    names = codes.notice_codes() | codes.error_codes() | metrics
    assert {name for name in names if not re.search(f"`{name}[`{{]", manual)} == set()
