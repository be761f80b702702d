"""The text of a report that code wrote, so that the host can trace its figures. A table comes as Markdown rows."""

import json
import re
import zipfile
from collections.abc import Iterator
from html.parser import HTMLParser
from pathlib import Path
from xml.etree import ElementTree

_OFFICE_TEXT = re.compile(
    r"word/(?:document|header|footer|footnotes|endnotes)\d*\.xml|ppt/(?:slides|notesSlides)/\w+\.xml"
)
_BLOCKS = re.compile("p|div|li|h[1-6]|br|hr|d[dt]|caption|figcaption|blockquote|pre|section|header|footer|title|text")
_MAX_ROWS = 200
"""Of each table. Rows that were typed are few, and a long table would use up the room for the prose after it."""


def main(paths: list[str], max_chars: int) -> None:
    """Prints one line of JSON for each file, as soon as it is read."""
    for path in map(Path, paths):
        try:
            lines, chars = [], 0
            for line in _lines_of(path):
                lines.append(line)
                if (chars := chars + len(line) + 1) > max_chars:
                    break
            text = "\n".join(lines)[:max_chars].encode(errors="replace").decode()
            reply = {"text": text, "whole": chars <= max_chars}
        except MemoryError:
            reply = {"text": "", "whole": False}
        except Exception:  # noqa: BLE001 - what no parser opens shows its reader no figure either
            reply = {"text": "", "whole": True}
        print(json.dumps(reply, ensure_ascii=False), flush=True)


def _lines_of(path: Path) -> Iterator[str]:
    if path.suffix == ".pdf":
        import pypdfium2

        for page in pypdfium2.PdfDocument(path):
            yield from page.get_textpage().get_text_bounded().splitlines()
    elif path.suffix in (".docx", ".pptx"):
        with zipfile.ZipFile(path) as package:
            for name in sorted(filter(_OFFICE_TEXT.fullmatch, package.namelist()), key=lambda name: (len(name), name)):
                yield from _office_lines(ElementTree.parse(package.open(name)).getroot())
    else:
        page_text = _PageText()
        page_text.feed(path.read_text(errors="replace"))
        page_text.close()
        yield from page_text.finish()


def _office_lines(element: ElementTree.Element) -> Iterator[str]:
    """Word and PowerPoint name their paragraphs, tables, rows and cells alike, in different namespaces."""
    match _tag(element):
        case "tbl":
            rows = element.findall("{*}tr")[:_MAX_ROWS]
            yield from _table([[_office_text(cell) for cell in row.findall("{*}tc")] for row in rows])
        case "p":
            yield _office_text(element).strip()
        case _:
            for child in element:
                yield from _office_lines(child)


def _office_text(element: ElementTree.Element) -> str:
    """A figure may be split over several runs, so those are joined with nothing between them."""
    gaps = {"p": " ", "tab": " ", "br": " "}
    return "".join(part.text or "" if _tag(part) == "t" else gaps.get(_tag(part), "") for part in element.iter())


def _tag(element: ElementTree.Element) -> str:
    return element.tag.rpartition("}")[2]


def _table(rows: list[list[str]]) -> Iterator[str]:
    for index, cells in enumerate(rows[:_MAX_ROWS]):
        yield f"| {' | '.join(' '.join(cell.replace('|', ' ').split()) for cell in cells)} |"
        if not index:
            yield "|---" * len(cells) + "|"
    yield ""


class _PageText(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self._lines = [""]
        self._rows: list[list[str]] = []
        self._is_code = False

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._is_code = tag in ("script", "style")
        if tag == "tr":
            self._rows.append([])
        elif tag in ("td", "th") and self._rows:
            self._rows[-1].append("")
        else:
            self._end_block(tag)

    def handle_endtag(self, tag: str) -> None:
        self._is_code = False
        self._end_block(tag)

    def handle_data(self, data: str) -> None:
        if not self._is_code:
            (self._rows[-1] if self._rows and self._rows[-1] else self._lines)[-1] += data

    def finish(self) -> list[str]:
        self._end_block("table")
        return [" ".join(line.split()) for line in self._lines]

    def _end_block(self, tag: str) -> None:
        if tag == "table":
            self._lines += [*_table(self._rows), ""]
            self._rows = []
        elif _BLOCKS.fullmatch(tag) and self._rows:
            self.handle_data(" ")
        elif _BLOCKS.fullmatch(tag):
            self._lines.append("")
