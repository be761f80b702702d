"""Writes the variables of a namespace as the parts of a snapshot."""

import pickle
from collections.abc import Callable
from typing import Any

import cloudpickle

from cloche.guest.snapshot.names import user_names


def save(
    namespace: dict[str, Any], sink: Any, known: set[str], max_bytes: int, cancelled: Callable[[], bool]
) -> dict[str, Any] | None:
    kept, lost = {}, {}
    for name in user_names(namespace):
        if cancelled():
            return None
        try:
            cloudpickle.dumps(namespace[name])
            kept[name] = namespace[name]
        except Exception as error:  # noqa: BLE001
            lost[name] = str(error)
    sink.begin()
    sink.write(pickle.dumps((cloudpickle.dumps(kept), lost)))
    sink.end()
    return {"names": list(kept), "lost": lost}
