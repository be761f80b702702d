"""Reads the HTML table that many web applications export under the name `.xls`."""

import re

from .cells import Kind, kind_of
from .layout import Merge, find_layout, head_rows
from .options import Options
from .report import Doubt, Report, TableError
from .rows import Body
from .superscripts import text_in
from .workbooks import fill_merged, grid_of, position_of

_START = re.compile(
    r"\s*<(\?xml|!doctype|html|head|body|table|meta|div|style|!--|(\w+:)?Workbook\b)|\s*MIME-Version:", re.IGNORECASE
)
MAX_SPAN = 1000


def looks_like_markup(start: str) -> bool:
    return bool(_START.match(start.lstrip("\ufeff")))


def read_html(text: str, name: str, options: Options, report: Report) -> Body:
    import email.policy

    import lxml.html

    if text.lstrip("\ufeff \r\n")[:1] != "<":  # a "single file web page", which is packed like a mail
        parts = email.message_from_bytes(text.lstrip("\ufeff \r\n").encode(), policy=email.policy.default).walk()
        text = "".join(part.get_content() for part in parts if part.get_content_type() == "text/html") or "<p>"
    page = lxml.html.fromstring(text.encode(), parser=lxml.html.HTMLParser(encoding="utf-8"))
    tables = [table for table in page.xpath("//table[not(.//table)]") if table.xpath(".//td")]
    if not tables:
        raise TableError(f"{name} is a web page or XML with no HTML table in it. For XML, try pd.read_xml(path).")
    position = max(range(len(tables)), key=lambda at: len(tables[at].xpath(".//td")))
    if options.sheet is not None:
        position = position_of(options.sheet, [str(at) for at in range(len(tables))], name)
    elif len(tables) > 1:
        report.doubt(
            f"read the largest of {len(tables)} HTML tables, sheet={position}",
            fix="sheet= picks another",
            kind=Doubt.SHEETS,
        )
    report.note("an HTML table")
    for line_break in tables[position].iter("br"):
        line_break.tail = " " + (line_break.tail or "")
    rows = []
    merged_labels: list[Merge] = []
    covered: dict[int, int] = {}  # column to the last row that a cell above reaches down to
    for index, element in enumerate(tables[position].xpath(".//tr")):
        row: list[str] = []
        for cell in element.xpath("td|th"):
            while covered.get(len(row), -1) >= index:
                row.append("")
            across, down = (_span(cell.get(key, "1")) for key in ("colspan", "rowspan"))
            covered |= dict.fromkeys(range(len(row), len(row) + across), index + down - 1)
            shown = " ".join(text_in(cell).split())
            if down > 1 and kind_of(shown) not in (Kind.NUMBER, Kind.EMPTY):
                merged_labels.append(((index, len(row)), (index + down - 1, len(row))))
            row += [shown] + [""] * (across - 1)
        rows.append(row)
    layout = find_layout(rows[: head_rows(options)], options, report)
    fill_merged(rows, merged_labels, layout.start, report)
    return Body(grid_of(rows, layout.start), layout.labels)


def _span(text: str) -> int:
    return max(1, min(int(text), MAX_SPAN)) if text.isdecimal() and len(text) < 9 else 1
