"""Brings a snapshot back into a fresh interpreter, one variable at a time."""

import gc
import io
import marshal
import pickle
import warnings
from collections.abc import Callable
from typing import Any

from cloche.guest.cells import history
from cloche.guest.libraries import import_hooks
from cloche.guest.snapshot import former_names, instances, names, places, polars_state, recipes, results
from cloche.guest.snapshot.faults import MachineFault, machines_part_in
from cloche.guest.snapshot.graph import NAN, fixtures
from cloche.guest.snapshot.layout import Reader, Role, Segment
from cloche.guest.snapshot.recipes import Unsavable, explain, part_of


def load(
    namespace: dict[str, Any], parts: list[bytearray], skip: set[str], loading: Callable[[str], None]
) -> dict[str, str]:
    """Returns every name that was lost, in saving or now, with the reason. `parts` is used up.

    `loading` hears each name before its value is touched, so that a caller can start again with it in `skip`.
    Raises `ValueError` when the snapshot is corrupt or has another format, and `MachineFault`.
    """
    import_hooks.forget_listings()  # what pip installed has only just been put back
    loader = _Loader(namespace, Reader(parts), loading)
    collecting = gc.isenabled()
    gc.disable()  # there is no garbage yet, and looking for it among millions of new objects is slow
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")
            for index, segment in enumerate(loader.reader.manifest.segments):
                if skip.isdisjoint(segment.names):
                    loader.attempt(segment, loader.load, index, segment)
                else:
                    loader.lost.update(dict.fromkeys(segment.names, "loading it crashed or hung the interpreter"))
    finally:
        if collecting:
            gc.enable()
    for segment, (apply, *arguments) in loader.late:
        loader.attempt(segment, apply, *arguments)
    for name in loader.reader.manifest.order:
        if name in loader.lost:
            namespace.pop(name, None)  # such as the shell's own `open`, which must not pass for the user's
        elif name in namespace:
            namespace[name] = namespace.pop(name)
    polars_state.let_go()
    history.missing.update({name: reason for name, reason in loader.lost.items() if results.is_result(name)})
    return {name: reason for name, reason in loader.lost.items() if not results.is_result(name)}


class _Loader:
    def __init__(self, namespace: dict[str, Any], reader: Reader, loading: Callable[[str], None]) -> None:
        self.namespace, self.reader, self.loading = namespace, reader, loading
        self.fixtures = fixtures(namespace)
        self.lost = dict(reader.manifest.lost)
        self.nans: dict[bytes, float] = {}
        self.atoms: dict[bytes, Any] = {}
        self.exports: dict[int, list[Any]] = {}
        self.late: list[tuple[Segment, Any]] = []

    def attempt(self, segment: Segment, action: Callable[..., None], *arguments: Any) -> None:
        self.loading(segment.names[0])
        recipes.omissions.clear()
        try:
            action(*arguments)
            if recipes.omissions:
                self.lost[part_of(segment.names[0])] = recipes.omissions[0]
        except BaseException as error:  # noqa: BLE001 - a `__setstate__` may even call `sys.exit`
            if fault := machines_part_in(error):
                raise MachineFault(explain(fault)) from None
            self.lost.update(dict.fromkeys(segment.names, explain(error)))

    def load(self, index: int, segment: Segment) -> None:
        unpickler = _Unpickler(self, segment)
        value = unpickler.load()
        exports, keyed = unpickler.load()
        instances.check_keys(keyed)
        self.exports[index] = exports
        if segment.role is Role.VARIABLE:
            self.namespace.update(dict.fromkeys(segment.names, value))
        elif segment.role is Role.EARLY:
            value[0](*value[1:])
        else:
            self.late.append((segment, value))


class _Stream(io.RawIOBase):
    """Reads a bytearray without the copy that `BytesIO` makes of it."""

    def __init__(self, data: bytearray) -> None:
        self._rest = memoryview(data)

    def readable(self) -> bool:
        return True

    def readinto(self, space: Any) -> int:
        count = min(len(space), len(self._rest))
        space[:count], self._rest = self._rest[:count], self._rest[count:]
        return count


class _Unpickler(pickle.Unpickler):
    def __init__(self, loader: _Loader, segment: Segment) -> None:
        super().__init__(io.BufferedReader(_Stream(loader.reader.take(segment.piece))))
        self._loader, self._segment = loader, segment

    def find_class(self, module: str, name: str, /) -> Any:
        find = super().find_class
        return former_names.find(module, name, find) if self._loader.reader.version == 1 else find(module, name)

    def persistent_load(self, reference: Any) -> Any:
        loader = self._loader
        if isinstance(reference, str):
            if f"@{reference}".startswith(names.IN_CONTEXT):
                return vars(names.context(reference))
            return places.follow_way(reference) if ":" in reference else loader.fixtures[reference]
        if isinstance(reference, set | frozenset):
            return reference
        if isinstance(reference, bytes):
            return loader.nans.setdefault(reference, NAN.unpack(reference)[0])
        if isinstance(reference, int):
            return loader.reader.buffer(self._segment.buffers[reference])
        if len(reference) == 1:
            if reference[0] not in loader.atoms:
                loader.atoms[reference[0]] = marshal.loads(reference[0])[1]
            return loader.atoms[reference[0]]
        owner, position = reference
        if owner not in loader.exports:
            raise Unsavable(f"it shares data with {loader.reader.manifest.segments[owner].names[0]}, which was lost")
        return loader.exports[owner][position]
