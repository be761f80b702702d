"""Outlines of files that are not tables. With `rows` at 0 they hold headings and counts, and no excerpt."""

import ast
import contextlib
import itertools
import re
import sqlite3
import tarfile
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

from cloche.guest.tables.encoding import decode
from cloche.guest.tables.report import Report, counted
from cloche.guest.tables.source import encrypted

MAX_ENTRIES = 20
MAX_ENTRY_CHARS = 80
MAX_EXCERPT_CHARS = 240
_MAX_TEXT_BYTES = 4 << 20
_PAGES_LOOKED_AT = 3


def pdf(path: Path, rows: int) -> dict[str, Any]:
    import pypdfium2

    try:
        document = pypdfium2.PdfDocument(path)
    except pypdfium2.PdfiumError as error:
        if "password" in str(error).lower():
            raise encrypted(path.name) from None
        raise
    pages = range(min(len(document), _PAGES_LOOKED_AT))
    words = " ".join(document[page].get_textpage().get_text_bounded() for page in pages)
    scanned = "" if words.strip() else "; its first pages hold no text, so it may be a scan, and there is no OCR"
    bookmarks = (mark.get_title() for mark in document.get_toc(max_depth=2))
    return _outline("pdf", f"PDF, {counted(len(document), 'page')}{scanned}", bookmarks, words, rows)


def word(path: Path, rows: int) -> dict[str, Any]:
    import docx

    document = docx.Document(str(path))
    paragraphs = [paragraph for paragraph in document.paragraphs if paragraph.text.strip()]
    styled = (
        (paragraph.style.name or "" if paragraph.style else "", paragraph.text) for paragraph in paragraphs[:2000]
    )
    headings = (text for style, text in styled if style.startswith(("Heading", "Title")))
    summary = f"Word document, {counted(len(paragraphs), 'paragraph')}, {counted(len(document.tables), 'table')}"
    return _outline("docx", summary, headings, " ".join(paragraph.text for paragraph in paragraphs[:20]), rows)


def slides(path: Path, rows: int) -> dict[str, Any]:
    import pptx

    deck = list(pptx.Presentation(str(path)).slides)
    shapes = [shape for slide in deck for shape in slide.shapes]
    titles = (slide.shapes.title.text for slide in deck if slide.shapes.title is not None)
    tables = sum(getattr(shape, "has_table", False) for shape in shapes)
    words = " ".join(shape.text_frame.text for shape in shapes[:20] if shape.has_text_frame)
    return _outline(
        "pptx", f"PowerPoint, {counted(len(deck), 'slide')}, {counted(tables, 'table')}", titles, words, rows
    )


def text(path: Path, rows: int) -> dict[str, Any]:
    content, encoding, whole = _text_of(path)
    summary = f"Text, {'' if whole else 'over '}{counted(len(content.splitlines()), 'line')}"
    headings = re.findall(r"^#{1,3} +(.+)", content, re.MULTILINE) if path.suffix == ".md" else []
    return _outline("text", summary, headings, content, rows) | {"encoding": encoding}


def python(path: Path, rows: int) -> dict[str, Any]:
    """Parsed, never run."""
    content, encoding, _ = _text_of(path)
    summary = f"Python, {counted(len(content.splitlines()), 'line')}"
    try:
        module = ast.parse(content)
    except SyntaxError as error:
        module, summary = ast.parse(""), f"{summary}, with a syntax error at line {error.lineno}"
    return _outline("python", summary, _definitions(module), ast.get_docstring(module) or "", rows) | {
        "encoding": encoding
    }


def _definitions(module: ast.Module) -> Iterator[str]:
    for node in module.body:
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef):
            names = [argument.arg for argument in (*node.args.posonlyargs, *node.args.args, *node.args.kwonlyargs)]
            yield f"def {node.name}({', '.join(names)})"
        elif isinstance(node, ast.ClassDef):
            yield f"class {node.name}"
        elif isinstance(node, ast.Assign):
            yield from (target.id for target in node.targets if isinstance(target, ast.Name))


def archive(kind: str, members: Sequence[tuple[str, int]]) -> dict[str, Any]:
    entries = (f"{name} ({size} bytes)" for name, size in members)
    return _outline(kind, f"{kind.upper()} archive, {counted(len(members), 'file')}", entries, "", 0)


def tar(path: Path) -> dict[str, Any]:
    with tarfile.open(path) as packed:
        return archive("tar", [(member.name, member.size) for member in packed if member.isfile()])


def database(path: Path) -> dict[str, Any]:
    query = """SELECT m.name || '(' || group_concat(c.name, ', ') || ')'
        FROM sqlite_master m, pragma_table_info(m.name) c WHERE m.type = 'table' GROUP BY m.name"""
    with contextlib.closing(sqlite3.connect(f"{path.absolute().as_uri()}?immutable=1", uri=True)) as connection:
        tables = [row[0][:600] for row in connection.execute(query)]
    outline = tables[:MAX_ENTRIES] + ["…"] * (len(tables) > MAX_ENTRIES)
    return {"kind": "sqlite", "summary": f"SQLite, {counted(len(tables), 'table')}", "outline": outline}


def array(path: Path) -> dict[str, Any]:
    import numpy as np

    values = np.load(path, mmap_mode="r")
    return {"kind": "numpy", "summary": f"NumPy array, shape {values.shape}, {values.dtype}"[:600]}


def image(path: Path) -> dict[str, Any]:
    import PIL.Image

    with PIL.Image.open(path) as picture:
        return {"kind": "image", "summary": f"{picture.format} image, {picture.width} by {picture.height} pixels"}


def _text_of(path: Path) -> tuple[str, str, bool]:
    """Its start, its encoding, and whether that is all of it."""
    with path.open("rb") as file:
        start = file.read(_MAX_TEXT_BYTES)
        whole = not file.read(1)
    content, encoding = decode(start, path.name, None, Report())
    return content, encoding, whole


def _outline(kind: str, summary: str, entries: Iterable[str], words: str, rows: int) -> dict[str, Any]:
    listed = [
        _clipped(entry, MAX_ENTRY_CHARS) for entry in itertools.islice(filter(str.strip, entries), MAX_ENTRIES + 1)
    ]
    if len(listed) > MAX_ENTRIES:
        listed[-1] = "…"
    excerpt = _clipped(words[: MAX_EXCERPT_CHARS * 20], MAX_EXCERPT_CHARS) if rows else ""
    return {"kind": kind, "summary": summary, "outline": listed, "excerpt": excerpt}


def _clipped(words: str, limit: int) -> str:
    words = " ".join(words.split())
    # Never inside a number: a profile counts as evidence.
    return words if len(words) <= limit else words[:limit].rstrip("0123456789.,") + "…"
