"""Saves the objects of data libraries whose own pickling copies, deadlocks, guesses or forgets."""

import contextlib
import importlib.util
from typing import Any

from cloche.guest.snapshot import arrays, instances, leftovers
from cloche.guest.snapshot.recipes import Buffer, Recipe, Reducer, Unsavable, afterwards, left_out, two_steps

_INTERNAL = frozenset({"_attrs", "_flags", "_mgr", "_cache"})
_positions: dict[int, dict[int, int]] = {}  # filled only in the forked copy

# pandas: frames that share memory also share a `BlockValuesRefs`, which makes a write copy first. Arrays keep their
# sharing here, so those must too, or a write to one frame would show in the other.


def _reduce_pandas_object(value: Any) -> Recipe:
    """Its own way drops attributes that the user set, as in `df.name = "sales"`."""
    recipe: Any = object.__reduce_ex__(value, 5)
    make, arguments, state, *_ = recipe
    internal = value._internal_names_set | _INTERNAL
    return make, arguments, {name: each for name, each in vars(value).items() if name not in internal} | state


def _reduce_references(references: Any) -> Recipe:
    return type(references), ()


def _reduce_block(block: Any) -> Recipe:
    arrays.note_block(block.values)
    return make_block, (type(block), block.values, block.mgr_locs.indexer, block.ndim, block.refs)


def make_block(kind: Any, values: Any, placement: Any, ndim: int, references: Any) -> Any:
    from pandas._libs.internals import BlockPlacement

    return kind(values, placement=BlockPlacement(placement), ndim=ndim, refs=references)


def _reduce_series_manager(manager: Any) -> Recipe:
    return type(manager), (manager.blocks[0], manager.axes[0])


def _reduce_index(index: Any) -> Recipe:
    """Its own way copies the data. A range keeps its references, and the array that they are about, in its cache."""
    cache = vars(index).get("_cache", {})
    kept = {name: cache[name] for name in ("_references", "_data") if name in cache and "_references" in cache}
    return two_steps(object.__new__, (type(index),), fill_index, vars(index) | {"_cache": kept})


def fill_index(index: Any, attributes: dict[str, Any]) -> None:
    vars(index).update(attributes)
    references = attributes.get("_references", attributes["_cache"].get("_references"))
    if references is not None:
        references.add_index_reference(index)


def _reduce_arrow_backed(array: Any) -> Recipe:
    """Its own way joins the chunks, which is a copy of the whole column."""
    attributes = vars(array) | ({"_cache": {}} if "_cache" in vars(array) else {})
    return instances.reduce_as(type(array), attributes)


def _reduce_arrow_buffer(buffer: Any) -> Recipe | None:
    """Slices of a column each name its whole buffer, which is stored once."""
    import pyarrow

    if borrowed := arrays.reduce_borrowed(buffer.address, buffer.size):
        return borrowed
    if buffer.size <= 256:
        return None
    return pyarrow.py_buffer, (Buffer((buffer.address, buffer.size), memoryview(buffer).cast("B"), buffer),)


# polars serialises on its thread pool, which a forked process does not have. Handing columns to Arrow needs no thread.


def _reduce_polars_series(series: Any) -> Recipe | None:
    import polars

    leftovers.keep_users_attributes(series)
    if series.dtype == polars.Object:
        return make_polars_series, (series.name, series.to_list(), series.dtype)
    if importlib.util.find_spec("pyarrow") is None:
        return None
    import pyarrow

    order = "descending" if series.flags["SORTED_DESC"] else "ascending" if series.flags["SORTED_ASC"] else None
    categories = getattr(series.dtype, "categories", None) if isinstance(series.dtype, polars.Categorical) else None
    coded = None if categories is None or categories.is_global() else list(categories)
    try:
        return make_polars_series, (series.name, pyarrow.chunked_array(series), series.dtype, order, coded)
    except pyarrow.ArrowException:  # a type that Arrow lacks, such as Int128
        return None


def make_polars_series(name: str, values: Any, dtype: Any, order: str | None = None, coded: Any = None) -> Any:
    import polars

    if isinstance(values, list):
        return polars.Series(name, values, dtype=dtype)
    _holding_codes = polars.Series(coded, dtype=dtype) if coded else None  # a text gets its code when first met
    series: Any = polars.from_arrow(values, rechunk=False)
    series = (series if series.dtype == dtype else series.cast(dtype)).alias(name)
    return series.set_sorted(descending=order == "descending") if order else series


