import io
from decimal import Decimal

import pandas as pd
import pytest

VISITS = pd.DataFrame({"day": ["13/01/2024", "14/01/2024", "15/01/2024"], "kg": [1.5, -999, 3], "n": [1, 2, 300]})


def stata(frame, **arguments):
    frame.to_stata(file := io.BytesIO(), write_index=False, **arguments)
    return file.getvalue()


def parquet(**columns):
    return pd.DataFrame(columns).to_parquet()


@pytest.fixture(params=[pd.DataFrame.to_parquet, stata])
def visits(request):
    return request.param(VISITS)


def test_names_missing_values_and_dates_are_applied(read, visits):
    frame, _ = read(visits, "t", names=["a", "b", "c"], na_values={"b": -999}, parse_dates=["a"])
    assert frame["a"].tolist() == list(pd.date_range("2024-01-13", periods=3))
    assert (frame["b"].sum(), frame["b"].count(), frame["c"].tolist()) == (4.5, 2, [1, 2, 300])


@pytest.mark.parametrize(
    ("arguments", "kept", "said"),
    [
        ({"skiprows": 1, "nrows": 1}, [2], "skipped the first 1 row"),
        ({"skipfooter": 2}, [1], "skipped the last 2 rows"),
        ({"skipfooter": 4}, [], "0 rows"),
        ({"skiprows": 1, "names": ["a", "b", "n"]}, [1, 2, 300], "counted the old names"),
        ({"sep": ";", "header": 0}, [1, 2, 300], "sep not used"),
        ({"header": 1}, [1, 2, 300], "DOUBT: header not used"),
    ],
)
def test_rows_skipped_and_arguments_unused_are_said(read, visits, arguments, kept, said):
    frame, line = read(visits, "t", **arguments)
    assert frame["n"].to_dict() == dict(enumerate(kept))
    assert said in line


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"dtype": {"kg": int}}, "fractions.*dtype=float"),
        ({"dtype": {"n": "int8"}}, "do not fit int8"),
        ({"names": ["a"]}, "names has 1 entries"),
        ({"parse_dates": ["when"]}, "no column 'when'"),
        ({"parse_dates": ["n"]}, "pd.to_datetime"),
    ],
)
def test_what_cannot_be_applied_is_refused(read, visits, arguments, message):
    with pytest.raises(ValueError, match=message):
        read(visits, "t", **arguments)


@pytest.mark.parametrize("values", [[Decimal("1.5")], pd.Categorical([1.5]), ["1.5"], [-0.5]])
def test_no_kind_of_fraction_is_cut(read, values):
    with pytest.raises(ValueError, match="fractions"):
        read(parquet(x=values), "t", dtype=int)


def test_a_small_type_does_not_wrap_numbers_in_text_files(read):
    with pytest.raises(ValueError, match="do not fit int8"):
        read("n\n1\n300\n", dtype="int8")


def test_dtype_converts_what_fits(read):
    content = parquet(a=[1.0, 2.0], b=["7", "about 8"], c=[str(2**60 + 1), "2"])
    frame, _ = read(content, "t", dtype={"a": int, "b": float, "c": int})
    assert frame.fillna(0).to_dict("list") == {"a": [1, 2], "b": [7, 0], "c": [2**60 + 1, 2]}


def test_missing_values_change_no_other_value(read):
    content = parquet(id=[2**60 + 1, -9], x=pd.array([0.5, -9.9], "float32"), tags=[[1, 2], [3]], code=["-9.0", "-9"])
    frame, _ = read(content, "t", na_values=[-9, -9.9])
    assert frame.count().tolist() == [1, 1, 2, 1]
    assert int(frame["id"][0]) == 2**60 + 1


def test_a_stored_index_can_be_parsed_as_dates(read):
    frame, _ = read(VISITS.set_index("day").to_parquet(), "t", parse_dates=["day"], skiprows=2)
    assert frame["n"].to_dict() == {pd.Timestamp("2024-01-15"): 300}


def test_a_count_of_days_is_not_given_an_origin_in_silence(read):
    frame, line = read(parquet(a=[45296], b=[20240105]), "t", parse_dates=["a", "b"])
    assert frame.iloc[0].tolist() == [pd.Timestamp("2024-01-05")] * 2
    assert "DOUBT: a: read as a spreadsheet's" in line
    with pytest.raises(ValueError, match="origin="):
        read(stata(pd.DataFrame({"a": [23380]})), "t", parse_dates=["a"])


def test_a_missing_code_that_has_a_label_is_a_doubt(read):
    content = stata(pd.DataFrame({"vote": [1, 9]}), value_labels={"vote": {1: "Yes", 9: "Refused"}})
    assert "DOUBT: vote: na_values was compared with the labels" in read(content, "t", na_values=9)[1]
    assert read(content, "t", na_values="Refused")[0]["vote"].value_counts().to_dict() == {"Yes": 1}
