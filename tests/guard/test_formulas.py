"""Cells that a spreadsheet would run."""

import codecs

import pytest

from cloche.guard.files.formats.content import CHUNK_BYTES
from cloche.guard.files.formulas import escaped, has_formulas


def both(content):
    return has_formulas([content]), b"".join(escaped([content]))


@pytest.mark.parametrize(
    "cell", ["+B2*100", "-2*$B$2", "=1+1", '=HYPERLINK(""x"")', "@SUM(A1)", "+cmd|' /C calc'!A0", "-2+3+cmd|x", "\t=1"]
)
@pytest.mark.parametrize("form", ["{}", "a,{}\n", 'a;"{}"\r\n', "\ufeff{},b"])
def test_formula_is_found_and_disarmed(cell, form):
    disarmed = "\t'=1" if cell == "\t=1" else f"'{cell}"
    assert both(form.format(cell).encode()) == (True, form.format(disarmed).encode())


def test_numbers_phones_and_handles_are_left_alone():
    content = b"-5,-1.5e-3,+44 20 7946 0958,+1 (555) 010,@anna,-,-n/a,a=b,=,===\n"
    content += b"-1.5E+10,-2E5,-5 (est.),-12%,-5 EUR,-$5\n-5|a|-6\n"
    assert both(content) == (False, content)


@pytest.mark.parametrize("shift", range(-8, 3))
def test_formula_at_the_edge_of_a_chunk_is_disarmed_once(shift):
    start = b"x" * (CHUNK_BYTES + shift)
    assert both(start + b",@SUM(1),2\n") == (True, start + b",'@SUM(1),2\n")


def test_utf16_keeps_a_mark_by_which_a_spreadsheet_knows_its_encoding():
    assert both("é,=A1\n".encode("utf-16")) == (True, codecs.BOM_UTF8 + "é,'=A1\n".encode())
