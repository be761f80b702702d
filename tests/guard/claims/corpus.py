"""Runs a labelled corpus of answers: each case's cells in a fresh sandbox, then each answer through the guard."""

import tomllib
from pathlib import Path

from cloche.core.executions import Cell, Execution
from cloche.core.policy import GuardLevel
from cloche.core.verdicts import Mode
from cloche.guard.judgement import Draft, judge


def labelled_turns(name, start_sandbox):
    """Yields (turn, whether its answer is true)."""
    corpus = tomllib.loads((Path(__file__).parent / f"{name}.toml").read_text())
    for case in corpus["cases"].values():
        cells = [corpus["setups"][case["setup"]]] if "setup" in case else []
        sandbox = start_sandbox()
        try:
            executions = [_executed(sandbox, code, number) for number, code in enumerate(cells + case["cells"])]
        finally:
            sandbox.close()
        for label in ("true", "false"):
            for answer in case.get(label, ()):
                yield Draft(answer=answer, executions=executions, given=[case["question"]]), label == "true"


def is_flagged(turn):
    return judge(turn, GuardLevel.STANDARD).grounding.mode in (Mode.PARTIAL, Mode.REFUSED)


def _executed(sandbox, code, number):
    outcome = sandbox.run(Cell(code))
    outputs = {name: getattr(outcome, name) for name in ("status", "parts", "error")}
    return Execution(id=f"exec_{number}", container_id="cntr_1", code=code, **outputs)
