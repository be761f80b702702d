"""Text that starts with "=" is found in a file of any allowed format, and nothing else is."""

import bz2
import csv
import gzip
import io
import json
import lzma
import sqlite3
import tarfile
import zipfile
from html import escape

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pytest
import xlwt
from hypothesis import given
from hypothesis import strategies as st

from cloche.guest.formulas import scanning

TEXTS = ["=B2*100", '=HYPERLINK("http://x/?a=1&b=<é>", "Köln; a, b")', "=" + "A1+" * 40 + "1"]
FRAME = pd.DataFrame({"name": TEXTS, "n": [1, 2, 3]})


def holds(content, texts, name="a"):
    keys = set(scanning.keys_in(io.BytesIO(content), name))
    assert not (keys and scanning.is_plainly_free(io.BytesIO(content)))
    return [not keys.isdisjoint(scanning.keys_of_text(text)) for text in texts]


def written(write):
    write(file := io.BytesIO())
    return file.getvalue()


def workbook(file):
    book = openpyxl.Workbook()
    for row, text in enumerate(TEXTS, 1):
        book.active.cell(row, 1, text).data_type = "s"
    book.active["B1"], book.active["B2"] = "=SUM(A1:A2)", "=A1>=B2"
    book.save(file)


def old_workbook(file):
    book = xlwt.Workbook()
    sheet = book.add_sheet("a")
    for row, text in enumerate(TEXTS):
        sheet.write(row, 0, text)
    book.save(file)


def zipped(name, content):
    with zipfile.ZipFile(file := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr(name, content)
    return file.getvalue()


def tarred(file):
    member = tarfile.TarInfo("a.parquet")
    member.size = len(content := FRAME.to_parquet())
    with tarfile.open(fileobj=file, mode="w:gz") as archive:
        archive.addfile(member, io.BytesIO(content))


def database():
    FRAME.to_sql("a b", connection := sqlite3.connect(":memory:"))
    return connection.serialize()


def arrow_stream(file):
    table = pa.table({"rows": [[{"name": text}] for text in TEXTS]})
    with pa.ipc.new_stream(file, table.schema) as writer:
        writer.write(table)


RUNS = "".join(f"<w:p><w:r><w:t>=</w:t></w:r><w:r><w:rPr/><w:t>{escape(t[1:])}</w:t></w:r></w:p>" for t in TEXTS)
SAVED = {
    "csv": FRAME.to_csv().encode(),
    "cp1252": FRAME.to_csv(sep=";").encode("cp1252"),
    "utf-16": FRAME.to_csv(sep="\t").encode("utf-16"),
    "json": FRAME.to_json().encode(),
    "gson": json.dumps(TEXTS).replace("=", "\\u003d").encode(),
    "html": FRAME.to_html().encode(),
    "gzip": gzip.compress(FRAME.to_csv().encode()),
    "bzip2": bz2.compress(FRAME.to_csv().encode()),
    "xz": lzma.compress(FRAME.to_csv().encode()),
    "zstd": pa.compress(FRAME.to_csv().encode(), "zstd", asbytes=True),
    "xlsx": written(workbook),
    "xlsx in zip": zipped("a.xlsx", written(workbook)),
    "xls": written(old_workbook),
    "docx": zipped("word/document.xml", RUNS),
    "parquet": FRAME.astype({"name": "category"}).to_parquet(),
    "parquet in tgz": written(tarred),
    "feather": written(FRAME.to_feather),
    "arrow stream": written(arrow_stream),
    "sqlite": database(),
    "npz": written(lambda file: np.savez(file, np.array(TEXTS))),
}


@pytest.mark.parametrize("saving", SAVED)
def test_text_is_found_however_it_was_saved(saving):
    assert holds(SAVED[saving], TEXTS) == [True] * 3
    assert holds(SAVED[saving], ["=B2", "=B2*10", "=B2*1000", "=SUM(A1:A2)", "=A1>=B2", "=1"]) == [False] * 6


@pytest.mark.parametrize("codec", ["uncompressed", "zlib"])
def test_format_that_cannot_be_searched_is_never_taken_for_free_of_such_text(codec):
    content = written(lambda file: FRAME.to_orc(file, engine_kwargs={"compression": codec}))
    assert not scanning.is_plainly_free(io.BytesIO(content))
    with pytest.raises(ValueError, match="cannot be searched"):
        holds(content, TEXTS)
    assert holds(b"ORCID,DUCK\n1,=B2\n", ["=B2"]) == [True]


def test_text_is_known_after_ordinary_cleaning():
    cleaned = ["=Sum(A1)", "=SUM(A1)", "=sum(a1) (copy)", "=b1"]
    assert holds(b"a,b\n  =sum(a1) ,x;=b1\n", cleaned) == [True] * 4


def test_text_on_several_lines_is_found():
    assert holds(b'a\n"=\r\nSUM(A1,\r\nB1)"\n', ["=\nSUM(A1,\nB1)", "=\nA1"]) == [True, False]


def test_a_sign_inside_a_value_or_a_script_starts_no_text():
    assert holds(b"url,note\nhttp://x/?q=A1,x==A1\n", ["=A1"]) == [False]
    assert holds(b'sheet["B1"] = "=A1"\n', ["=A1"], "report.py") == [False]


def test_text_across_the_edge_of_a_chunk_is_found():
    assert holds(b"x" * (4 * 2**20 - 4) + b",=B2*100\n", ["=B2*100"]) == [True]


@given(st.text("AB1(),;\t\n\"' é&<\\=+", max_size=90), st.sampled_from(",;\t|"))
def test_any_cell_is_found_in_csv_and_json(rest, separator):
    csv.writer(table := io.StringIO(), delimiter=separator).writerow(["a", text := f"=A{rest}", "n1"])
    assert holds(table.getvalue().encode(), [text]) == [True]
    assert holds(json.dumps({"a": text, "b": 1}).encode(), [text]) == [True]
