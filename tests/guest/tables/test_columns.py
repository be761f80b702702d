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


@pytest.mark.parametrize(
    ("content", "wanted", "said"),
    [
        ('="code",qty\n="0042",4\n"=""107""",6\n="",5\n', {"code": ["0042", "107", None], "qty": [4, 6, 5]}, "removed"),
        ("code,qty\n'0042,4\n'0107,6\n", {"code": ["0042", "0107"]}, "removed"),
        ('day,net\n="2024-01-05",="1.5"\n', {"net": [1.5]}, "removed"),
        (
            "geo\t2021 \t2022 \nAT\t70.5 \t71.5 b\nBE\t: c\t72.0 \nCZ\t: \t72.5 bu\n",
            {"2022": [71.5, 72, 72.5]},
            "flags",
        ),
        ("geo,2021\nAT,70.5 \nBE,: c\nCZ,: \nDE,3 p\n", {"2021": [70.5, None, None, 3]}, "flags"),
        ("pupil,class\nAl,7 b\nBo,7 c\nCy,8\n", {"class": ["7 b", "7 c", "8"]}, "columns."),
        ("id,pain\n1,None\n2,Awful\n3,\n", {"pain": ["None", "Awful", None]}, "None kept"),
        ("id,pain\n1,None\n2,Mild\n", {"pain": ["None", "Mild"]}, "None kept"),
        ("id,city\n1,None\n2,Bonn\n", {"city": [None, "Bonn"]}, "None read as missing"),
        ("n,version\n1,3.9\n2,3.10\n", {"version": ["3.9", "3.10"]}, "trailing zeros"),
        ("n,dx\n1,250.1\n2,250.10\n", {"dx": [250.1, 250.1]}, "DOUBT: dx: values that differ only by a last zero"),
        ("n,price\n1,2.5\n2,2.50\n", {"price": [2.5, 2.5]}, "columns."),
        ('n,ticked\n1,1\n2,"2,3"\n', {"ticked": [1, 2.3]}, "DOUBT: ticked: ',' was read as a decimal mark"),
        ('n,litres\n1,1\n2,"7,3"\n', {"litres": [1, 7.3]}, "decimal comma."),
        ("day,n\n18/09/2567,4\n", {"n": [4]}, "DOUBT: day: the years were kept as written, but may be Buddhist"),
        ("day,n\n1403-06-28,4\n", {"n": [4]}, "Persian"),
        ("name,dob\na,15/03/67\n", {"name": ["a"]}, "DOUBT: dob: some births are in the future"),
        ("cusip,n\n12345E107,1\n594918104,2\n", {"cusip": ["12345E107", "594918104"]}, "may be a code"),
        ("ad,n\na,1\nb,2\nTotal: Ads,3\nTotal: Account,3\n", {"n": [1, 2, 3]}, "DOUBT: kept what may be totals"),
        ("order id,n\n1.23457E+11,4\n", {"n": [4]}, "DOUBT: order id: codes such as"),
    ],
)
def test_exporters_habits_are_read_or_doubted(read, content, wanted, said):
    frame, line = read(content)
    assert {name: [None if cell != cell else cell for cell in frame[name]] for name in wanted} == wanted
    assert said in line
    assert ("DOUBT" in line) == ("DOUBT" in said or said == "Persian")


@pytest.mark.parametrize("dtype", [None, float])
@pytest.mark.parametrize(
    ("written", "given", "wanted"),
    [
        (["1.50", "-999.00"], -999, [1.5, None]),
        (["3", "-999"], [-999.0], [3, None]),
        (["1,5", "-9,9"], {"v": ["-9.9"]}, [1.5, None]),
        (["1.000", "1", "2,5"], [1], [1000, None, 2.5]),
    ],
)
def test_number_given_as_missing_is_missing_however_it_is_written(column, written, given, wanted, dtype):
    assert column(written, sep=";", na_values=given, dtype=dtype and {"v": dtype})[0] == wanted
