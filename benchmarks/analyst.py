"""How often the configured model answers questions about tables rightly, and what the guard says of those answers.

    .venv/bin/python benchmarks/analyst.py [--held-out] [--verbose] [QUESTION]...

The model comes from the usual CLOCHE_MODEL* variables. An answer is right when it states every expected value.
"""

import argparse
import ast
import re
import statistics
import tempfile
import time
import tomllib
from pathlib import Path

from analyst_tables import write_tables

import cloche

QUESTIONS = tomllib.loads(Path(__file__).with_name("analyst_questions.toml").read_text())
_NUMBER = re.compile(r"-?\d+(?:,\d{3})*(?:\.(\d+))?")


def expected_values(interpreter: cloche.Interpreter, table: Path, code: str) -> list[float | str]:
    container = interpreter.container()
    container.upload(table)
    container.run(f"import pandas as pd; from scipy import stats; df = pd.read_csv({table.name!r})")
    execution = container.run(code)
    if execution.error:
        raise SystemExit(execution.error.traceback)
    plain = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", execution.result)
    container.delete()
    return ast.literal_eval(plain)


def states(text: str, value: float | str) -> bool:
    """A number may be rounded, to two decimals or more."""
    if isinstance(value, str):
        return re.search(rf"(?<!not )\b{re.escape(value)}\b", text, re.I) is not None
    return any(
        abs(float(number[0].replace(",", "")) - value) <= 0.5001 * 10 ** -max(len(number[1] or ""), 2)
        for number in _NUMBER.finditer(text)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="QUESTION")
    parser.add_argument("--held-out", action="store_true", help="only those that did not shape the primer")
    parser.add_argument("--verbose", action="store_true", help="show the code and the answers")
    options = parser.parse_args()
    names = options.names or [name for name, case in QUESTIONS.items() if case.get("held_out") or not options.held_out]

    outcomes, durations_s = [], []
    with tempfile.TemporaryDirectory() as folder, cloche.open(home=f"{folder}/home", guard="report") as interpreter:
        write_tables(Path(folder))
        for name in names:
            case = QUESTIONS[name]
            table = Path(folder, f"{case['table']}.csv")
            expected = expected_values(interpreter, table, case["expected"])
            container = interpreter.container()
            container.upload(table)
            started_s = time.monotonic()
            answer = container.ask(case["question"])
            durations_s.append(time.monotonic() - started_s)
            container.delete()
            right = all(states(answer.text, value) for value in expected)
            outcomes.append((right, answer.grounding.mode == "grounded_on_artifacts"))
            print(
                f"{name:20}{'right' if right else 'WRONG':7}{answer.grounding.mode:23}{durations_s[-1]:4.0f} s",
                flush=True,
            )
            if options.verbose:
                print(
                    *(run.code for run in answer.executions),
                    answer.text,
                    expected,
                    sep="\n--\n",
                    end="\n\n",
                    flush=True,
                )
    print(
        f"{sum(right for right, _ in outcomes)}/{len(outcomes)} right, {outcomes.count((True, False))} flagged; "
        f"{outcomes.count((False, True))} wrong yet grounded; median {statistics.median(durations_s):.0f} s"
    )


if __name__ == "__main__":
    main()
