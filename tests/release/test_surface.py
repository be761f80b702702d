"""A program that was written against a release keeps working."""

import pytest

import cloche
from tests.release import surface


def test_nothing_public_was_removed_or_changed():
    assert surface.broken(surface.LISTING.read_text().splitlines(), surface.surface()) == []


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
