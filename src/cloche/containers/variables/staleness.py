"""Which variables executions may have changed, judged from the words in their code. It errs toward naming too many.

Code reaches a value through a name. Two names can share a value only if a cell once spoke of both, or a chain of
cells did. So a cell may have changed whatever is linked in that way to a name that it mentions, and nothing else.
Modules can keep a value too, and pass it to each other, so together they are one more link in such a chain.
The code is never parsed: it is hostile, and this runs on the host.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence

from cloche.core.executions import Context
from cloche.store.records.executions import Trace

_ANYTHING = "*"
_MODULES = "<modules>"
_HOOKS = "<hooks>"
_MAX_WORDS = 4000
_MAX_CODE_CHARS = 200_000
_WORD = re.compile(r"(?<!\w)[^\W\d]\w*\.?")
# Ways to reach a variable without naming it: reflection, magics, star imports and IPython's history of results.
_REFLECTIVE = re.compile(
    r"\b(?:globals|locals|vars|exec|eval|get_ipython|__main__|__globals__|f_globals|get_objects|get_referrers|Out|_oh)\b"
    r"|(?<![\w.])(?:_\d+|_{2,3})(?!\w)|(?<![\w.'\"])_(?![\w,'\"]| ?=[^=]| in\b)"
    r"|^[ \t]{0,80}%%?(?:run|reset|xdel|store|load|pylab|macro|rerun)|import ?\*",
    re.MULTILINE,
)
_IMPORT = re.compile(r"(?:^|[;:])[ \t]{0,80}(?:from[ \t]+(\w+)|import[ \t]+([\w., \t]+))", re.MULTILINE)
# The name at the root of `name.attribute = value` or `name.table[key] = value`, or the first argument of setattr.
_ASSIGNED_INTO = re.compile(r"(?<![\w.])(\w+)\.[\w.]{1,80}(?:\[.{0,80}?\])? ?=(?!=)|setattr\( ?(\w+)")
# Nearly every cell uses these, and they keep nothing that they are given, unless code assigns into them.
_KEEP_NOTHING = re.compile(
    "collections|csv|dataclasses|datetime|decimal|functools|glob|io|itertools|json|math|np|numpy|os|pandas|pathlib|pd|"
    "pl|polars|pyarrow|random|re|scipy|sklearn|statistics|statsmodels|time|typing|warnings|"
    "matplotlib|mpl|plt|pyplot|seaborn|sns"
)
# These set up code that runs, or a buffer that fills, in later cells that do not mention it.
_HOOK_WORDS = {"sys=", "builtins=", "logging", "signal", "weakref", "create_task", "ensure_future", "call_later"}
_IMMUTABLE = {"int", "float", "complex", "bool", "str", "bytes", "NoneType", "range", "int64", "float64"}
# pyplot's current figure is state that a module shares with variables.
_DRAWING_MODULES = {"plt", "pyplot", "sns", "seaborn", "matplotlib", "mpl"}
_DRAWINGS = {"Figure", "Axes", "Axes3D", "PolarAxes", "FacetGrid"}


def words_of(code: str, context: Context | None = None) -> tuple[str, ...]:
    """Identifiers, those in strings too. One that is followed by a dot keeps it, and `name=` is assigned into."""
    if len(code) > _MAX_CODE_CHARS or (context and context.name):  # there, variables are not called as in the code
        return (_ANYTHING,)
    code = unicodedata.normalize("NFKC", code)  # as Python does with identifiers
    words = set(_WORD.findall(code))
    words.update(f"{root or target}=" for root, target in _ASSIGNED_INTO.findall(code))
    imported = (each for source, modules in _IMPORT.findall(code) for each in (source or modules).split(","))
    if any(not _KEEP_NOTHING.fullmatch(re.split(r"[.\s]", each.strip())[0]) for each in imported):
        words.add(_MODULES)
    return (_ANYTHING,) if len(words) > _MAX_WORDS or _REFLECTIVE.search(code) else tuple(words)


def joined(first: Iterable[str], second: Iterable[str]) -> tuple[str, ...]:
    words = {*first, *second}
    return (_ANYTHING,) if len(words) > _MAX_WORDS else tuple(sorted(words))


def possibly_changed(
    types: Mapping[str, str], earlier: Sequence[Trace], later: Sequence[Trace], inherited: Collection[str] = ()
) -> set[str]:
    """Of the variables in a snapshot (name to type), those that the `later` executions may have changed."""
    modules = {name for name, kind in types.items() if kind == "module"}
    mutable = {name for name, kind in types.items() if kind not in _IMMUTABLE} - modules
    said = {word for trace in (*earlier, *later) for word in trace.words}
    keeping = {name for name in modules if f"{name}=" in said or not _KEEP_NOTHING.fullmatch(name)} - _DRAWING_MODULES

    def names_in(words: Iterable[str]) -> set[str]:
        names = _names(words)
        return names | {link for link, signs in ((_MODULES, keeping), (_HOOKS, _HOOK_WORDS)) if names & signs}

    mentioned = names_in(word for trace in later for word in trace.words)
    cells = [names_in((*trace.words, *trace.made)) for trace in earlier] + [names_in((*inherited, "global"))]
    starts = mentioned & {*mutable, _MODULES}
    if any(_HOOKS in cell for cell in cells):
        starts.add(_HOOKS)
    if mentioned & _DRAWING_MODULES:
        starts |= _DRAWING_MODULES | {name for name, kind in types.items() if kind in _DRAWINGS}
    links = {*types, *inherited, *(name for trace in earlier for name in trace.made), _MODULES, _HOOKS} - modules
    if _ANYTHING in mentioned or (starts and any(_ANYTHING in cell for cell in cells)):
        return set(types)
    changed = set(starts)
    for cell in _reached(starts, cells, links | _DRAWING_MODULES):
        # A function from such a cell can give a name another value.
        changed |= cell - modules if "global" in cell else cell & mutable
    bare = {word for trace in later for word in trace.words}
    return (changed - modules | bare) & types.keys()


def _names(words: Iterable[str]) -> set[str]:
    return {word.removesuffix(".") for word in words}


def _reached(starts: set[str], cells: list[set[str]], links: set[str]) -> list[set[str]]:
    by_name = defaultdict(list)
    for number, cell in enumerate(cells):
        for name in cell & links:
            by_name[name].append(number)
    reached, pending = set(), list(starts)
    while pending:
        for number in by_name.pop(pending.pop(), ()):
            if number not in reached:
                reached.add(number)
                pending.extend(cells[number] & links)
    return [cells[number] for number in reached]
