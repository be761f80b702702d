import io
import zipfile

import openpyxl
import pytest


def html(rows):
    return "<table>" + "".join("<tr>" + "".join(f"<td>{cell}</td>" for cell in row) for row in rows)


def xml(rows):
    cells = ("".join(f'<Cell><Data Type="String">{cell}</Data></Cell>' for cell in row) for row in rows)
    table = "".join(f"<Row>{row}</Row>" for row in cells)
    space = "urn:schemas-microsoft-com:office:spreadsheet"
    return f'<Workbook xmlns="{space}"><Worksheet Name="s"><Table>{table}</Table></Worksheet></Workbook>'


@pytest.mark.parametrize("written", [html, xml])
@pytest.mark.parametrize(
    ("cell", "shown"),
    [
        ("123<sup>1</sup>", "123¹"),
        ("10<Sup>-3</Sup>", "10⁻³"),
        ("<sup><a>2</a></sup>45", "²45"),
        ("101<sub>2</sub>", "101₂"),
        ("<sup>(1)</sup>", "⁽¹⁾"),
        ("about 12<sup>3</sup>", "about 12³"),
        ('7<span style="vertical-align: super">1</span>', "7¹"),
    ],
)
def test_a_raised_or_lowered_mark_does_not_join_a_number(read, written, cell, shown):
    frame, line = read(written([["town", "people"], ["a", 5], ["b", cell], ["c", 6]]), "t.xls")
    assert frame["people"].tolist() == ["5", shown, "6"]
    assert f"DOUBT: people: kept as text: 1 of 3 values is no number ({shown!r})" in line


@pytest.mark.parametrize("inline", [False, True])
def test_a_raised_digit_in_xlsx_does_not_join_a_number(read, inline):
    marked = "<r><t>{}</t></r><r><rPr><vertAlign val='superscript'/></rPr><t>{}</t></r>".format
    texts = {"C2": marked(2020, 2), "C3": "<t>1231</t>", "C4": marked(123, 1)}
    book = openpyxl.Workbook()
    for row in [[], [None, "town", 0], [None, "a", 0], [None, "b", 0], [None, "c", 6]]:
        book.active.append(row)
    book.save(saved := io.BytesIO())
    with zipfile.ZipFile(saved) as archive:
        parts = {name: archive.read(name).decode() for name in archive.namelist()}
    sheet, strings = "xl/worksheets/sheet1.xml", "xl/sharedStrings.xml"
    for address, text in texts.items():
        shared = parts.get(strings, "<sst></sst>")
        parts[strings] = shared if inline else shared.replace("</sst>", f"<si>{text}</si></sst>")
        cell = f't="inlineStr"><is>{text}</is>' if inline else f't="s"><v>{shared.count("<si>")}</v>'
        parts[sheet] = parts[sheet].replace(f'"{address}" t="n"><v>0</v>', f'"{address}" {cell}')
    with zipfile.ZipFile(file := io.BytesIO(), "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)
    frame, line = read(file.getvalue(), "t.xlsx")
    assert frame.to_dict("list") == {"town": ["a", "b", "c"], "2020²": ["1231", "123¹", "6"]}
    assert "1 of 3 values is no number ('123¹')" in line


def test_marks_on_words_and_units_are_read_as_plain_text(read):
    frame, _ = read(html([["CO<sub>2</sub>", "km<sup>2</sup>"], ["1<sup>st</sup>", "5 m<sup>2</sup>"]]), header=0)
    assert frame.to_dict("list") == {"CO2": ["1st"], "km2": [5]}


def test_an_ampersand_is_itself_inside_and_outside_cdata(read):
    names = ["<![CDATA[R&D\n&amp; co]]>", "<!-- <![CDATA[ -->A & B", "C &amp; D", "<![CDATA[E & F]]>"]
    frame, _ = read(xml([["name", "n"], *([name, 1] for name in names)]), "t.xls")
    assert frame["name"].tolist() == ["R&D\n&amp; co", "A & B", "C & D", "E & F"]
