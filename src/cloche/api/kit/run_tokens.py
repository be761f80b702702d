"""Names for runs, in protocols whose only memory is the history that the caller sends back."""

import re

from cloche.core.executions import Language
from cloche.core.ids import new_id
from cloche.core.transcript import CodeRun

_TOKEN = re.compile(r"(exec_[0-9a-f]{32})_(cntr_[0-9a-f]{32})")


def token_of(run: CodeRun) -> str:
    """The run's id and its container's. A later turn can then report a deleted container, whose runs are gone."""
    return f"{run.id}_{run.container_id}"


def runs_in(tokens: str) -> list[CodeRun]:
    return [CodeRun(id=run_id, code="", container_id=container_id) for run_id, container_id in _TOKEN.findall(tokens)]


def run_of(token: str, code: str = "", language: Language = "python") -> CodeRun:
    """Without a token of ours, as in a history that began at the vendor, it is a run that has no record."""
    found = _TOKEN.search(token)
    run_id, container_id = found.groups() if found else (new_id("exec_"), None)
    return CodeRun(id=run_id, code=code, language=language, container_id=container_id)
