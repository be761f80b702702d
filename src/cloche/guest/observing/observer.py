"""Observes one cell at a time, and remembers between cells what each variable rests on."""

import ast
import contextlib
import importlib
import json
import os
import re
from collections.abc import Callable, Iterable, Iterator
from types import FunctionType, ModuleType
from typing import Any

from cloche.guest.observing import hooks
from cloche.guest.observing.hooks import Site
from cloche.guest.observing.lineage import calls, rules, statements, values
from cloche.guest.observing.lineage.scope import Scope
from cloche.guest.observing.lineage.values import Value

Report = dict[str, Any]

ENABLED = os.environ.get("OBSERVE_DATA") != "false"
MAX_VARIABLES = 500
MAX_FLAWS = 20
_FORMAT = 1
_WORD = re.compile(r"\w+")

_variables: dict[str, Value] = {}


def watch(library: ModuleType) -> None:
    """For pandas, polars and duckdb, as each is imported."""
    if ENABLED:
        with hooks.harmless():
            importlib.import_module(f"cloche.guest.observing.watchers.in_{library.__name__}").install(library)


@contextlib.contextmanager
def observed(
    filename: str, source: str, body: list[ast.stmt], namespace: dict[str, Any], tell: Callable[[Report], None]
) -> Iterator[None]:
    """Run the cell inside this. On leaving, `tell` hears what its outputs rest on, unless that is nothing."""
    if not ENABLED or hooks.log.filename:
        yield
        return
    hooks.log.begin(filename)
    failed_at = None
    try:
        yield
    except BaseException as error:
        failed_at = _line_of(error, filename)
        raise
    finally:
        sites = hooks.log.end()
        if _is_of_interest(source, sites, namespace):
            ran = [each for each in body if failed_at is None or (each.end_lineno or 0) < failed_at]
            followed = False
            with hooks.harmless():
                if report := _followed(Scope(_variables, namespace, filename), ran, sites):
                    tell(report)
                followed = True
            # What was known of a variable that such a cell names may no longer be true.
            _tidy(namespace, () if followed else _WORD.findall(source))


def _line_of(error: BaseException, filename: str) -> int:
    entry = error.__traceback__
    while entry and entry.tb_frame.f_code.co_filename != filename:
        entry = entry.tb_next
    return entry.tb_lineno if entry else 2**31  # it was the showing of the last value that failed


def _is_of_interest(source: str, sites: list[Site], namespace: dict[str, Any]) -> bool:
    """Most cells read no table and name no variable that came from one, and cost no more than this."""
    for site in sites:
        if any(each.source or each.findings or any(one.findings for one in each.measures) for each in site.events):
            return True
    if _variables:
        for word in _WORD.findall(source):
            if word in _variables or word in ("sql", "execute") or type(namespace.get(word)) is FunctionType:
                return True
    return calls.FILE_ENDING.search(source) is not None


def _followed(scope: Scope, body: list[ast.stmt], sites: list[Site]) -> Report:
    for event in (event for site in sites for event in site.events):
        if event.finish:
            with hooks.harmless():
                event.finish(event)
    for statement in body:
        lines = range(statement.lineno, (statement.end_lineno or 0) + 1)
        scope.expect(site for site in sites if site.cell_line in lines)
        statements.follow(scope, [statement])
    outputs = scope.outputs
    # A step that is a flaw whatever follows is told at once, though no output rests on it yet.
    early = {flaw for value in scope.fresh for flaw in rules.concluded(value, "count").flaws if _is_urgent(flaw)}
    held = {flaw for value in _variables.values() for flaw in rules.concluded(value, "count").flaws} if early else set()
    shown = {flaw for _, value in outputs for flaw in value.flaws}
    flaws = [*sorted(shown), *sorted(early & held - shown)][:MAX_FLAWS]
    if not flaws and not any(value.sources for _, value in outputs):
        return {}
    sources = list(dict.fromkeys(source for _, value in outputs for source in value.sources))[: values.MAX_SOURCES]
    return {
        "flaws": list(map(json.loads, flaws)),
        "sources": [source._asdict() for source in sources],
        "outputs": [
            {
                "label": label,
                "flaws": [at for at, flaw in enumerate(flaws) if flaw in value.flaws],
                "sources": [at for at, source in enumerate(sources) if source in value.sources],
                "steps": [step._asdict() for step in value.steps],
            }
            for label, value in outputs
        ],
    }


def _is_urgent(flaw: str) -> bool:
    return json.loads(flaw)["kind"] not in ("partial", "split_group", "sheets")


def _tidy(namespace: dict[str, Any], forgotten: Iterable[str]) -> None:
    """Keeps what is known of the variables that still exist, and counts the rows that a filter left in them."""
    for name in forgotten:
        _variables.pop(name, None)
    for name, value in list(_variables.items()):
        if not (value.is_data or value.narrowed) or not (name in namespace or name.startswith("<")):
            del _variables[name]
        elif value.steps and value.steps[-1].rows is None and _is_table(namespace.get(name)):
            _variables[name] = values.counted(value, len(namespace[name]))
    for name in list(_variables)[:-MAX_VARIABLES]:
        del _variables[name]


def _is_table(value: object) -> bool:
    kind = type(value)
    return kind.__name__ in ("DataFrame", "Series") and str(kind.__module__).startswith(("pandas", "polars"))


def remembered() -> dict[str, str]:
    """For a snapshot. It is text alone, so no pickle names anything of the observer's."""
    plain = {name: values.to_plain(value) for name, value in _variables.items()}
    return {"lineage": _dumps([_FORMAT, plain])} if plain else {}


def remember(saved: dict[str, str]) -> None:
    with hooks.harmless():
        version, plain = json.loads(saved["lineage"])
        if version == _FORMAT:
            _variables.update({name: values.from_plain(value) for name, value in plain.items()})


_dumps = json.JSONEncoder(separators=(",", ":")).encode  # bound now: the user may patch the module
