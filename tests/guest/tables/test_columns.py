import pandas as pd
import pytest


@pytest.fixture
def column(read):
    def column(values, name="v", sep=",", **arguments):
        rows = "".join(f'k{sep}"{value}"\n' for value in values)
        frame, line = read(f"key{sep}{name}\n{rows}", **arguments)
        return [None if pd.isna(value) else value for value in frame[name]], line

    return column


@pytest.mark.parametrize(
    ("written", "wanted"),
    [
        (["1,234.50", "7"], [1234.5, 7]),
        (["1.234,50", "1.000"], [1234.5, 1000]),
        (["1\xa0234,5", "2\u202f000"], [1234.5, 2000]),
        (["1’234.5", "12,34,567"], [1234.5, 1234567]),
        (["$1,200.00", "-$5", "($3.50)", "$ (2)", "$-1"], [1200, -5, -3.5, -2, -1]),
        (["12,50 €", "3 €"], [12.5, 3]),
        (["$5.00", "$ -", "$7.00"], [5, None, 7]),
        (["12.3%", "7 %", "0"], [0.123, 0.07, 0]),
        (["−5", "3-", "+2"], [-5, -3, 2]),
        (["１２", "3"], [12, 3]),
        (["12 kg", "3.5 kg"], [12, 3.5]),
        (["1", "-", "#DIV/0!", "n/a", "", "?"], [1, None, None, None, None, None]),
        (["1,5E-3", "2"], [0.0015, 2]),
        (["0,125", "0,250"], [0.125, 0.25]),
        (["TRUE", "false"], [True, False]),
        (["US", "NA", "DE"], ["US", "NA", "DE"]),
        (["red", "NA", "blue"], ["red", None, "blue"]),
    ],
)
def test_values_are_read_as_meant(column, written, wanted):
    values, line = column(written)
    assert values == wanted
    assert "DOUBT" not in line


@pytest.mark.parametrize(
    "written",
    [
        ["10115", "01067"],
        ["9007199254740993", "1"],
        ["+491701234567", "+441701234567"],
        ["1.2.10", "1.3.11"],
        ["10.0.0.1", "10.0.0.2"],
        ["0x1F", "0x20"],
        ["12A", "3B"],
        ["12E345", "34E567"],
        ["10-20", "20-30"],
        ["09:30", "10:15"],
        ["2024-01", "2024-02"],
        ["-", "?"],
    ],
)
def test_codes_stay_as_written(column, written):
    assert column(written)[0] == written


@pytest.mark.parametrize(
    ("written", "wanted"),
    [
        (["13/01/2024", "01/02/2024"], ["2024-01-13", "2024-02-01"]),
        (["1/13/24", "1/2/99"], ["2024-01-13", "1999-01-02"]),
        (["2024/1/5", "2024年2月3日"], ["2024-01-05", "2024-02-03"]),
        (["5 Jan 2024", "March 3rd, 2024", "07-Sep-24"], ["2024-01-05", "2024-03-03", "2024-09-07"]),
        (["5. März 2024", "3 de enero de 2024"], ["2024-03-05", "2024-01-03"]),
        (["1/13/2024 12:05 AM", "1/14/2024 1:05:09 PM"], ["2024-01-13 00:05", "2024-01-14 13:05:09"]),
        (["2024-01-05T10:00:00.25Z"], ["2024-01-05 10:00:00.25Z"]),
        (["2024-01-05T10:00+01:00", "2024-07-05T10:00+02:00"], ["2024-01-05 09:00Z", "2024-07-05 08:00Z"]),
        (["Fri, 05 Jan 2024 10:00:00 -0330"], ["2024-01-05 10:00-03:30"]),
    ],
)
def test_dates_are_read_as_meant(column, written, wanted):
    values, line = column(written)
    assert values == [pd.Timestamp(stamp) for stamp in wanted]
    assert "DOUBT" not in line


@pytest.mark.parametrize(
    ("written", "assumed", "doubt", "argument", "settled"),
    [
        (
            ["01/02/2024"],
            [pd.Timestamp("2024-01-02")],
            "dayfirst=True",
            {"dayfirst": True},
            [pd.Timestamp("2024-02-01")],
        ),
        (["1,234", "5"], [1234, 5], "decimal=','", {"decimal": ","}, [1.234, 5]),
        (["1.200", "5"], [1.2, 5], "decimal=','", {"decimal": ","}, [1200, 5]),
        (["1", "2", "ca. 3"], ["1", "2", "ca. 3"], "dtype={'v': float}", {"dtype": {"v": float}}, [1, 2, None]),
        (
            ["2024-02-28", "2024-02-28", "2024-02-30"],
            ["2024-02-28", "2024-02-28", "2024-02-30"],
            "parse_dates=['v']",
            {"parse_dates": ["v"]},
            [pd.Timestamp("2024-02-28"), pd.Timestamp("2024-02-28"), None],
        ),
    ],
)
def test_doubt_names_the_argument_that_settles_it(column, written, assumed, doubt, argument, settled):
    values, line = column(written)
    assert values == assumed
    assert doubt in line.partition("DOUBT")[2]
    values, line = column(written, **argument)
    assert values == settled
    assert "DOUBT" not in line


@pytest.mark.parametrize(
    ("written", "said"),
    [
        (["$5", "€5"], "several currencies"),
        (["5%", "0.07"], "several currencies or units"),
        (["13/01/2024", "01/13/2024"], "some dates are day first"),
        (["1.5", "2.5", "3,5"], "1 of 3"),
        (["2024-01-05 10:00", "2024-01-05 10:00Z"], "zone"),
    ],
)
def test_column_that_contradicts_itself_stays_text(column, written, said):
    values, line = column(written)
    assert values == written
    assert said in line.partition("DOUBT")[2]


def test_one_column_settles_another(read):
    frame, line = read("a;b;from;to\n1.200;2,5;01/02/2024;13/02/2024\n")
    assert frame.iloc[0].tolist() == [1200, 2.5, pd.Timestamp("2024-02-01"), pd.Timestamp("2024-02-13")]
    assert "DOUBT" not in line


def test_serial_dates_are_named_and_converted_on_request(column):
    assert "parse_dates=['date']" in column(["45296"], name="date")[1]
    assert column(["45296"], name="date", parse_dates=["date"])[0] == [pd.Timestamp("2024-01-05")]


def test_dtype_str_keeps_what_was_written(column):
    assert column(["1.50", "NA", "None"], dtype=str)[0] == ["1.50", "NA", "None"]
