"""In a real container, uploaded text reaches a workbook as text, and a formula that was meant stays one."""

import io

import openpyxl
import pytest

import cloche

TABLE = b"name,n\n=B2*100,1\n{=A1},2\n"
PRELUDE = "import csv, os, openpyxl, pandas as pd, xlsxwriter\nrows = list(csv.reader(open('d.csv')))"
WAYS = {
    "pandas, openpyxl": "read_table('d.csv').assign(f='=B2*3').to_excel('o.xlsx', engine='openpyxl')",
    "pandas, xlsxwriter": "pd.read_csv('d.csv').assign(f='=B2*3').to_excel('o.xlsx', engine='xlsxwriter')",
    "openpyxl": "b = openpyxl.Workbook(); s = b.active\n[*map(s.append, rows)]\ns['C2'] = '=B2*3'\nb.save('o.xlsx')",
    "streamed": "b = openpyxl.Workbook(True); s = b.create_sheet()\ns.append([rows[1][0], '=B2*3']); b.save('o.xlsx')",
    "xlsxwriter": (
        "with xlsxwriter.Workbook('o.xlsx') as b:\n"
        "    b.add_worksheet().write_row(0, 0, [rows[1][0], rows[2][0], '=B2*3'])"
    ),
    "polars": (
        "import polars as pl\nwith xlsxwriter.Workbook('o.xlsx') as b:\n"
        "    pl.read_csv('d.csv').write_excel(b, 'a'); b.get_worksheet_by_name('a').write('E1', '=B2*3')"
    ),
    "a script": (
        "open('s.py', 'w').write(\"import pandas; pandas.read_csv('d.csv').assign(f='=B2*3').to_excel('o.xlsx')\")\n"
        "assert os.system('python s.py') == 0"
    ),
}


@pytest.fixture
def container(server):
    with cloche.connect(server.url, server.key) as interpreter:
        made = interpreter.container()
        yield made
        made.delete()


def run(container, code):
    execution = container.run(code)
    assert execution.error is None, execution.error
    return execution


def cells(container, name="o.xlsx"):
    """Those that look like a formula, each with whether it is one."""
    rows = openpyxl.load_workbook(io.BytesIO(container.read(name))).active.iter_rows()
    signed = (cell for row in rows for cell in row if cell.data_type == "f" or str(cell.value).startswith("="))
    return {(cell.value, cell.data_type == "f") for cell in signed}


def test_every_writer_keeps_uploaded_text_and_the_formula_that_code_wrote(container):
    container.upload(TABLE, "d.csv")
    run(container, PRELUDE)
    for way, code in WAYS.items():
        assert "written as text" in run(container, code).stderr, way
        assert cells(container) == {("=B2*100", False), ("=B2*3", True)}, way


def test_code_may_write_the_very_formula_that_an_upload_has_as_text(container):
    container.upload(TABLE, "d.csv")
    run(container, PRELUDE)
    code = """
b = openpyxl.Workbook(); s = b.active
s.append([rows[1][0], "=B2*100"])
s["C1"] = f"=B{len(rows) - 1}*100"
s["D1"] = rows[1][0]
[cell.data_type for cell in s[1]]"""
    assert run(container, code).result == "['s', 'f', 'f', 's']"


def test_it_outlasts_a_rollback_the_upload_and_hibernation(container):
    container.upload(TABLE, "d.csv")
    assert container.run("import os; os.abort()").status == "crashed"
    run(container, "import os; df = read_table('d.csv'); os.remove('d.csv')")
    container.run("os.abort()")
    container.hibernate()
    run(container, "df.assign(f='=B2*3').to_excel('o.xlsx')")
    assert cells(container) == {("=B2*100", False), ("=B2*3", True)}


def test_an_uploaded_workbook_keeps_its_formulas_and_its_text(container):
    book = openpyxl.Workbook()
    book.active.append(["=A2+1", "=B2*100"])
    book.active["B1"].data_type = "s"
    book.save(file := io.BytesIO())
    container.upload(file, "in.xlsx")
    code = """
import openpyxl
old, new = openpyxl.load_workbook("in.xlsx"), openpyxl.Workbook()
for row in old.active.values: new.active.append(row)
old.save("same.xlsx"); new.save("o.xlsx")"""
    run(container, code)
    assert cells(container) == cells(container, "same.xlsx") == {("=A2+1", True), ("=B2*100", False)}


@pytest.mark.parametrize(
    ("then", "name", "sure"),
    [
        ("pass", "o.xlsx", True),
        ("os.rename('d.xls', 'moved')", "o.xlsx", True),
        ("pass", "d.xls", True),
        ("os.remove('d.xls')", "o.xlsx", False),
    ],
)
def test_a_large_upload_is_read_late_and_its_text_is_safe_even_if_it_is_gone(container, then, name, sure):
    container.upload(TABLE + b"a,1\n" * 100_000, "d.xls")
    run(container, f"import os, pathlib; df = read_table('d.xls', nrows=1); {then}")
    run(container, f"df.assign(f='=B2*3').to_excel(pathlib.Path({name!r}), engine='openpyxl')")
    assert cells(container, name) == {("=B2*100", False), ("=B2*3", sure)}


def test_plain_uploads_leave_no_trace_and_change_no_formula(container):
    container.upload(b"a\n1\n", "d.csv")
    execution = run(container, "import os; read_table('d.csv').assign(f='=A2').to_excel('o.xlsx')")
    assert (execution.stderr, cells(container)) == ("", {("=A2", True)})
    assert run(container, "os.path.exists(os.path.expanduser('~/.cloche'))").result == "False"
