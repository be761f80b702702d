"""What it costs to judge a usual answer, with its references, beside a warm cell in the same container.

python -m benchmarks.references
"""

import os
import statistics
import tempfile
import time
from pathlib import Path

from benchmarks.container import Container, Tenant
from cloche.agent.container import AnswerContainer
from cloche.agent.context.history import History
from cloche.agent.review import Reviewer
from cloche.core.answers import CodeTool, Question, user_message
from cloche.core.cancellation import Cancellation
from cloche.core.containers import DEFAULT_TENANT
from cloche.core.executions import Cell
from cloche.core.policy import GuardLevel
from cloche.core.settings import load_settings
from cloche.core.verdicts import Mode
from cloche.engine.engine import Engine
from tests.support.scripted import Run, Say
from tests.support.server import Server

PAIRS = 41
PAUSE_S = 0.03
TARGET = 5
USED = "sum(__import__('os').times()[:4])"
SALES = Path(__file__).parents[1] / "examples/sales.csv"
CODE = """df = read_table('sales.csv')
by_region = df.groupby('region').revenue.sum().sort_values(ascending=False)
total = by_region.sum()
print(by_region.round(2).to_string())
print('Total', round(total, 2))"""
PROSE = (
    "Revenue was {{=total:,.0f}} over {{=len(df)}} orders, or {{=total / len(df):,.2f}} each. {{=by_region.index[0]}} "
    "leads with {{=by_region.iloc[0]:,.0f}}, which is {{=by_region.iloc[0] / total:.1%}} of it. That is "
    "{{=by_region.iloc[0] - by_region.iloc[-1]:,.0f}} more than {{=by_region.idxmin()}}."
)
MIXED = " West sold {{=by_region['West']:,.0f}}, the least of the 4 regions."
ANSWERS = {
    "eight references": PROSE,
    "those and a table": PROSE + "\n\n{{=by_region:,.0f}}",
    "those, a label, a comparison and a typed figure": PROSE + MIXED + "\n\n{{=by_region:,.0f}}",
}


def milliseconds(work, *arguments):
    time.sleep(PAUSE_S)
    started = time.perf_counter()
    work(*arguments)
    return 1000 * (time.perf_counter() - started)


def processor_ms(containers, box, work, *arguments):
    """Of the host, the interpreter and its forks. Other work on the machine disturbs this less than the clock."""

    def used_s():
        return float(containers.run(*box, Cell(USED)).result) + time.process_time()

    before = used_s()
    for _ in range(PAIRS):
        work(*arguments)
    return 1000 * (used_s() - before) / PAIRS


def report(name, pairs):
    cell_ms, answer_ms = map(statistics.median, zip(*pairs, strict=True))
    ratio = f"{answer_ms / cell_ms:.1f} cells; the target is {TARGET}"
    print(f"{name}: {answer_ms:.1f} ms, a warm cell {cell_ms:.1f} ms: {ratio}")


def measure(engine):
    containers = engine.containers
    box = (DEFAULT_TENANT, containers.create(DEFAULT_TENANT).id)
    containers.put_file(*box, "sales.csv", [SALES.read_bytes()])
    containers.run(*box, Cell("n = 0"))
    items = (user_message("How is revenue split?"),)
    history = History(items, items, box[1], ())
    reviewer = Reviewer(
        question=Question(items=items),
        items=items,
        container=AnswerContainer(engine.settings, containers, DEFAULT_TENANT, CodeTool(), history),
        executions=[containers.run(*box, Cell(CODE))],
        max_chars=20_000,
        cancellation=Cancellation(),
    )
    for name, answer in ANSWERS.items():
        assert reviewer.review(answer, GuardLevel.STANDARD).judgement.grounding.mode is Mode.GROUNDED
        pairs = [
            (
                milliseconds(containers.run, *box, Cell("n += 1")),
                milliseconds(reviewer.review, answer, GuardLevel.STANDARD),
            )
            for _ in range(PAIRS)
        ]
        report(name, pairs)
        cell_ms = processor_ms(containers, box, containers.run, *box, Cell("n += 1"))
        answer_ms = processor_ms(containers, box, reviewer.review, answer, GuardLevel.STANDARD)
        print(f"  processor time: {answer_ms:.1f} ms and {cell_ms:.1f} ms, {answer_ms / cell_ms:.1f} cells")


def measure_over_http():
    """As a caller meets both: a turn that ends in the answer, less one that ends with nothing to judge."""
    with tempfile.TemporaryDirectory() as home, Server(home) as server:
        tenant = Tenant(server)
        box = tenant.call("POST", "/v1/containers")["id"]
        container, tools = Container(tenant, box), [{"type": "code_interpreter", "container": box}]
        container.run(f"n = 0; open('sales.csv', 'w').write({SALES.read_text()!r})")
        server.model.script(Run(CODE), Say("Done."))
        first = tenant.call("POST", "/v1/responses", input="How is revenue split?", tools=tools)["id"]

        def turn(answer):
            server.model.script(Say(answer))
            tenant.call("POST", "/v1/responses", input="Say more.", tools=tools, previous_response_id=first)
            assert len(server.model.requests) == 1, "the answer was sent back for repair"

        for name, answer in ANSWERS.items():
            pairs = [
                (milliseconds(container.run, "n += 1"), milliseconds(turn, answer) - milliseconds(turn, "Done."))
                for _ in range(PAIRS)
            ]
            report(f"over HTTP, {name}", pairs)


def main():
    with tempfile.TemporaryDirectory() as home, Engine(load_settings(home=Path(home)), lasting=True) as engine:
        measure(engine)
    measure_over_http()
    print(f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores")


if __name__ == "__main__":
    main()
