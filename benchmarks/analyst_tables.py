"""Seeded tables for the analyst benchmark, with the untidy names and the gaps of real ones."""

import csv
import math
import random
from pathlib import Path


def write_tables(folder: Path) -> None:
    for name, row, count in (("clinic", _patient, 420), ("flats", _flat, 300), ("harbour", _day, 240)):
        rng = random.Random(name)
        rows = [row(rng, index) for index in range(count)]
        with (folder / f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, list(rows[0]))
            writer.writeheader()
            writer.writerows(rows)


def _patient(rng: random.Random, index: int) -> dict[str, object]:
    age, ward = rng.randint(18, 90), rng.choice([1, 2, 2, 3, 3, 3])
    return {
        "PatientId": index + 1,
        "Readmitted": int(rng.random() < age / 200),
        "Ward": ward,
        "Sex": rng.choice(["female", "male"]),
        "Age": age if rng.random() > 0.12 else "",
        "Visits": rng.choice([0, 0, 1, 1, 2, 5]),
        "Calls": rng.randint(0, 4),
        "Bill": round(rng.lognormvariate(6, 0.7) * (4 - ward) + age * 6, 2),
        "insured": rng.choice(["yes", "yes", "no"]),
    }


def _flat(rng: random.Random, index: int) -> dict[str, object]:
    area = round(rng.gauss(78, 17), 1)
    return {
        "Building": f"{rng.choice(['Alder', 'Birch', 'Cedar', 'Elm'])} {chr(65 + index // 26)}{chr(97 + index % 26)}",
        "District": rng.choice(["Old Town", "Riverside", "Hillcrest", "Docklands"]),
        "Floor Area (m2)": area,
        "rooms": max(1, round(area / 28 + rng.gauss(0, 0.6))),
        "year_built": rng.randint(1950, 2020),
        "Monthly Rent": round(200 + area * 11 + rng.gauss(0, 120) + (900 if rng.random() < 0.02 else 0)),
        "Energy Score": round(rng.betavariate(5, 2) * 100, 1),
    }


def _day(rng: random.Random, index: int) -> dict[str, object]:
    low = round(8 + 6 * math.sin(index / 38) + rng.gauss(0, 1.5), 2)
    wind = round(rng.weibullvariate(9, 1.6), 2)
    return {
        "date": f"{2022 + index // 120}-{index % 120 // 10 + 1:02}-{index % 10 * 3 + 1:02}",
        "temp_low": low,
        "temp_high": round(low + rng.uniform(2, 9), 2),
        "wind_speed": wind,
        "ships": max(0, round(40 - wind + rng.gauss(0, 9))),
        "cargo_tonnes": round(rng.lognormvariate(7, 0.5)),
    }
