"""What tests need of the machine, and a look at what is running on it."""

import os
from pathlib import Path

import pytest


def require(condition, reason):
    """Skip on a developer's machine; in CI, fail."""
    if not condition:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


def living_processes():
    """Each pid's parent."""
    parents = {}
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            state, parent = stat.read_text().rpartition(")")[2].split()[:2]
        except OSError:
            continue
        if state != "Z":
            parents[int(stat.parent.name)] = int(parent)
    return parents


def descendants(pid):
    parents, found = living_processes(), [pid]
    for ancestor in found:
        found += [child for child, parent in parents.items() if parent == ancestor]
    return set(found[1:])
