"""Builds an execution from its outputs, for tests that run nothing."""

from cloche.core.executions import Execution, Status
from cloche.core.parts import parts_of


def execution(observations=(), **fields):
    outputs = {name: fields.pop(name) for name in ("stdout", "stderr", "result", "displays", "files") if name in fields}
    known = {"id": "exec_1", "container_id": "cntr_1", "code": "", "status": Status.OK}
    return Execution(parts=(*parts_of(**outputs), *observations), **known | fields)
