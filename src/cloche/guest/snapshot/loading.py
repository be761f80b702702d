"""Brings the variables of a snapshot back into a namespace."""

import pickle
from collections.abc import Callable
from typing import Any


def load(
    namespace: dict[str, Any], parts: list[bytearray], skip: set[str], loading: Callable[[str], None]
) -> dict[str, str]:
    try:
        variables, lost = pickle.loads(parts[0])
    except Exception as error:
        raise ValueError("the snapshot is corrupt") from error
    namespace.update(pickle.loads(variables))
    return dict(lost)
