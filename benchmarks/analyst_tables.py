"""Seeded tables for the analyst benchmark, with the untidy names and the gaps of real ones."""

import csv
import math
import random
from pathlib import Path


def write_tables(folder: Path) -> None:
    tables = {"clinic": (_patient, 420), "flats": (_flat, 300), "harbour": (_day, 240)}
    for name, (row, count) in (tables | {"loans": (_loan, 500), "towns": (_town, 140)}).items():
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


def _loan(rng: random.Random, index: int) -> dict[str, object]:
    income, grade = round(rng.lognormvariate(10.6, 0.45)), rng.choice("AABBBCCD")
    return {
        "": index,
        "issued": f"{rng.randint(2019, 2022)}-{rng.randint(1, 12):02}-{rng.randint(1, 28):02}",
        "grade": grade,
        "annInc": income if rng.random() > 0.06 else "",
        "loan_amnt": round(income * rng.uniform(0.1, 0.6), -2),
        "int_rate": round(4 + 3 * "ABCD".index(grade) + rng.gauss(0, 1.4), 2),
        "term": rng.choice([36, 36, 60]),
        "empYears": rng.randint(0, 30),
        "home": rng.choice(["RENT", "OWN", "MORTGAGE", "MORTGAGE", ""]),
        "defaulted": rng.random() < 0.05 + 0.08 * "ABCD".index(grade),
    }


def _town(rng: random.Random, index: int) -> dict[str, object]:
    people, wealth = round(rng.lognormvariate(10, 0.9)), rng.gauss(0, 1)
    return {
        "Town": rng.choice(["Ash", "Brook", "Clay", "Dun"]) + chr(97 + index // 26) + chr(97 + index % 26) + "ton",
        "Region": rng.choice(["North Coast", "Uplands", "South Plain"]),
        "Population 2010": people,
        "Population 2020": round(people * rng.gauss(1.06, 0.07)),
        "Area (sq. km)": round(rng.uniform(8, 160), 1),
        "Income (EUR per Capita)": round(27000 + 4200 * wealth),
        "Health (Life Expectancy)": round(80 + 1.1 * wealth + rng.gauss(0, 1), 2),
        "Jobless Rate": round(max(1, 7 - 1.2 * wealth + rng.gauss(0, 2)), 1) if rng.random() > 0.08 else "",
        "No. of schools": max(1, round(people / 3500 + rng.gauss(0, 2))),
    }
