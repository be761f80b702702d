"""Where a container that no node has should wake. Pure rules over what the nodes last reported."""

import random
from collections.abc import Sequence

from cloche.store.processes.leases import Member, Report


def choose(own: Report, others: Sequence[Member]) -> Member | None:
    """None is this node, which spares a hop, unless another has over twice the room.

    Reports are a second or two old, so the choice among the roomy is random: the roomiest alone would get a stampede.
    """
    takers = [member for member in others if not member.report.draining]
    enough = max((_room(member.report) for member in takers), default=0) / 2
    if not takers or (not own.draining and _room(own) >= enough):
        return None
    return random.choice([member for member in takers if _room(member.report) >= enough])


def _room(report: Report) -> float:
    """Spare memory, discounted once there are more cells than CPUs."""
    return max(report.spare_bytes, 0) / max(report.busy, 1)
