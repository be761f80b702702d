"""Loads a table once, then tries several price rises at the same time, each in a fork of that container.

With `cloche serve` running and CLOCHE_API_KEY set:

python examples/what_if.py examples/sales.csv
"""

import sys
from concurrent.futures import ThreadPoolExecutor

import cloche

RISES = (0, 0.05, 0.1)
# It changes the frame in place, which no other fork sees. Each 1% on the price is taken to cost 0.5% of the units.
SCENARIO = """
sales["unit_price"] *= 1 + {rise}
sales["units"] = sales.units * (1 - {rise} / 2)
print(f"{{(sales.units * sales.unit_price).sum():,.2f}}")
"""


def revenue_after(base: cloche.Container, rise: float) -> str:
    fork = base.fork()
    try:
        execution = fork.run(SCENARIO.format(rise=rise))
        return execution.error.message if execution.error else execution.stdout.strip()
    finally:
        fork.delete()


def main(table: str) -> None:
    with cloche.connect() as interpreter, ThreadPoolExecutor() as pool:
        base = interpreter.container("what-if")
        base.run(f"sales = read_table({base.upload(table).path!r})")
        for rise, revenue in zip(RISES, pool.map(lambda rise: revenue_after(base, rise), RISES), strict=True):
            print(f"Prices up {rise:.0%}: {revenue}")


if __name__ == "__main__":
    main(*sys.argv[1:])
