"""Saves numpy arrays as the memory that they own or as views of the array that does, so that views stay views."""

import ctypes
import mmap
import os
import pickle
from collections.abc import Iterable
from typing import Any

from cloche.guest.snapshot import origins
from cloche.guest.snapshot.recipes import Buffer, Call, Recipe, Reducer, Unsavable, attributes_of, two_steps

_STRIDE_BYTES = 4 * 1024 * 1024  # of a large array, this much at a time is in memory twice while it loads
_MANY_TEXTS = 1000
_PICKLED_BY_NUMPY = ("numpy.ndarray", "numpy.ma.MaskedArray", "numpy.ma.core.MaskedArray")
_advise = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int)(("madvise", ctypes.CDLL(None)))

_in_frames: set[int] = set()
lenders: list[tuple[int, int, Any]] = []
"""While saving: where each array that is a variable, and can be written to, begins and ends."""


def _reduce_array(array: Any) -> Recipe | None:
    import numpy as np

    kind = type(array)
    pickler = next(each for each in kind.__mro__ if {"__reduce__", "__setstate__"} & vars(each).keys())
    if f"{pickler.__module__}.{pickler.__name__}" not in _PICKLED_BY_NUMPY:
        return None
    plain = np.ndarray.view(array, np.ndarray)
    form = (kind, plain.shape, plain.dtype, plain.strides)
    attributes = attributes_of(array)
    root, memory = _root(array)
    if root is not array and plain.size:
        offset = _address(plain) - _extent(root)[0]
        if attributes and "_mmap" in attributes:
            attributes = attributes | {"_mmap": None}
        return _with(attributes, make_view, root, offset, form, plain.flags.writeable)
    if isinstance(memory, mmap.mmap) and plain.size:
        return _reduce_mapped(array)
    if plain.dtype.hasobject:
        items: Any = np.ndarray.__reduce__(plain)[2]
        if plain.size > _MANY_TEXTS and set(map(type, items[-1])) <= {str, float, type(None)}:
            # A column of texts has no identities to keep. Apart, it is quicker, and stored once while unchanged.
            missing = [position for position, each in enumerate(items[-1]) if each is np.nan]
            items = Call(load_texts, Buffer(id(array), memoryview(pickle.dumps((items, missing), 5)), array))
        return two_steps(make_empty, (form,), fill_objects, (items, attributes, plain.flags.writeable))
    return _with(attributes, *_owned(array, plain, memory, form))


def _owned(array: Any, plain: Any, memory: Any, form: Recipe) -> Recipe:
    if type(memory) is bytearray and plain.size:
        start = ctypes.addressof(ctypes.c_char.from_buffer(memory))
        return make_over, memory, _address(plain) - start, form, plain.flags.writeable
    if type(memory).__name__ == "array" and type(memory).__module__ == "array" and plain.size:
        return make_over, memory, _address(plain) - memory.buffer_info()[0], form, plain.flags.writeable
    low, high = _extent(plain)
    content = memoryview((ctypes.c_char * (high - low)).from_address(low)).cast("B") if high > low else memoryview(b"")
    stored = Buffer(id(array), content, array)
    is_hidden = id(array) in _in_frames and plain.nbytes > _STRIDE_BYTES
    if high - low == plain.nbytes and low == _address(plain) and not is_hidden:
        return make_copy, stored if len(content) > 256 else bytes(content), form, plain.flags.writeable
    return make_over, stored, _address(plain) - low, form, plain.flags.writeable


def _with(attributes: dict[str, Any] | None, make: Any, *arguments: Any) -> Recipe:
    return two_steps(make, arguments, origins.update_attributes, attributes or None)


def _root(array: Any) -> tuple[Any, Any]:
    """The last array in the chain of bases that spans this one, and whatever ends the chain."""
    import numpy as np

    root = link = array
    low, high = _extent(array)
    while True:
        if isinstance(link, np.ndarray):
            start, end = _extent(link)
            if start <= low and high <= end and _is_dense(link):
                root = link
            below = np.ndarray.base.__get__(link)
        elif type(link) is memoryview:
            below = link.obj
        else:  # `as_strided` puts an object of its own between a view and its base
            below = link.base if type(link).__name__ == "DummyArray" else None
        if below is None:
            return root, link
        link = below


def _address(array: Any) -> int:
    import numpy as np

    return int(np.ndarray.ctypes.__get__(array).data)


def _extent(array: Any) -> tuple[int, int]:
    start = _address(array)
    if not array.size:
        return start, start
    reaches = [(length - 1) * stride for length, stride in zip(array.shape, array.strides, strict=True)]
    return start + sum(min(each, 0) for each in reaches), start + sum(max(each, 0) for each in reaches) + array.itemsize


def _is_dense(array: Any) -> bool:
    return bool(array.flags.forc or _in_memory_order(array).flags.c_contiguous)


def _in_memory_order(array: Any) -> Any:
    import numpy as np

    return np.ndarray.transpose(array, sorted(range(array.ndim), key=lambda axis: -array.strides[axis]))


