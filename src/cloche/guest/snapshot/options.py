"""The state that lives in the process and in libraries rather than in variables: how to read each group and set it."""

import _signal
import contextlib
import importlib
import os
import re
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass
from json import dumps, loads
from typing import Any

from cloche.guest.packages import on_demand
from cloche.guest.snapshot import mentions, names, origins, shell_state
from cloche.guest.snapshot.layout import Role
from cloche.guest.snapshot.recipes import Unsavable

Values = dict[str, Any]
_SEASONS = (1_704_067_200, 1_719_792_000)  # a January and a July
_ATTACHING_TO_LOGGERS = ("addHandler", "addFilter", "dictConfig", "fileConfig")


@dataclass(frozen=True)
class Group:
    """Counts only while `module` is imported. `write` gets the values that differ from a fresh interpreter's."""

    name: str
    module: str
    read: Callable[[Any], Values]
    write: Callable[[Any, Values], object]
    role: Role = Role.LATE
    always: bool = False
    """Saved whole, because a fresh sandbox differs from its template here."""


def apply(name: str, changes: Values) -> None:
    group = next(each for each in GROUPS if each.name == name)
    with contextlib.nullcontext() if group.module == "warnings" else warnings.catch_warnings(action="ignore"):
        group.write(importlib.import_module(group.module), changes)


def _write_environment(_: Any, changes: Values) -> None:
    for name, value in changes.items():
        if value is None:
            os.environ.pop(name, None)
        else:
            os.environ[name] = value
    time.tzset()


def _read_zone(_: Any) -> Values:
    """`TZ` counts only once `tzset` is called, so the zone in force need not be the one that it names."""
    return {"zone": [(time.localtime(moment).tm_zone, time.localtime(moment).tm_gmtoff) for moment in _SEASONS]}


def _write_zone(_: Any, changes: Values) -> None:
    if _read_zone(time) != changes:
        named = os.environ.get("TZ")
        _write_environment(os, {"TZ": "UTC"})
        del os.environ["TZ"]
        os.environ.update({} if named is None else {"TZ": named})
    if _read_zone(time) != changes:
        raise Unsavable("TZ no longer names it")


def _read_signals(_: Any) -> Values:
    """The interpreter takes SIGINT back before each cell."""
    numbers = _signal.valid_signals() - {_signal.SIGINT, _signal.SIGKILL, _signal.SIGSTOP}
    handlers = {str(number): _signal.getsignal(number) for number in numbers}
    handlers = {number: handler for number, handler in handlers.items() if handler is not None}
    return handlers | {"blocked": sorted(_signal.pthread_sigmask(_signal.SIG_BLOCK, ()))}


def _write_signals(_: Any, changes: Values) -> None:
    _signal.pthread_sigmask(_signal.SIG_BLOCK, changes.pop("blocked", ()))
    for number, handler in changes.items():
        if handler is not None:
            _signal.signal(int(number), handler)


def _write_collection(gc: Any, changes: Values) -> None:
    if not changes["on"]:
        gc.disable()


def _read_finders(_: Any) -> Values:
    def is_users(finder: Any) -> bool:
        return origins.is_users(finder) or origins.is_users(type(finder))

    lists = {name: list(enumerate(getattr(sys, name))) for name in ("meta_path", "path_hooks")}
    return {name: [pair for pair in pairs if is_users(pair[1])] for name, pairs in lists.items()}


def _write_finders(_: Any, changes: Values) -> None:
    for name, pairs in changes.items():
        for position, finder in pairs:
            getattr(sys, name).insert(position, finder)


def _read_about_cells(main: Any) -> Values:
    return {name: vars(main)[name] for name in (*names.ABOUT_CELLS, "_exit_code") if name in vars(main)}


def _write_lists(_: Any, changes: Values) -> None:
    for name, items in changes.items():
        getattr(sys, name)[:] = items


def _write_path(_: Any, changes: Values) -> None:
    others = on_demand.without_own(sys.path)
    sys.path[:] = [*changes["path"], *(entry for entry in sys.path if entry not in others)]


def _read_umask(_: Any) -> Values:
    """The umask can be read only by setting it."""
    mask = os.umask(0o022)
    os.umask(mask)
    return {"umask": mask}


def _read_limits(_: Any) -> Values:
    return {"setrecursionlimit": sys.getrecursionlimit(), "set_int_max_str_digits": sys.get_int_max_str_digits()}


def _call_each(module: Any, changes: Values) -> None:
    for setter, value in changes.items():
        getattr(module, setter)(value)


def _read_warnings(_: Any) -> Values:
    def plain(pattern: Any) -> Any:
        return pattern if pattern is None or isinstance(pattern, str) else (pattern.pattern, int(pattern.flags))

    rows = [(action, plain(text), kind, plain(module), line) for action, text, kind, module, line in warnings.filters]
    return {"filters": rows}


