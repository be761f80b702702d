"""The allowed types, and what a file's name claims about it."""

import unicodedata
from enum import Enum


class Kind(Enum):
    """A media type, its name in a sentence, and its suffixes, the usual one first."""

    TEXT = ("text/plain", "text", "txt csv tsv json jsonl ndjson xml md py ipynb html htm svg")
    PDF = ("application/pdf", "a PDF", "pdf")
    DOCX = ("application/vnd.openxmlformats-officedocument.wordprocessingml.document", "a Word document", "docx")
    PPTX = ("application/vnd.openxmlformats-officedocument.presentationml.presentation", "a PowerPoint file", "pptx")
    XLSX = ("application/vnd.openxmlformats-officedocument.spreadsheetml.sheet", "an Excel workbook", "xlsx")
    XLS = ("application/vnd.ms-excel", "an Excel 97 workbook", "xls")
    ODS = ("application/vnd.oasis.opendocument.spreadsheet", "an OpenDocument spreadsheet", "ods")
    PARQUET = ("application/vnd.apache.parquet", "a Parquet file", "parquet")
    ARROW = ("application/vnd.apache.arrow.file", "an Arrow file", "arrow feather arrows")
    NUMPY = ("application/x-npy", "a NumPy array", "npy")
    SQLITE = ("application/vnd.sqlite3", "a SQLite database", "sqlite sqlite3")
    PNG = ("image/png", "a PNG image", "png")
    JPEG = ("image/jpeg", "a JPEG image", "jpg jpeg")
    GIF = ("image/gif", "a GIF image", "gif")
    WEBP = ("image/webp", "a WebP image", "webp")
    TIFF = ("image/tiff", "a TIFF image", "tiff tif")
    ZIP = ("application/zip", "a ZIP archive", "zip npz")
    TAR = ("application/x-tar", "a tar archive", "tar")
    GZIP = ("application/gzip", "a gzip file", "gz tgz")

    def __init__(self, media_type: str, noun: str, suffixes: str) -> None:
        self.media_type = media_type
        self.noun = noun
        self.suffixes = suffixes.split()


IMAGES = frozenset({Kind.PNG, Kind.JPEG, Kind.GIF, Kind.WEBP, Kind.TIFF})
OFFICE = frozenset({Kind.DOCX, Kind.PPTX, Kind.XLSX, Kind.ODS})

_BY_SUFFIX = {suffix: kind for kind in Kind for suffix in kind.suffixes}
# Mix-ups so common that every reader copes: web exports call HTML and CSV ".xls", and browsers unpack downloads.
_TOLERATED = {
    Kind.XLS: frozenset({Kind.TEXT, Kind.XLSX}),
    Kind.XLSX: frozenset({Kind.XLS}),
    Kind.ZIP: OFFICE,
    Kind.TAR: frozenset({Kind.GZIP}),
    Kind.GZIP: frozenset({Kind.TAR}),
} | dict.fromkeys(IMAGES, IMAGES)

_TEXT_TYPES = {
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "json": "application/json",
    "geojson": "application/geo+json",
    "jsonl": "application/x-ndjson",
    "ndjson": "application/x-ndjson",
    "ipynb": "application/x-ipynb+json",
    "xml": "application/xml",
    "yaml": "application/yaml",
    "yml": "application/yaml",
    "md": "text/markdown",
    "py": "text/x-python",
    "html": "text/html",
    "htm": "text/html",
    "svg": "image/svg+xml",
}


def suffix_of(name: str) -> str:
    """The suffix that a desktop would act on: Windows drops trailing dots, spaces and a stream's name."""
    base = unicodedata.normalize("NFKC", name).replace("\\", "/").rpartition("/")[2]
    visible = "".join(letter for letter in base if letter.isprintable()).rstrip(". ")
    return visible.rpartition(".")[2].partition(":")[0].lower() if "." in visible else ""


def claimed_kind(name: str) -> Kind | None:
    return _BY_SUFFIX.get(suffix_of(name))


def fits_name(kind: Kind, name: str) -> bool:
    claimed = claimed_kind(name)
    return claimed is None or claimed is kind or kind in _TOLERATED.get(claimed, ())


def media_type_of(kind: Kind, name: str) -> str:
    """Text has no structure to tell its sorts apart, so there alone the name decides."""
    return _TEXT_TYPES.get(suffix_of(name), kind.media_type) if kind is Kind.TEXT else kind.media_type
