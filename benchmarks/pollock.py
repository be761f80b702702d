"""How many of Pollock's CSV files `read_table` and `pd.read_csv` read exactly as the set's own clean copies.

    .venv/bin/python benchmarks/pollock.py CLONE [--verbose]

CLONE is a clone of the Hasso Plattner Institute's HPI-Information-Systems/Pollock. Both readers keep every cell as
text. White space, empty rows and empty columns are ignored, and so are invented names.
"""

import argparse
import contextlib
import csv
import io
import re
import warnings
from collections import Counter
from pathlib import Path

import pandas as pd

from cloche.guest.tables import read_table

# What pandas, and the clean copies, call a column that has no name.
INVENTED_NAME = re.compile(r"Unnamed: \d+|col_\d+")
READERS = {
    "read_table": lambda path: read_table(path, dtype=str),
    "pd.read_csv": lambda path: pd.read_csv(path, dtype=str, keep_default_na=False),
}


def compared(names=(), *body):
    names = [name if isinstance(name, str) and not INVENTED_NAME.fullmatch(name) else "" for name in names]
    rows = [cells for row in (names, *body) if any(cells := ["".join(cell.split()) for cell in row])]
    width = max(map(len, rows), default=0)
    return [column for column in zip(*(row + [""] * (width - len(row)) for row in rows), strict=True) if any(column)]


def outcome(read, path, wanted):
    with contextlib.redirect_stdout(io.StringIO()) as printed, warnings.catch_warnings(action="ignore"):
        try:
            frame = read(path)
        except ValueError:
            return "refused"
    if compared(frame.columns, *frame.fillna("").astype(str).to_numpy().tolist()) == wanted:
        return "equal"
    return "different, with a doubt" if "DOUBT" in printed.getvalue() else "different"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("clone", type=Path)
    parser.add_argument("--verbose", action="store_true", help="name each file that is different with no doubt")
    options = parser.parse_args()
    for part in ("survey_sample", "polluted_files"):
        counts = {name: Counter() for name in READERS}
        for path in sorted((options.clone / part / "csv").iterdir()):
            with (options.clone / part / "clean" / path.name).open(encoding="utf-8-sig", newline="") as clean:
                wanted = compared(*csv.reader(clean))
            for name, read in READERS.items():
                counts[name][result := outcome(read, path, wanted)] += 1
                if options.verbose and (name, result) == ("read_table", "different"):
                    print(f"  {path.name}")
        for name, count in counts.items():
            print(f"{part}, {count.total()} files, {name}: {dict(sorted(count.items()))}", flush=True)


if __name__ == "__main__":
    main()
