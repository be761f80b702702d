"""How often the configured model answers InfiAgent-DABench's questions rightly, and what the guard says of that.

    .venv/bin/python benchmarks/dabench.py DATA RESULTS.jsonl [ID]...

DATA is `examples/DA-Agent/data` of github.com/InfiAgent/InfiAgent. Each answer is added to RESULTS as it comes, and a
later run goes on from there. The model comes from the usual CLOCHE_MODEL* variables.
"""

import argparse
import json
import re
import tempfile
import time
from pathlib import Path

import cloche

# Drawn by chance from the questions whose labels are all numbers: a label in words, such as "Yes", is spelt as the
# question's `format` asks, and that is not sent. Never read these questions or their answers while changing the primer
# or the coach: the published figure rests on that.
HELD_OUT = (
    *(518, 136, 480, 604, 715, 578, 349, 69, 175, 655, 7, 657, 663, 271, 426),
    *(521, 14, 659, 520, 474, 671, 662, 58, 526, 553, 756, 725, 282, 180, 297),
)
_NUMBER = r"-?\d+(?:,\d{3})*(?:\.\d+)?(?:e[+-]?\d+)?"


def states(text: str, label: str) -> bool:
    """Whether the text has a number that rounds to the label, or the label's words with no negation before them."""
    if not re.fullmatch(_NUMBER, label):
        return re.search(rf"(?<!not )(?<!non-)\b{re.escape(label)}\b", text, re.I) is not None
    tolerance = 0.5000001 / 10 ** len(label.partition(".")[2])
    return any(abs(float(found.replace(",", "")) - float(label)) <= tolerance for found in re.findall(_NUMBER, text))


def by_id(path: Path) -> dict[int, dict]:
    return {record["id"]: record for record in map(json.loads, path.read_text().splitlines())}


def ask(interpreter: cloche.Interpreter, question: dict, labels: list[list[str]], tables: Path) -> dict:
    container = interpreter.container()
    container.upload(tables / question["file_name"])
    started_s = time.monotonic()
    answer = container.ask(f"{question['question']}\n{question['constraints']}")
    container.delete()
    return {
        "id": question["id"],
        "level": question["level"],
        "right": all(states(answer.text, value) for _, value in labels),
        "grounded": answer.grounding.mode == "grounded_on_artifacts",
        "seconds": round(time.monotonic() - started_s),
        "text": answer.text,
        "reasons": answer.grounding.reasons,
        "cells": [[run.code, run.stdout, run.error and run.error.message] for run in answer.executions],
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("results", type=Path)
    parser.add_argument("ids", nargs="*", type=int, default=HELD_OUT, help="by default, the held-out questions")
    options = parser.parse_args()
    questions, labels = (by_id(options.data / f"da-dev-{name}.jsonl") for name in ("questions", "labels"))
    options.results.touch()
    done = by_id(options.results)
    with tempfile.TemporaryDirectory() as home, cloche.open(home=home, guard="report") as interpreter:
        for number in (number for number in options.ids if number not in done):
            expected = labels[number]["common_answers"]
            done[number] = ask(interpreter, questions[number], expected, options.data / "da-dev-tables")
            with options.results.open("a") as file:
                print(json.dumps(done[number]), file=file)
    outcomes = [(done[number]["right"], done[number]["grounded"]) for number in options.ids]
    print(
        f"{sum(right for right, _ in outcomes)}/{len(outcomes)} right, {outcomes.count((True, False))} flagged; "
        f"{outcomes.count((False, True))} wrong yet grounded"
    )


if __name__ == "__main__":
    main()
