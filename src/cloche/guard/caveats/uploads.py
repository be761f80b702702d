"""What the host knows by itself: that an upload was replaced, or that no code so much as named it."""

import re
from collections.abc import Iterator, Sequence
from pathlib import PurePosixPath

from cloche.core.executions import Execution
from cloche.core.files import ContainerFile
from cloche.guard.caveats.disclosure import names
from cloche.guard.caveats.lineage import Flaw, Read, lineage_in
from cloche.guard.caveats.wording import plain_name
from cloche.guard.claims.profiles import Facts, columns_of
from cloche.guard.draft import Draft

_MAX_UPLOADS = 200
_MAX_CODE_CHARS = 200_000
_MAKES_DATA = re.compile(r"\brandom\b|\b(?:DataFrame|Series|array)\(\s*[\[{]")
_DICT_KEY = re.compile(r"['\"](\w{2,40})['\"]: ")
_NO_READING = re.compile(
    r"^[ \t]*+#.*|[ \t]#[^'\"\n]{0,300}+$|^[ \t]*+print\(f?(['\"])[^'\"\n{]*+\1[^(\n]*+$", re.MULTILINE
)
_FINDS_FILES = re.compile(
    r"\b(?:r?glob|iglob|listdir|scandir|iterdir|walk|import_module)\b|\*\.\w|/\*|\}\.\w{2,7}['\"]"
)
_OPENS_FILES = re.compile(
    r"\b(?:open|read_\w+|scan_\w+|load\w*|genfromtxt|connect|\w*Reader|Document|\w+File)\(|^[ \t]*+[!%]", re.M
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


def never_opened(draft: Draft, reads: Sequence[Read]) -> Iterator[Flaw]:
    """The uploads that the answer is about, and that no code of the conversation could have read."""
    runs = [*draft.earlier, *draft.executions]
    uploads = [file for file in draft.files if file.source == "user"][:_MAX_UPLOADS]
    worked = [run for run in runs if not (run.error and run.error.name == "FileNotFoundError")]
    code = "\n".join(_NO_READING.sub("", run.code[: _MAX_CODE_CHARS + 1]) for run in worked) if uploads else ""
    if len(code) > _MAX_CODE_CHARS:
        return
    if not uploads or _FINDS_FILES.search(code) or any(run.language == "shell" and "*" in run.code for run in worked):
        return
    read = {plain_name(each.name) for each in (*reads, *(one for run in runs for one in lineage_in(run.parts).sources))}
    unread = [file for file in uploads if plain_name(file.name) not in read and not _is_in(code, _path(file))]
    asked = [file for file in uploads if _has_name(draft.question, _path(file).name)]
    made_up = _MAKES_DATA.search(code)
    if not made_up and max((run.number for run in runs), default=0) > len(runs):
        return  # the container has run code that is not here
    if asked:  # a question may list more files than it needs
        about = asked if made_up or all(file in unread for file in asked) else []
    elif read or len(unread) < len(uploads) or _OPENS_FILES.search(code) or any(r.language == "shell" for r in worked):
        about = []
    else:
        about = [file for file in uploads if _is_meant(_path(file), draft)]
        imitated = made_up and _has_columns_of(code, draft.profiles)
        about = about or (uploads if len(uploads) == 1 and (imitated or _THE_UPLOAD.search(draft.question)) else [])
    yield from (Flaw("never_opened", file=file.name) for file in about if file in unread)


def _path(file: ContainerFile) -> PurePosixPath:
    return PurePosixPath(plain_name(file.name))


def _is_in(code: str, path: PurePosixPath) -> bool:
    as_stem = rf"(?:['\"/]|import |from ){re.escape(path.stem)}(?:['\"]|\s)"
    return path.name in code or re.search(as_stem, code) is not None


def _is_meant(path: PurePosixPath, draft: Draft) -> bool:
    return _has_name(draft.answer, path.name) or (len(path.stem) > 3 and names(draft.question, path.stem))


def _has_columns_of(code: str, profiles: Sequence[Facts]) -> bool:
    """A table that was typed or drawn at random, under the upload's column names, stands in for it."""
    keys = set(_DICT_KEY.findall(code)[:100])
    columns = "\n".join(str(column["name"]) for column in columns_of(profiles))
    return sum(names(columns, key) for key in keys) > 1


def _has_name(text: str, name: str) -> bool:
    """Unless it is named only to be set aside, as in "ignore old.csv"."""
    set_aside = r"(?:ignor\w+|not|n't use|without|instead of|apart from|than|besides|forget)\W+(?:\w+\W+){0,2}$"
    found = re.finditer(rf"(?<![\w.-]){re.escape(name)}(?!\w)", text, re.IGNORECASE)
    return any(
        not re.search(set_aside, text[max(0, each.start() - 60) : each.start()], re.IGNORECASE) for each in found
    )