def _write_warnings(_: Any, changes: Values) -> None:
    warnings.resetwarnings()
    filters: Any = warnings.filters
    for row in changes["filters"]:
        filters.append(tuple(re.compile(*each) if isinstance(each, tuple) else each for each in row))


def _read_decimal(decimal: Any) -> Values:
    context = decimal.getcontext()
    values = {name: getattr(context, name) for name in ("prec", "rounding", "Emin", "Emax", "capitals", "clamp")}
    return values | {name: [each for each, on in getattr(context, name).items() if on] for name in ("traps", "flags")}


def _write_decimal(decimal: Any, changes: Values) -> None:
    decimal.setcontext(decimal.Context(**_read_decimal(decimal) | changes))


def _read_dialects(csv: Any) -> Values:
    fields = ("delimiter", "quotechar", "escapechar", "doublequote", "skipinitialspace", "lineterminator", "quoting")
    dialects = {name: csv.get_dialect(name) for name in csv.list_dialects()}
    return {name: [(field, getattr(each, field)) for field in (*fields, "strict")] for name, each in dialects.items()}


def _write_dialects(csv: Any, changes: Values) -> None:
    for name, fields in changes.items():
        if fields:
            csv.register_dialect(name, **dict(fields))


def _read_sqlite(sqlite3: Any) -> Values:
    """Without those that the module registers itself."""
    return {
        table: [
            pair for pair in getattr(sqlite3, table).items() if getattr(pair[1], "__module__", "") != "sqlite3.dbapi2"
        ]
        for table in ("adapters", "converters")
    }


def _write_sqlite(sqlite3: Any, changes: Values) -> None:
    for table, pairs in changes.items():
        getattr(sqlite3, table).update(pairs)


def _read_logging(logging: Any) -> Values:
    values: Values = {"": logging.root.manager.disable}
    for logger in (logging.root, *list(logging.root.manager.loggerDict.values())):
        if isinstance(logger, logging.Logger):
            # A library adds its own handlers again when it is imported.
            library = logger.name != "__main__" and logger.name.partition(".")[0] in sys.modules
            if library and not mentions.words.keys().isdisjoint(_ATTACHING_TO_LOGGERS):
                library = not logger.filters and all(type(each) is logging.NullHandler for each in logger.handlers)
            attached = None if library else [list(logger.handlers), list(logger.filters)]
            if logger.level or logger.disabled or not logger.propagate or any(attached or ()):
                values[logger.name] = [logger.level, logger.propagate, logger.disabled, attached]
    return values


def _write_logging(logging: Any, changes: Values) -> None:
    logging.disable(changes.pop("", logging.root.manager.disable))
    for name, state in changes.items():
        logger = logging.getLogger(name)
        level, logger.propagate, logger.disabled, attached = state or (logging.NOTSET, True, False, None)
        logger.setLevel(level)
        if attached is not None:
            logger.handlers, logger.filters = attached


def _read_numpy_generator(random: Any) -> Values:
    state = random.get_state(legacy=False)
    return {"state": dumps(state, default=lambda array: array.tolist())}


def _write_numpy_generator(random: Any, changes: Values) -> None:
    state = loads(changes["state"])
    if state["bit_generator"] != "MT19937":
        random.set_bit_generator(getattr(random, state["bit_generator"])())
    random.set_state(state)


def _read_pandas(pandas: Any) -> Values:
    def flatten(tree: Values, prefix: str) -> None:
        for key, value in tree.items():
            if prefix + key in config._registered_options:
                values[prefix + key] = value
            elif isinstance(value, dict):
                flatten(value, f"{prefix}{key}.")

    config = pandas._config.config
    values: Values = {}
    flatten(config._global_config, "")
    return values


def _write_pandas(pandas: Any, changes: Values) -> None:
    for name, value in changes.items():
        pandas.set_option(name, value)


def _read_rc(matplotlib: Any) -> Values:
    return {name: list(value) if type(value) is list else value for name, value in dict.items(matplotlib.rcParams)}


def _write_rc(matplotlib: Any, changes: Values) -> None:
    backend = changes.pop("backend", None)
    dict.update(matplotlib.rcParams, changes)
    if isinstance(backend, str):
        matplotlib.use(backend)


def _read_colours(colors: Any) -> Values:
    known = colors.get_named_colors_mapping()
    return dict(known) if "get_named_colors_mapping" in mentions.words else {code: known[code] for code in "bgrmyck"}


def _write_colours(colors: Any, changes: Values) -> None:
    for name, colour in changes.items():
        if colour is not None:
            colors.get_named_colors_mapping()[name] = colour


def _write_fonts(fonts: Any, changes: Values) -> None:
    for path in changes:
        fonts.fontManager.addfont(path)


def _read_polars(polars: Any) -> Values:
    """The rest of its configuration is in environment variables."""
    return {name: value for name, value in polars.Config.state(if_set=True).items() if name.startswith("set_")}