def _new(form: Recipe, memory: Any = None, offset: int = 0) -> Any:
    import numpy as np

    kind, shape, dtype, strides = form
    return np.ndarray.__new__(kind, shape, dtype, memory, offset, strides)


def _flagged(array: Any, writeable: bool) -> Any:
    if array.flags.writeable != writeable:
        array.flags.writeable = writeable
    return array


def make_copy(content: bytes | bytearray, form: Recipe, writeable: bool) -> Any:
    array = _new(form if content else (*form[:3], None))
    if isinstance(content, bytes):
        ctypes.memmove(_address(array), content, len(content))
    else:
        _move(content, _address(array))
    return _flagged(array, writeable)


def _move(content: bytearray, target: int) -> None:
    """Gives each page back as soon as it is copied, or loading would need twice the memory."""
    source = ctypes.addressof(ctypes.c_char.from_buffer(content))
    for start in range(0, len(content), _STRIDE_BYTES):
        size = min(_STRIDE_BYTES, len(content) - start)
        ctypes.memmove(target + start, source + start, size)
        if size == _STRIDE_BYTES:
            skipped = -(source + start) % mmap.PAGESIZE
            _advise(source + start + skipped, (size - skipped) // mmap.PAGESIZE * mmap.PAGESIZE, mmap.MADV_DONTNEED)
    content.clear()


def note_block(values: Any) -> None:
    """Marks an array that only a frame holds. If large, it wakes as a view of the loaded bytes, which saves a copy.

    An array that a variable names is copied, because code may need it to own its memory, as `resize` does.
    """
    if origins.is_array(values):
        root = _root(values)[0]
        if not any(root is array for _, _, array in lenders):
            _in_frames.add(id(root))


def note_lenders(values: Iterable[Any]) -> None:
    writeable = (each for each in values if origins.is_array(each) and each.flags.writeable and each.flags.forc)
    lenders[:] = [(*_extent(array), array) for array in writeable]


def reduce_borrowed(address: int, size: int) -> Recipe | None:
    """For an Arrow buffer that lies inside one of the `lenders`, and so must go on showing writes to that array."""
    for low, high, array in lenders:
        if size and low <= address and address + size <= high:
            return borrow, (array, address - _address(array), size)
    return None


def borrow(array: Any, offset: int, size: int) -> Any:
    import pyarrow

    return pyarrow.foreign_buffer(_address(array) + offset, size, array)


def make_over(memory: Any, offset: int, form: Recipe, writeable: bool) -> Any:
    return _flagged(_new(form, memory, offset), writeable)


def make_view(root: Any, offset: int, form: Recipe, writeable: bool) -> Any:
    kind, shape, dtype, strides = form
    locked = writeable and not root.flags.writeable  # the view was made before its base was locked
    if locked:
        root.flags.writeable = True
    # Variable-width strings live in the memory of the dtype object, so the view needs the very same one.
    form = (kind, shape, root.dtype if dtype.kind == "T" else dtype, strides)
    view = _new(form, root if root.flags.forc else _in_memory_order(root), offset)
    if locked:
        root.flags.writeable = False
    return _flagged(view, writeable)


def make_empty(form: Recipe) -> Any:
    import numpy as np

    kind, shape, dtype, strides = form
    dense = 0 not in shape and min(strides, default=1) > 0
    dense = dense and sum((n - 1) * s for n, s in zip(shape, strides, strict=True)) < np.prod(shape) * dtype.itemsize
    return _new((kind, shape, dtype, strides if dense else None))


def load_texts(data: bytearray) -> Any:
    import numpy as np

    items, missing = pickle.loads(data)
    data.clear()
    for position in missing:
        items[-1][position] = np.nan
    return items


def fill_objects(array: Any, state: tuple[Any, dict[str, Any] | None, bool]) -> None:
    import numpy as np

    items, attributes, writeable = state
    filled: Any = np.empty(0)
    filled.__setstate__(items)  # not on the array itself: it reallocates, and views may exist by now
    np.copyto(np.ndarray.view(array, np.ndarray), filled)
    if attributes:
        origins.update_attributes(array, attributes)
    _flagged(array, writeable)


def _reduce_mapped(array: Any) -> Recipe:
    """The file is the content, so it is mapped again; never in mode `w+`, which would empty it."""
    path, mode = getattr(array, "filename", None), getattr(array, "mode", None)
    if path is None or mode == "c":
        raise Unsavable("it is mapped memory that no file holds")
    order = "C" if array.flags.c_contiguous else "F"
    arguments = {"dtype": array.dtype, "offset": array.offset, "shape": array.shape, "order": order}
    return map_again, (path, os.path.getsize(path), mode, arguments, array.flags.writeable)


def map_again(path: str, size: int, mode: str, arguments: dict[str, Any], writeable: bool) -> Any:
    import numpy as np

    if os.path.getsize(path) != size:
        raise Unsavable(f"it maps {path}, which has changed size")
    array = np.memmap(path, mode="r" if mode == "r" else "r+", **arguments)
    array.mode = mode
    return _flagged(array, writeable)


REDUCERS: dict[str, Reducer] = {"numpy.ndarray": _reduce_array}
