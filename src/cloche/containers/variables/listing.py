"""Lists every variable, though the guest describes only the first thousand."""

from collections.abc import Iterable, Sequence

from cloche.core.executions import Variable


def with_the_rest(described: Sequence[Variable], names: Iterable[str]) -> tuple[Variable, ...]:
    known = {variable.name for variable in described}
    return (*described, *(Variable(name, "", "not described") for name in names if name not in known))
