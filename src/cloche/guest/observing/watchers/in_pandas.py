"""The calls of pandas that are watched."""

from functools import partial
from typing import Any

from cloche.guest.observing.hooks import watch
from cloche.guest.observing.watchers import joins, missing, reading, spellings, statistics

# The modules that only pass a call on: `pipe`, `apply`, `np.mean`, `query`, and pandas' decorators.
_PASSING = frozenset(
    {"pandas.core.common", "pandas.core.generic", "pandas.core.frame", "pandas.core.apply", "pandas.util._decorators"}
    | {"cloche.guest.observing.hooks"}
)
_NUMPY = frozenset({"numpy._core.fromnumeric", "numpy.core.fromnumeric"})
_PIVOTS = frozenset({"pandas.core.reshape.pivot", "pandas.core.frame", "pandas.util._decorators"})
_COMPARING = frozenset(
    {"pandas.core.arraylike", "pandas.core.ops.common", "pandas.core.series", "pandas.core.frame"}
    | {"pandas.core.computation." + name for name in ("ops", "engines", "eval", "expr")}
    | {"pandas.util._decorators"}
)
_STATISTICS = ("sum", "mean", "median", "std", "var", "max", "idxmax", "describe", "agg", "aggregate")
_OF_GROUPS = (*_STATISTICS, "min", "size", "count", "nunique", "first", "last", "quantile", "apply", "value_counts")


def install(pandas: Any) -> None:
    from pandas.core.groupby import DataFrameGroupBy, SeriesGroupBy
    from pandas.core.reshape.merge import _MergeOperation
    from pandas.core.strings.accessor import StringMethods

    merging = _PASSING | {"pandas.core.reshape.merge"}
    watch(_MergeOperation, "_reindex_and_concat", before=joins.of_pandas, through=merging)

    watch(pandas, "read_csv", after=reading.of_csv)
    watch(pandas, "read_excel", after=reading.of_excel)
    for name in ("read_table", "read_json", "read_parquet", "read_feather", "read_fwf"):
        watch(pandas, name, after=reading.of_other)

    watch(pandas, "to_numeric", after=missing.of_number, through=_PASSING)
    watch(pandas, "to_datetime", after=missing.of_date, through=_PASSING)
    watch(pandas, "to_timedelta", after=missing.of_duration, through=_PASSING)
    watch(pandas.Series, "map", after=missing.of_mapping)
    watch(pandas.Series, "apply", after=missing.of_mapping)
    watch(StringMethods, "extract", after=missing.of_extract, through=_PASSING)
    watch(pandas.DataFrame, "dropna", before=missing.of_dropna)

    watch(pandas.Series, "_cmp_method", after=spellings.of_comparison, through=_COMPARING)
    watch(pandas.Series, "isin", after=spellings.of_isin, through=_COMPARING)
    watch(pandas.Series, "value_counts", after=spellings.of_counts)
    for name in ("contains", "startswith", "endswith", "match", "fullmatch"):
        watch(StringMethods, name, after=spellings.of_search, through=_COMPARING)

    for name in (*_STATISTICS, "corr", "cov", "skew"):
        watch(pandas.Series, name, before=partial(statistics.of_series, _plain(name)), through=_NUMPY)
        watch(pandas.DataFrame, name, before=partial(statistics.of_frame, _plain(name)), through=_NUMPY)
    for name in _OF_GROUPS:
        for kind in (SeriesGroupBy, DataFrameGroupBy):
            watch(kind, name, after=partial(statistics.of_groups, _plain(name)), through=_PIVOTS)
    watch(DataFrameGroupBy, "__iter__", after=statistics.of_each_group)


def _plain(name: str) -> str:
    return "agg" if name == "aggregate" else name
