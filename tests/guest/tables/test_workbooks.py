import bz2
import datetime
import io
import zipfile
from functools import partial

import openpyxl
import pandas as pd
import pytest
import xlwt
from msoffcrypto.format.ooxml import OOXMLFile

from cloche.guest.tables import TableError, read_table
from tests.guard import samples

ROWS = [["Sales"], [], ["postcode", "amount"], ["01067", 1.234], ["20095", 7]]
WANTED = {"postcode": ["01067", "20095"], "amount": [1.234, 7]}


def xlsx(merges=(), formats=(), **sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    for cells in merges:
        sheet.merge_cells(cells)
    for cell, number_format in formats:
        sheet[cell].number_format = number_format
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def xls(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("s")
    for index, row in enumerate(rows):
        for position, cell in enumerate(row):
            sheet.write(index, position, cell)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def ods(rows):
    def cell(value):
        typed = (
            'office:value-type="string"'
            if isinstance(value, str)
            else f'office:value-type="float" office:value="{value}"'
        )
        return f"<table:table-cell {typed}><text:p>{value}</text:p></table:table-cell>"

    table = "".join(f"<table:table-row>{''.join(map(cell, row))}</table:table-row>" for row in rows)
    with zipfile.ZipFile(saved := io.BytesIO(), "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest:manifest></manifest:manifest>")
        archive.writestr(
            "content.xml", f'<office:spreadsheet><table:table table:name="s">{table}</table:table></office:spreadsheet>'
        )
    return saved.getvalue()


def xml_workbook(rows):
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    sheet = f'<Worksheet ss:Name="s"><Table>{rows}</Table></Worksheet>'
    return f'<?xml version="1.0"?><Workbook xmlns="{space}" xmlns:ss="{space}">{sheet}</Workbook>'


@pytest.mark.parametrize(("name", "write"), [("t.xlsx", lambda rows: xlsx(s=rows)), ("t.xls", xls), ("t.ods", ods)])
def test_each_kind_of_workbook_is_read(read, name, write):
    frame, line = read(write(ROWS), name)
    assert frame.to_dict("list") == WANTED
    assert "DOUBT" not in line


def test_mislabelled_file_is_read_as_what_it_is(read):
    frame, line = read(xlsx(s=ROWS), "t.csv")
    assert frame.to_dict("list") == WANTED
    assert "it is a workbook, not .csv" in line
    assert "it is text, not .xls" in read("a\tb\n1\t2\n", "t.xls")[1]


def test_first_sheet_with_a_table_is_read_and_the_others_named(read, tmp_path):
    book = xlsx(Notes=[["Read me"], ["Twice"]], Data=ROWS, More=[["x"], [1]], Blank=[])
    frame, line = read(book, "t.xlsx")
    assert frame.to_dict("list") == WANTED
    assert "DOUBT: read sheet 'Data', not 'Notes', 'More', 'Blank'" in line
    for sheet in ("More", "more ", 2):
        assert read(book, "t.xlsx", sheet=sheet)[0].to_dict("list") == {"x": [1]}
    with pytest.raises(TableError, match="It has 'Notes', 'Data'"):
        read(book, "t.xlsx", sheet="Other")
    assert list(read_table(tmp_path / "t.xlsx", sheet_name=None)) == ["Notes", "Data", "More"]


def test_sheet_about_the_data_is_passed_over(read):
    frame, line = read(xlsx(Metadata=[["Publisher", "Us"], ["Updated", "May"]], Figures=ROWS), "t.xlsx")
    assert frame.to_dict("list") == WANTED
    assert "read sheet 'Figures', not 'Metadata'" in line


def test_merged_header_reaches_across_a_blank_row(read):
    rows = [["land", "care", "", "", ""], [], ["", "low", "mid", "high", "top"], ["a", 1, 2, 3, 4], ["b", 5, 6, 7, 8]]
    frame, _ = read(xlsx(merges=["A1:A3", "B1:E2"], s=rows), "t.xlsx")
    assert list(frame) == ["land", "care low", "care mid", "care high", "care top"]


def test_merged_headers_and_labels(read):
    rows = [
        ["Report"],
        ["region", 2023, None, 2024],
        [None, "n", "sum", "n", "sum"],
        ["N", 1, 2, 3, 4],
        [None, 5, 6, 7, 8],
    ]
    frame, _ = read(xlsx(merges=["A1:E1", "A2:A3", "B2:C2", "D2:E2", "A4:A5"], s=rows), "t.xlsx")
    assert list(frame) == ["region", "2023 n", "2023 sum", "2024 n", "2024 sum"]
    assert frame.values.tolist() == [["N", 1, 2, 3, 4], ["N", 5, 6, 7, 8]]


def merged_xls():
    book = xlwt.Workbook()
    sheet = book.add_sheet("s")
    for row, column, text in [(0, 0, "region"), (0, 1, "shop"), (0, 2, "budget"), (1, 1, "a"), (2, 1, "b")]:
        sheet.write(row, column, text)
    sheet.write_merge(1, 2, 0, 0, "N")
    sheet.write_merge(1, 2, 2, 2, 100)
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def merged_html():
    first = "<td rowspan=2>N<td>a<td rowspan=2>100"
    return f"<table><tr><th>region<th>shop<th>budget<tr>{first}<tr><td>b</table>"


def merged_xml():
    def row(*cells):
        return f"<Row>{''.join(f'<Cell {more}>{data}</Cell>' for more, data in cells)}</Row>"

    def text(value):
        return f'<Data ss:Type="String">{value}</Data>'

    down = 'ss:MergeDown="2"'
    rows = row(*(("", text(name)) for name in ("region", "shop", "budget")))
    rows += row((down, text("N")), ("", text("a")), (down, '<Data ss:Type="Number">100</Data>'))
    return xml_workbook(rows + row(('ss:Index="2"', text("b"))) + row())


@pytest.mark.parametrize("make", [merged_xls, merged_html, merged_xml])
def test_label_merged_down_is_repeated_and_a_number_is_not(read, make):
    frame, line = read(make(), "t.xls")
    assert frame.fillna({"budget": 0}).values.tolist() == [["N", "a", 100], ["N", "b", 0]]
    assert "1 merged label" in line


def test_lines_of_an_html_cell_do_not_run_together(read):
    frame, _ = read("<table><tr><th>name<th>net<br>price<tr><td>Al<br>Roe<td>5<tr><td>Bo<td>6</table>", "t.xls")
    assert frame.to_dict("list") == {"name": ["Al Roe", "Bo"], "net price": [5, 6]}


def test_typed_cells_keep_their_value_beside_text(read):
    day = datetime.datetime(2024, 2, 1)
    rows = [["n", "day", "code", "flag"], [1.234, day, 10115, True], ["2.000,5", "13.02.2024", "01067", "FALSE"]]
    frame, _ = read(xlsx(s=rows), "t.xlsx")
    assert frame.values.tolist() == [[1.234, day, "10115", True], [2000.5, pd.Timestamp("2024-02-13"), "01067", False]]


def test_zeros_that_only_a_format_shows_are_kept(read):
    frame, _ = read(xlsx(formats=[("A2", "00000")], s=[["zip", "n"], [1067, 1], [20095, 2]]), "t.xlsx")
    assert frame.zip.tolist() == ["01067", "20095"]


def test_formulas_without_results_and_errors_are_named(read, monkeypatch):
    monkeypatch.setenv("PATH", "")  # no LibreOffice
    _, line = read(xlsx(s=[["a", "b", "c"], [1, "=NO.SUCH(A2)", "#DIV/0!"], [2, 4, 5]]), "t.xlsx")
    assert "DOUBT: 1 formula saved without a result" in line
    assert "1 error cell" in line


def test_dates_that_a_spreadsheet_may_have_swapped_are_a_doubt(read):
    days = [datetime.date(2024, 2, 1), "13/01/2024", datetime.date(2024, 3, 1)]
    _, line = read(xlsx(s=[["day", "n"], *([day, 1] for day in days)]), "t.xlsx")
    assert "DOUBT: day: only the dates with a day over 12 are text" in line


STOCK = [["item", "qty", "cost"], ["bolt", 4, 1], ["nut", 6, 1], ["washer", 5, 1], ["Total", 9, 2]]


def filtered_xlsx():
    book = openpyxl.load_workbook(io.BytesIO(xlsx(s=STOCK)))
    book.active.row_dimensions[3].hidden = book.active.column_dimensions["C"].hidden = True
    book.save(saved := io.BytesIO())
    return saved.getvalue()


def filtered_ods():
    def cell(value):
        kind = f'"float" office:value="{value}"' if isinstance(value, int) else '"string"'
        return f"<table:table-cell office:value-type={kind}><text:p>{value}</text:p></table:table-cell>"

    starts = [f'<table:table-row table:visibility="{"filter" if "nut" in row else "visible"}">' for row in STOCK]
    rows = "".join(
        f"{start}{''.join(map(cell, row))}</table:table-row>" for start, row in zip(starts, STOCK, strict=True)
    )
    spaces = " ".join(
        f'xmlns:{name}="urn:oasis:names:tc:opendocument:xmlns:{name}:1.0"' for name in ("office", "table", "text")
    )
    table = f'<table:table table:name="s">{rows}</table:table>'
    return samples.ods({"content.xml": f"<office:document-content {spaces}>{table}</office:document-content>"})


def filtered_xml():
    def cell(value):
        return f'<Cell><Data ss:Type="{"Number" if isinstance(value, int) else "String"}">{value}</Data></Cell>'

    rows = "".join(f'<Row ss:Hidden="{int("nut" in row)}">{"".join(map(cell, row))}</Row>' for row in STOCK)
    title = '<Row><Cell ss:Index="2"><Data ss:Type="String">Nuts & bolts</Data></Cell></Row>'
    return xml_workbook(title + rows)


@pytest.mark.parametrize("make", [filtered_xlsx, filtered_ods, filtered_xml])
def test_hidden_rows_are_a_doubt_until_it_is_settled(read, make):
    frame, line = read(make(), "t")
    assert (frame.qty.tolist(), "DOUBT: 1 of 3 rows is hidden" in line) == ([4, 6, 5], True)
    assert ("cost: hidden" in line) == (make is filtered_xlsx)
    for hidden, wanted in ((True, [4, 6, 5]), (False, [4, 5])):
        frame, line = read(make(), "t", hidden=hidden)
        assert (frame.qty.tolist(), "DOUBT" in line) == (wanted, False)


@pytest.mark.parametrize("name", ["t.dta", "t.orc", "t.csv.zst", "t.csv.bz2"])
def test_other_formats_are_read_and_say_when_they_are_cut(read, name):
    wanted, file = pd.DataFrame({"item": ["bolt", "nut"] * 50, "qty": range(100)}), io.BytesIO()
    if ".csv" in name:
        file.write(
            (samples.zstd if name.endswith("zst") else partial(bz2.compress, compresslevel=1))(
                wanted.to_csv(index=False).encode()
            )
        )
    else:
        wanted.to_orc(file) if name.endswith("orc") else wanted.to_stata(file, write_index=False)
    assert read(file.getvalue(), name)[0].to_dict("list") == wanted.to_dict("list")
    with pytest.raises(TableError, match="truncated"):
        read(file.getvalue()[:-40], name)


def test_encrypted_and_truncated_workbooks_say_which(read):
    OOXMLFile(io.BytesIO(xlsx(s=ROWS))).encrypt("secret", locked := io.BytesIO())
    with pytest.raises(TableError, match="encrypted"):
        read(locked.getvalue(), "t.xlsx")
    for content in (xlsx(s=ROWS)[:-200], xls(ROWS)[:2000]):
        with pytest.raises(TableError, match="truncated"):
            read(content, "t.xlsx")


def test_encrypted_xls_is_not_called_damaged(read):
    # The record after the first becomes FILEPASS.
    with pytest.raises(TableError, match="is encrypted"):
        read(xls(ROWS).replace(b"\xe1\0\x02\0\xb0\x04", b"\x2f\0\x02\0\x01\0", 1), "t.xls")


def test_parquet_keeps_its_types_and_says_when_it_is_cut(read):
    content = pd.DataFrame({"code": ["1", "2"]}).to_parquet()
    assert read(content, "t.parquet")[0].code.tolist() == ["1", "2"]
    with pytest.raises(TableError, match="truncated"):
        read(content[:-20], "t.parquet")
