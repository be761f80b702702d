"""Builds turns for the guard's tests, which judge text and run nothing."""

import hashlib
from itertools import count

from cloche.agent.context.profiles import profile_of
from cloche.core.files import ContainerFile
from cloche.core.policy import GuardLevel
from cloche.guard.judgement import Draft, judge
from tests.support.executions import execution

_ids = count(1)


def ran(stdout="", code="print(analyse(table))", **fields):
    return execution(id=f"exec_{next(_ids)}", code=code, stdout=stdout, **fields)


def file(name, **fields):
    fields.setdefault("sha256", hashlib.sha256(name.encode()).hexdigest())
    path = f"/mnt/data/{name}"
    return ContainerFile(id=f"cfile_{next(_ids)}", container_id="cntr_1", path=path, bytes=9, media_type="", **fields)


def profile(columns, rows=4, sample=(), missing=0):
    """`columns` has the few values of each."""
    described = [{"name": name, "type": "str", "missing": missing, "values": each} for name, each in columns.items()]
    table = {"rows": rows, "whole": True, "column_count": len(columns), "columns": described, "sample": sample}
    return profile_of({"kind": "table", "tables": [table | {"notes": [], "doubts": []}]}, "/mnt/data/a.csv", "").data


def judged(answer, *executions, question="Work it out.", level=GuardLevel.STANDARD, **fields):
    fields.setdefault("files", [made for each in executions for made in each.files])
    return judge(Draft(answer=answer, executions=executions, given=[question], **fields), level)


def verdicts(answer, *executions, **fields):
    return {claim.text: str(claim.verdict) for claim in judged(answer, *executions, **fields).grounding.claims}


def flagged(answer, *executions, **fields):
    found = verdicts(answer, *executions, **fields)
    return [text for text, verdict in found.items() if verdict in ("claim_mismatch", "laundered")]
