"""What the host knows by itself: that an upload was replaced, or that no code so much as named it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from cloche.core.executions import Execution
from cloche.core.files import ContainerFile
from cloche.guard.caveats.disclosure import names
from cloche.guard.caveats.lineage import Flaw, Read, lineage_in
from cloche.guard.caveats.wording import plain_name

_MAX_UPLOADS = 200
_NO_READING = re.compile(r"^[ \t]*+#.*|[ \t]#[^'\"\n]*+$|^[ \t]*+print\(f?(['\"])[^'\"\n{]*+\1[^(\n]*+$", re.MULTILINE)
_FINDS_FILES = re.compile(
    r"\b(?:r?glob|iglob|listdir|scandir|iterdir|walk|import_module)\b|\*\.\w|/\*|\}\.\w{2,7}['\"]"
)
_OPENS_FILES = re.compile(
    r"\b(?:open|read_\w+|scan_\w+|load\w*|genfromtxt|connect|\w*Reader|Document|\w+File)\(|^\s*[!%]", re.M
)
_THE_UPLOAD = re.compile(
    r"\b(?:upload|attach)\w*|\b(?:th(?:e|is)|my|our) (?:file|data ?set|data|spreadsheet|csv)\b", re.I
)


def replaced(reads: Sequence[Read], files: Sequence[ContainerFile], runs: Sequence[Execution]) -> Iterator[Flaw]:
    """An attachment's name holds its id, so a second one of the same name stands beside the first."""
    uploads = [file for file in files if file.source == "user"]
    for read in reads:
        for file in uploads:
            if plain_name(file.name) != plain_name(read.name) or not _differs(read, file):
                continue
            if any(each.name == file.name and not _differs(each, file) for each in reads):
                continue  # the result rests on both versions, as a comparison does
            older = [each for each in uploads if each.name == read.name]
            if file.name == read.name or (older and file.created_at > read.read_at and not _is_named(file, runs)):
                yield Flaw("replaced", file=file.name)


def _differs(read: Read, file: ContainerFile) -> bool:
    if read.sha256 and file.sha256:
        return read.sha256 != file.sha256
    return read.bytes != file.bytes or file.created_at > read.read_at


def _is_named(file: ContainerFile, runs: Sequence[Execution]) -> bool:
    return any(file.name in run.code for run in runs)


def never_opened(
    question: str, answer: str, files: Sequence[ContainerFile], runs: Sequence[Execution], reads: Sequence[Read]
) -> Iterator[Flaw]:
    """The uploads that the question or the answer is about, and that no code of the conversation could have read."""
    uploads = [file for file in files if file.source == "user"][:_MAX_UPLOADS]
    if not uploads:
        return
    worked = [run for run in runs if not (run.error and run.error.name == "FileNotFoundError")]
    read = {plain_name(source.name) for run in runs for source in lineage_in(run.parts).sources}
    read |= {plain_name(source.name) for source in reads}
    code = "\n".join(_NO_READING.sub("", run.code) for run in worked)
    if _FINDS_FILES.search(code) or any(run.language == "shell" and "*" in run.code for run in worked):
        return
    nothing_read = not read and not _OPENS_FILES.search(code) and all(run.language == "python" for run in worked)
    for file in uploads:
        path = PurePosixPath(plain_name(file.name))
        if (
            str(path) in read
            or path.name in code
            or re.search(rf"(?:['\"/]|import |from ){re.escape(path.stem)}(?:['\"]|\s)", code)
        ):
            continue
        is_named = any(_has_name(text, path.name) for text in (question, answer))
        is_meant = names(question, path.stem) and len(path.stem) > 3
        if is_named or (nothing_read and (is_meant or (len(uploads) == 1 and _THE_UPLOAD.search(question)))):
            yield Flaw("never_opened", file=file.name)


def _has_name(text: str, name: str) -> bool:
    """Unless it is named only to be set aside, as in "ignore old.csv"."""
    set_aside = r"(?:ignor\w+|not|n't use|without|instead of|apart from|than|besides|forget)\W+(?:\w+\W+){0,2}$"
    found = re.finditer(rf"(?<![\w.-]){re.escape(name)}(?!\w)", text, re.IGNORECASE)
    return any(
        not re.search(set_aside, text[max(0, each.start() - 60) : each.start()], re.IGNORECASE) for each in found
    )
