"""A large file is read another way, from a sample. Whatever its last rows hold, the result must be the same."""

import pandas as pd
import pytest

from cloche.guest.tables import delimited

HEADER = "id,code,day,word,price,note\n"
ROWS = "".join(f"{n},{1000 + n},01/02/2024,w{n % 3},{n}.25,{'x' * (n % 2)}\n" for n in range(1, 300))
LAST_ROWS = [
    "300,1300,01/02/2024,w,1.5,",
    "300,01067,01/02/2024,w,1.5,x",
    '300,"01067",01/02/2024,w,1.5,x',
    "300, 01067,01/02/2024,w,1.5,x",
    "0300,1300,01/02/2024,w,1.5,x",
    "300,12345678901234567890123,01/02/2024,w,1.5,x",
    "300,9007199254740993,01/02/2024,w,1.5,x\n301,,01/02/2024,w,1.5,x",
    "300,1300,13/02/2024,w,1.5,x",
    "300,1300,01/02/2024, w ,1.5,NA",
    '300,1300,01/02/2024, "a,b",1.5,x',
    '300,1300,01/02/2024, "a",1.5,x',
    '300,1300,01/02/2024, "a,b",1.5',
    "300, ,01/02/2024, , NA, ",
    '300,"1300,01/02/2024,w,1.5,x\n301,1301",01/02/2024,w,1.5,x',
    "300,1300,01/02/2024,007,1.5,x",
    '300,n.a.,01/02/2024,w,"1,200.5",x',
    "300,1300,01/02/2024,w,oops,x",
    "300,1300,01/02/2024",
    "300,1300,01/02/2024,w,1.5,x,extra,more",
    '300,1300,01/02/2024,"w,1.5,x\n301,1301,01/02/2024,"w",1.5,x',
    '300,1300,01/02/2024,w,1.5,"cut',
    '300,1300,01/02/2024,"a,b",1.5,',
    ",,,,,",
    "300,0x1F,01/02/2024,w,1.5,x",
    "300,+49170,01/02/2024,w,inf,x",
    "300,NA,01/02/2024,w,NaN,x\n301,1,01/02/2024,w,1,x",
    "300,1.5,01/02/2024,w,1e3,x",
    "Total,,,,44924.75,",
    "\nSource: us",
    "\nname,size,a,b,c,d\nx,1,2,3,4,5",
    "300,1300,01/02/2024,K\udcf6ln,1.5,x",
]


@pytest.mark.parametrize("last", LAST_ROWS, ids=range(len(LAST_ROWS)))
@pytest.mark.parametrize("above", ["", '\ufeff"Report,\n01"\n\n'], ids=["plain", "title"])
def test_last_row_counts_as_much_as_the_first(read, monkeypatch, above, last):
    content = (above.lstrip("\ufeff") if "\udcf6" in last else above) + HEADER + ROWS + last + "\n"
    content = content.encode(errors="surrogateescape")
    wanted, said = read(content)
    monkeypatch.setattr(delimited, "BULK_FROM_BYTES", 0)
    frame, line = read(content)
    pd.testing.assert_frame_equal(frame, wanted)
    assert line == said


def test_clean_large_file_is_read_in_bulk_and_can_be_edited(read, monkeypatch):
    monkeypatch.delattr(delimited, "_gathered")
    frame, _ = read(HEADER + ROWS * 700)
    assert frame.code.sum() == sum(range(1001, 1300)) * 700
    frame.loc[0, ["code", "price", "day"]] = [1, 2.0, pd.Timestamp("2020-01-01")]
    assert frame.code[0] == 1


def test_zeros_in_a_column_of_codes_do_not_hide_one_among_numbers(read):
    text = "zip,n\n" + "01067,12\n0,5\n20095,7\n" * 20_000
    assert read(text)[0].n.sum() == 24 * 20_000
    frame, line = read(text + "20095,007\n")
    assert frame.iloc[[0, -1]].values.tolist() == [["01067", "12"], ["20095", "007"]]
    assert "zip, n: kept as text for its leading zeros" in line


def test_leading_zero_and_number_like_text_far_into_a_file_read_in_parallel(read):
    frame, _ = read(HEADER + ROWS * 400 + ROWS.replace(",w", ",0") * 600 + "1,01067,01/02/2024,00,1.5,x\n")
    assert frame.code.iloc[[0, -1]].tolist() == ["1001", "01067"]
    assert frame.word.iloc[[0, -2, -1]].tolist() == ["w1", "02", "00"]


def test_file_cut_inside_a_quoted_field_is_a_doubt(read):
    assert "truncated" in read(HEADER + ROWS * 40 + '300,1300,01/02/2024,w,1.5,"cut')[1]


def test_reading_leaves_no_thread_behind(server):
    container = server.container()
    code = f"open('a.csv', 'w').write({HEADER!r} + {ROWS!r} * 700); import os; read_table('a.csv')"
    assert server.run(container, f"{code}; len(os.listdir('/proc/self/task'))")["result"] == "1"


def test_point_that_may_mark_thousands_is_a_doubt_in_a_large_file_too(read, monkeypatch):
    monkeypatch.setattr(delimited, "BULK_FROM_BYTES", 0)
    text = "shop\tunits\tstock\n" + "a\t1.200\t2.345\nb\t850\t1.111\n" * 3
    assert "DOUBT: units: '.' was read as a decimal mark" in read(text)[1]
    assert read(text, decimal=",")[0].units.sum() == 6150
