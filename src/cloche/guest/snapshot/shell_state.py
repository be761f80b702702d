"""What cells set in IPython itself: how values are shown, and their own magics and aliases."""

from types import FunctionType
from typing import Any

from cloche.guest.snapshot import origins

_TRAITS = ("enabled", "float_precision", "max_width", "max_seq_length", "pprint")


def read(ipython: Any) -> dict[str, Any]:
    shell, values = ipython.get_ipython(), dict[str, Any]()
    for kind, formatter in shell.display_formatter.formatters.items():
        values |= {f"trait {kind} {name}": getattr(formatter, name) for name in _TRAITS if formatter.has_trait(name)}
        values[f"printers {kind}"] = [pair for pair in formatter.type_printers.items() if not _is_stock(pair[1])]
    for kind, magics in shell.magics_manager.magics.items():
        for name, magic in magics.items():
            if origins.is_users(getattr(magic, "__func__", magic)):
                values[f"magic {kind} {name}"] = magic
            elif type(magic).__name__ == "Alias":
                values[f"alias {kind} {name}"] = magic.cmd
    return values


def _is_stock(printer: Any) -> bool:
    return type(printer) is FunctionType and str(printer.__module__).startswith(("IPython.", "cloche."))


def write(ipython: Any, changes: dict[str, Any]) -> None:
    shell = ipython.get_ipython()
    for key, value in changes.items():
        match key.split(" ", 2):
            case ["trait", kind, name]:
                setattr(shell.display_formatter.formatters[kind], name, value)
            case ["printers", kind]:
                shell.display_formatter.formatters[kind].type_printers.update(value)
            case [_, kind, name] if value is None:
                shell.magics_manager.magics[kind].pop(name, None)
            case ["magic", kind, name]:
                shell.magics_manager.magics[kind][name] = value
            case ["alias", _, name]:
                shell.alias_manager.define_alias(name, value)
