"""Gathers the user's assignments into libraries and calls of them, with each name traced back to its import."""

import contextlib
import linecache
import re
from types import ModuleType
from typing import Any

from cloche.guest.snapshot import origins, statements
from cloche.guest.snapshot.statements import Chain

# State that is costly to look for, or could not be told from a library's own, is looked for once code has named it.
_WATCHED = re.compile(
    r"(?<![\w.])(id|hash)\(|(?:\b(?:map|apply|vectorize)\(|\bkey=)(id|hash)\b"
    r"|\b(addHandler|addFilter|finalize|mkstemp|os\.(?:open|pipe|dup)|set_random_seed|create_function|setseed|SETSEED"
    r"|set_authorizer|set_progress_handler|set_trace_callback|get_named_colors_mapping|dictConfig|fileConfig)\b"
)
_INSTALLED = re.compile(r"""\bsys\.modules\[['"]([\w.]+)['"]\] *=(?!=)""")

aliases: dict[str, Chain] = {}
"""What each imported name stands for. Here and in the next two, a chain starts with a top-level module."""
assigned: dict[Chain, None] = {}
called: dict[Chain, None] = {}
words: dict[str, None] = {}
_read: set[str] = set()


def catch_up(namespace: dict[str, Any]) -> None:
    """Reads the cells and the user's modules that are new. A statement counts whether or not it was reached."""
    for name in [name for name in list(linecache.cache) if name.startswith("<cell-") and name not in _read]:
        _read.add(name)
        _learn("".join(linecache.getlines(name)), aliases, namespace)
    for module in origins.user_modules().values():
        if (path := vars(module).get("__file__")) and path not in _read:
            _read.add(path)
            with contextlib.suppress(OSError, SyntaxError, UnicodeError):
                _learn("".join(linecache.getlines(path)), {}, vars(module))


def _learn(source: str, known: dict[str, Chain], namespace: dict[str, Any]) -> None:
    words.update((word, None) for found in _WATCHED.findall(source) for word in found if word)
    origins.installed_by_hand.update(_INSTALLED.findall(source))
    effects = statements.in_source(source)
    known |= effects.aliases
    for name, chain in effects.shortcuts.items():
        if traced := _traced(chain, known, namespace):
            known[name] = traced
    for kept, chains in ((assigned, effects.assigned), (called, effects.called)):
        for chain in chains:
            if (len(chain) > 1 or kept is called) and (traced := _traced(chain, known, namespace)):
                kept[traced] = None


def _traced(chain: Chain, known: dict[str, Chain], namespace: dict[str, Any]) -> Chain:
    value = namespace.get(chain[0])
    if type(value) is ModuleType:
        return (*value.__name__.split("."), *chain[1:])
    return (*known[chain[0]], *chain[1:]) if chain[0] in known else ()


def remember(known: dict[str, Chain], targets: list[Chain], calls: list[Chain], seen: list[str]) -> None:
    """After waking, so that the next snapshot looks in the same places."""
    aliases.update(known)
    assigned.update(dict.fromkeys(targets))
    called.update(dict.fromkeys(calls))
    words.update(dict.fromkeys(seen))
