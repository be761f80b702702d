"""Asks a question, shows the line of output behind each figure, and fails unless the whole answer is grounded.

With `cloche serve` running and CLOCHE_API_KEY set:

python examples/checked_answer.py "What is the total revenue?" examples/sales.csv
"""

import sys

import cloche


def main(question: str, *files: str) -> None:
    with cloche.connect() as interpreter:
        container = interpreter.container()
        for file in files:
            container.upload(file)
        answer = container.ask(question)

    print(answer.text)
    for claim in answer.grounding.claims:
        print(f"  {claim.text}: {claim.verdict}", f"<- {claim.source.line!r}" if claim.source else "")
    if answer.grounding.mode != "grounded_on_artifacts":
        sys.exit(f"Do not rely on this answer: it is {answer.grounding.mode}. {' '.join(answer.grounding.reasons)}")
    print(f"To run it again, on the server: cloche verify {answer.grounding.receipt_id} --replay")


if __name__ == "__main__":
    main(*sys.argv[1:])
