import random

import numpy as np
import pyarrow as pa

from cloche.guest.tables.iso_dates import read_iso


def read(*chunks):
    return read_iso(pa.chunked_array(chunks, pa.large_string()), "2024-01-05")


def test_every_day_is_the_one_that_numpy_names():
    days = np.arange("1899-01-01", "2102-01-01", dtype="datetime64[D]")
    assert (read(*np.split(days.astype(str), range(365, len(days), 365))).to_numpy() == days).all()


def test_gaps_and_times_among_days():
    stamps = read(["2024-01-05", None], [], ["2024-01-06 10:30"], ["2024-01-07"])
    assert [*map(str, stamps)] == ["2024-01-05 00:00:00", "NaT", "2024-01-06 10:30:00", "2024-01-07 00:00:00"]


def test_damaged_days_are_refused_exactly_when_arrow_refuses_them():
    chance = random.Random(0)
    for _ in range(3000):
        letters = list(chance.choice(["1900-02-28", "2000-02-29", "2024-12-31", "2023-04-30", "1999-10-01"]))
        for _ in range(chance.randint(1, 2)):
            letters[chance.randrange(10)] = chance.choice("00112345678999-/:., aé")
        texts = ["2024-01-05", "".join(letters)]
        try:
            wanted = pa.array(texts).cast(pa.timestamp("us")).to_numpy().tolist()
        except pa.ArrowInvalid:
            wanted = None
        stamps = read(texts)
        assert (None if stamps is None else stamps.to_numpy().tolist()) == wanted, texts