def _reduce_polars_frame(frame: Any) -> Recipe | None:
    import polars

    leftovers.keep_users_attributes(frame)
    return (make_polars_frame, (frame.get_columns(),)) if type(frame) is polars.DataFrame and frame.width else None


def make_polars_frame(columns: list[Any]) -> Any:
    import polars

    return polars.DataFrame({column.name: column for column in columns})


def _reduce_expression(expression: Any) -> Recipe | None:
    """sympy's own way evaluates again, which turns `x + x` that was held unevaluated into `2*x`."""
    import sympy

    kind = type(expression)
    own = any(getattr(kind, hook) is not getattr(sympy.Basic, hook) for hook in ("__getnewargs__", "__getstate__"))
    return None if own or hasattr(kind, "__getnewargs_ex__") else (make_expression, (kind, expression.args))


def make_expression(kind: Any, arguments: tuple[Any, ...]) -> Any:
    for options in ({"evaluate": False}, {}):
        with contextlib.suppress(TypeError):
            if type(expression := kind(*arguments, **options)) is kind and expression.args == arguments:
                return expression
    raise Unsavable(f"sympy does not build the same {kind.__name__} again")


def _reduce_patsy(value: Any) -> Recipe | None:
    """patsy refuses to be pickled only because it promises nothing across versions."""
    refuses = any("__getstate__" in vars(each) for each in type(value).__mro__[:-1])
    return instances.reduce_plain(value) if refuses else None


def _reduce_element(element: Any) -> Recipe | None:
    """A soup is pickled as its markup, so an element of it would wake as a copy that changes the soup no more."""
    parent = root = element.parent
    while root is not None and root.parent is not None:
        root = root.parent
    if type(root).__name__ != "BeautifulSoup":
        return None
    if id(parent) not in _positions:
        _positions[id(parent)] = {id(each): position for position, each in enumerate(parent.contents)}
    return find_element, (parent, _positions[id(parent)][id(element)], len(parent.contents), type(element))


def find_element(parent: Any, position: int, siblings: int, kind: type) -> Any:
    if len(parent.contents) != siblings or type(parent.contents[position]) is not kind:
        raise Unsavable("its soup does not give the same tree when it is parsed again")
    return parent.contents[position]


def _has_more_frames(picture: Any) -> bool:
    with contextlib.suppress(ValueError, OSError):  # its file was closed, so the frames are gone anyway
        return bool(getattr(picture, "is_animated", False))
    return False


def _reduce_bar(bar: Any) -> Recipe:
    afterwards(type(bar).get_lock)  # its `__new__` would make the lock that all bars share
    return instances.reduce_plain(bar)


def _reduce_picture(picture: Any) -> Any:
    if (vars(picture).get("fp") or vars(picture).get("_fp")) and _has_more_frames(picture):
        afterwards(left_out, "of a picture with several frames, only the current one is saved")
    return leftovers.reduce_by_library(picture)


REDUCERS: dict[str, Reducer] = {
    "pandas.BlockValuesRefs": _reduce_references,
    "pandas.NDFrame": _reduce_pandas_object,
    "pandas.ExcelWriter": instances.reduce_plain,
    "pandas.Block": _reduce_block,
    "pandas.SingleBlockManager": _reduce_series_manager,
    "pandas.Index": _reduce_index,
    "pandas.ArrowExtensionArray": _reduce_arrow_backed,
    "pyarrow.Buffer": _reduce_arrow_buffer,
    "polars.Series": _reduce_polars_series,
    "polars.DataFrame": _reduce_polars_frame,
    **{f"sympy.{name}": _reduce_expression for name in ("AssocOp", "Pow", "Application", "Relational")},
    "bs4.PageElement": _reduce_element,
    "PIL.ImageFile": _reduce_picture,
    "tqdm.tqdm": _reduce_bar,
    "tqdm.ObjectWrapper": instances.reduce_plain,
    "patsy.*": _reduce_patsy,
    # Its own way evaluates the formula again while loading, in whichever frame it guesses to be the caller's.
    "statsmodels.ModelData": instances.reduce_plain,
}
