from dataclasses import replace

import pytest

from tests.containers.node import Node


@pytest.fixture
def start(settings, tier):
    """Starts nodes on one home. Unless a test asks, no snapshot is taken in the background."""
    nodes = []

    def start_one(*, headroom=None, **changes):
        nodes.append(Node(replace(settings, **{"snapshot_delay_s": 3600} | changes), tier, headroom))
        return nodes[-1]

    yield start_one
    for node in nodes:
        node.crash()


@pytest.fixture
def node(start):
    return start()


@pytest.fixture
def box(node):
    return node.box()
