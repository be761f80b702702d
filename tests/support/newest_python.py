"""A pytest plugin that builds the standard runtime on the newest Python that cloche supports."""

from dataclasses import replace

from cloche.runtimes import standard

NEWEST = "3.14"


def pytest_configure():
    recipe = replace(standard.recipe(), python=NEWEST)
    standard.recipe = lambda: recipe
