"""Fuzzes the number reader and the tracing around it: any answer, output and code end in a judgement.

python -m fuzz.figures -max_total_time=60
"""

import tomllib
from pathlib import Path

import atheris

with atheris.instrument_imports(include=["cloche"]):
    from cloche.core.executions import Execution, Status
    from cloche.core.parts import parts_of
    from cloche.core.policy import GuardLevel
    from cloche.guard.judgement import Draft, judge

from fuzz.sniffer import fuzz

CORPUS = Path(__file__).parents[1] / "tests/guard/claims/tuning.toml"


def one_input(content):
    """The answer, the output and the code, with a NUL between them."""
    answer, stdout, code = [*content.decode(errors="replace").split("\0", 2), "", ""][:3]
    language = "shell" if code.startswith("echo") else "python"
    cell = Execution(
        id="exec_1",
        container_id="cntr_1",
        code=code,
        language=language,
        status=Status.OK,
        parts=parts_of(stdout=stdout),
    )
    judgement = judge(Draft(answer=answer, executions=[cell], given=[stdout[::-1]]), GuardLevel.REPORT)
    for claim in judgement.grounding.claims:
        if answer[claim.start : claim.end] != claim.text:
            raise AssertionError(f"{claim} is out of place")
        if claim.source and not claim.source.start <= claim.source.end:
            raise AssertionError(f"{claim} has no source")


if __name__ == "__main__":
    cases = tomllib.loads(CORPUS.read_text())["cases"].values()
    pairs = [([*case.get("true", ()), *case["false"]], case["cells"][-1]) for case in cases]
    seeds = [f"{answers[0]}\0{answers[-1]}\0{code}".encode() for answers, code in pairs]
    fuzz(one_input, [*seeds, b'12\x0012\0echo "$n $((1 + 2))"; cat <<E\n12\nE'])
