"""Small well-formed files, and the parts to spoil them with. The standard library is enough to build them."""

import gzip
import io
import sqlite3
import struct
import tarfile
import zipfile
import zlib

CSV = b"city,amount\nBonn,12\nKiel,30\n"
ELF = b"\x7fELF\x02\x01\x01" + bytes(200)
PE = (
    b"MZ".ljust(0x3C, b"\0")
    + b"\x80\0\0\0"
    + b"This program cannot be run in DOS mode".ljust(64)
    + b"PE\0\0"
    + bytes(99)
)
TOKEN = "gh" + "p_" + "FAKE" * 9
END_OF_CHAIN, FREE = 0xFFFFFFFE, 0xFFFFFFFF


def zipped(members, method=zipfile.ZIP_DEFLATED):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items() if isinstance(members, dict) else members:
            archive.writestr(zipfile.ZipInfo(name) if isinstance(name, str) else name, content, method)
    return file.getvalue()


def tarred(members, form=tarfile.PAX_FORMAT, **fields):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w", format=form) as archive:
        for name, content in members.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            for field, value in fields.items():
                setattr(entry, field, value)
            archive.addfile(entry, io.BytesIO(content))
    return file.getvalue()


def xlsx(parts=()):
    return zipped({"[Content_Types].xml": "<Types/>", "xl/workbook.xml": "<workbook/>", **dict(parts)})


def ods(parts=()):
    media_type = "application/vnd.oasis.opendocument.spreadsheet"
    return zipped({"mimetype": media_type, "META-INF/manifest.xml": "<m/>", "content.xml": "<c/>", **dict(parts)})


def png(note=b""):
    def chunk(tag, data):
        return struct.pack(">I", len(data)) + tag + data + struct.pack(">I", zlib.crc32(tag + data))

    pixels = chunk(b"IHDR", struct.pack(">IIB4x", 1, 1, 8)) + chunk(b"IDAT", zlib.compress(b"\0\0"))
    return b"\x89PNG\r\n\x1a\n" + pixels + chunk(b"noTe", note) + chunk(b"IEND", b"")


def compound(stream="Workbook", records=b"", others=()):
    """A compound file: the header, one table sector, one directory sector, and a stream of eight."""

    def entry(name, start=END_OF_CHAIN, size=0):
        return struct.pack("<64sH50xII4x", name.encode("utf-16-le"), 2 * len(name) + 2, start, size)

    header = struct.pack("<8s16x5H10xII12x2x", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1", 62, 3, 0xFFFE, 9, 6, 1, 1)
    header = header.ljust(68, b"\0") + struct.pack("<III", END_OF_CHAIN, 0, 0)
    table = struct.pack("<10I", 0xFFFFFFFD, END_OF_CHAIN, *range(3, 10), END_OF_CHAIN)
    directory = entry("Root Entry") + entry(stream, 2, 4096) + b"".join(map(entry, others))
    content = struct.pack("<HH16x", 0x809, 16) + records + struct.pack("<HH", 0x0A, 0)
    return (
        header.ljust(512, b"\xff") + table.ljust(512, b"\xff") + directory.ljust(512, b"\0") + content.ljust(4096, b"x")
    )


def npy(description="'<f8'", data=b"\x01" * 16):
    header = f"{{'descr': {description}, 'fortran_order': False, 'shape': (2,), }}\n".encode()
    return b"\x93NUMPY\x01\0" + struct.pack("<H", len(header)) + header + data


def sqlite(value="Bonn"):
    database = sqlite3.connect(":memory:")
    database.executescript("pragma page_size = 512; create table t (a)")
    database.execute("insert into t values (?)", (value,))
    database.commit()
    content = database.serialize()
    database.close()
    return content


def tiff():
    entries = struct.pack("<HHII", 273, 4, 1, 38) + struct.pack("<HHII", 279, 4, 1, 4)
    return b"II*\0" + struct.pack("<IH", 8, 2) + entries + bytes(4) + b"\x01\x02\x03\x04"


BINARY = {
    "a.png": png(),
    "a.jpg": b"\xff\xd8\xff\xe1\x00\x06\xff\xd9\x01\x02\xff\xda\x00\x02\x12\xff\x00\x34\xff\xd9",
    "a.gif": b"GIF89a\x01\0\x01\0\x80\0\0\0\0\0\xff\xff\xff,\0\0\0\0\x01\0\x01\0\0\x02\x02D\x01\0;",
    "a.webp": b"RIFF\x12\0\0\0WEBPVP8L\x06\0\0\0/\0\0\0\x10\x07",
    "a.tiff": tiff(),
    "a.pdf": b"%PDF-1.4\n1 0 obj\n<<>>\nendobj\nstartxref\n9\n%%EOF",
    "a.parquet": b"PAR1\x15\x04\x15\0\x19\x1c\x04\0\0\0PAR1",
    "a.arrow": b"ARROW1\0\0\xff\xff\xff\xff\x10\0\0\0\x04\0\0\0ARROW1",
    "a.npy": npy(),
    "a.sqlite": sqlite(),
    "a.xls": compound(),
    "a.xlsx": xlsx(),
    "a.ods": ods(),
    "a.zip": zipped({"a.csv": CSV, "b/c.png": png()}),
    "a.csv.gz": gzip.compress(CSV, mtime=0),
    "a.tar.gz": gzip.compress(tarred({"a.csv": CSV, "ü" * 80 + ".xlsx": xlsx()}), mtime=0),
    "a.tar": tarred({"a.csv": CSV, "b.zip": zipped({"a.csv": CSV})}),
}