def _read_plotly(module: Any) -> Values:
    templates = module.templates
    folder = os.path.join(os.path.dirname(module.__file__), "..", "package_data", "templates")
    stock = {"none", *(name.removesuffix(".json") for name in os.listdir(folder))}
    own = {name: each for name, each in templates._templates.items() if name not in stock and "+" not in name}
    return {"own": own, "default": templates.default}


def _write_plotly(module: Any, changes: Values) -> None:
    module.templates.update(changes.get("own", {}))
    module.templates.default = changes.get("default", module.templates.default)


def _attribute(name: str, module: str, holder: str, attribute: str) -> Group:
    return Group(
        name,
        module,
        lambda found: {attribute: getattr(getattr(found, holder), attribute)},
        lambda found, changes: setattr(getattr(found, holder), attribute, changes[attribute]),
    )


GROUPS = (
    Group("working directory", "os", lambda _: {"chdir": os.getcwd()}, _call_each, Role.EARLY, always=True),
    Group("environment variables", "os", lambda _: dict(os.environ), _write_environment, Role.EARLY),
    Group("sys.path", "sys", lambda _: {"path": on_demand.without_own(sys.path)}, _write_path, Role.EARLY),
    Group("sys.argv", "sys", lambda _: {"argv": list(sys.argv)}, _write_lists),
    Group("time zone", "time", _read_zone, _write_zone, always=True),
    Group("signal handlers", "os", _read_signals, _write_signals),
    Group("import hooks", "sys", _read_finders, _write_finders),
    Group("attributes of __main__", "__main__", _read_about_cells, lambda main, new: vars(main).update(new)),
    Group("garbage collection", "gc", lambda gc: {"on": gc.isenabled()}, _write_collection, always=True),
    Group("IPython's settings", "IPython", shell_state.read, shell_state.write),
    Group("numpy error callback", "numpy", lambda np: {"seterrcall": np.geterrcall()}, _call_each),
    Group("numpy buffer size", "numpy", lambda np: {"setbufsize": np.getbufsize()}, _call_each),
    Group("umask", "os", _read_umask, _call_each),
    Group("interpreter limits", "sys", _read_limits, _call_each),
    Group(
        "locale",
        "locale",
        lambda locale: {"all": locale.setlocale(locale.LC_ALL)},
        lambda locale, changes: locale.setlocale(locale.LC_ALL, changes["all"]),
    ),
    Group("decimal context", "decimal", _read_decimal, _write_decimal),
    Group("csv options", "csv", lambda csv: {"field_size_limit": csv.field_size_limit()}, _call_each),
    Group("csv dialects", "csv", _read_dialects, _write_dialects),
    Group("sqlite3 adapters", "sqlite3", _read_sqlite, _write_sqlite),
    Group("first weekday", "calendar", lambda calendar: {"setfirstweekday": calendar.firstweekday()}, _call_each),
    Group("logging configuration", "logging", _read_logging, _write_logging),
    Group("numpy print options", "numpy", lambda np: np.get_printoptions(), lambda np, new: np.set_printoptions(**new)),
    Group("numpy error handling", "numpy", lambda np: np.geterr(), lambda np, new: np.seterr(**new)),
    Group("pandas options", "pandas", _read_pandas, _write_pandas),
    Group("matplotlib rcParams", "matplotlib", _read_rc, _write_rc),
    Group(
        "matplotlib colour codes",  # and names; seaborn's themes redefine some
        "matplotlib.colors",
        _read_colours,
        _write_colours,
    ),
    Group(
        "matplotlib colormaps",
        "matplotlib",
        lambda matplotlib: dict(matplotlib.colormaps._cmaps),
        lambda matplotlib, new: matplotlib.colormaps._cmaps.update({k: v for k, v in new.items() if v is not None}),
    ),
    Group(
        "matplotlib fonts",
        "matplotlib.font_manager",
        lambda fonts: {font.fname: True for font in fonts.fontManager.ttflist},
        _write_fonts,
    ),
    Group("scikit-learn options", "sklearn", lambda sk: sk.get_config(), lambda sk, new: sk.set_config(**new)),
    Group("polars options", "polars", _read_polars, lambda polars, new: _call_each(polars.Config, new)),
    Group("plotly templates", "plotly.io._templates", _read_plotly, _write_plotly),
    _attribute("plotly renderer", "plotly.io._renderers", "renderers", "default"),
    _attribute("mpmath precision", "mpmath", "mp", "prec"),
    _attribute("statsmodels formula engine", "statsmodels.formula", "options", "formula_engine"),
    Group(
        "lineage", "cloche.guest.observing.observer", lambda own: own.remembered(), lambda own, new: own.remember(new)
    ),
    Group("warnings filters", "warnings", _read_warnings, _write_warnings),
    Group("random state", "random", lambda random: {"setstate": random.getstate()}, _call_each, always=True),
    Group("numpy random state", "numpy.random", _read_numpy_generator, _write_numpy_generator, always=True),
)
