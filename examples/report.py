"""Makes a workbook and a chart from a sales table, in a sandbox, with no model and no server.

python examples/report.py examples/sales.csv out
"""

import sys
from pathlib import Path

import cloche

REPORT = """
sales = read_table({name!r})
monthly = sales.pivot_table("revenue", sales.date.dt.strftime("%Y-%m"), "region", aggfunc="sum", fill_value=0)
monthly.to_excel("monthly.xlsx")
monthly.plot(kind="bar", stacked=True, title="Revenue by month").figure.savefig("monthly.png", bbox_inches="tight")
print(f"Total revenue: {{sales.revenue.sum():,.2f}}")
"""


def main(table: str, out: str) -> None:
    with cloche.open() as interpreter:
        container = interpreter.container()
        try:
            execution = container.run(REPORT.format(name=container.upload(table).path))
            print(execution.stdout, end="")
            if execution.status != "ok":
                sys.exit(execution.error.traceback if execution.error else execution.status)
            for file in execution.files:
                print("Saved", container.download(file, Path(out, file.name)))
        finally:
            container.delete()


if __name__ == "__main__":
    main(*sys.argv[1:])
