"""Finds an answer that speaks of a chart or a file, by no name, when the turn's last try at one came to nothing.

Whether it came to nothing is read from the cells. Words only decide whether the answer speaks as if it had not.
"""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from cloche.core.executions import Execution, Status
from cloche.core.files import ContainerFile
from cloche.core.verdicts import Claim, ClaimVerdict
from cloche.guard.claims.masks import blank
from cloche.guard.claims.prose import Prose, Span, fenced_blocks
from cloche.guard.deliveries.files import NOT_WRITTEN, Delivery, is_deliverable
from cloche.guard.marking import NO_CHART_MARK, NO_FILE_MARK
from cloche.guard.outputs.quarantine import is_picture

_NOT_DRAWN = "not made: the cell that was to draw it failed"
_BLOCKED = "blocked: it cannot be given to the user"

_PLOTS = re.compile(
    r"\.(?:plot|hist|boxplot|violinplot|scatter|bar|pie|imshow|matshow|contour|stackplot|fill_between|errorbar)"
    r"(?:h?\(|\.\w)|\b(?:sns|px|go|alt)\.(?!set)\w"
)
_DRAWS = re.compile(rf"{_PLOTS.pattern}|\b(?:plt|pyplot|fig|ax)\.(?!close)\w|\.savefig\(")
_SAVES = re.compile(
    r"\.(?:to_(?:csv|excel|json|parquet|feather|html|xml|pickle)|save\w*|write_\w+|build|dump|output)\((?!\)|index)|"
    r"\b(?:ExcelWriter|Workbook|PdfPages|Canvas|SimpleDocTemplate)\(|\b(?:open|ZipFile)\([^\n]{0,300}?['\"][wax]b?['\"]"
)
_CELL_LINE = re.compile(r'File "<cell-\w+>", line (\d{1,7})')
_PICTURE_NAME = re.compile(r"\.(?:png|jpe?g|svg|gif|webp)$", re.IGNORECASE)

_CHART = re.compile(
    r"\b(?:(?:chart|graph|plot|histogram|heat ?map|diagram|visuali[sz]ation|scatterplot|boxplot)s?|plotted|charted|"
    r"(?:figure|image|picture)s?(?= (?:below|above|shows?)\b)|graphiques?|gr[aá]fic[oai]s?|grafi(?:k|ek)\w*|"
    r"\w{0,20}diagramm\w*|histogram\w+|wykres\w*|график\w*|диаграмм\w*)\b|图表|[状形线点方饼下上]图|如图|圖表|グラフ|チャート|차트|그래프",
    re.IGNORECASE,
)
_FILE = re.compile(
    r"\b(?:(?:file|report|workbook|spreadsheet|document|deck|presentation|export|archive|model|table|result)s?|slides|"
    r"data(?:set)?|pdf|csv|excel|fichiers?|rapport|\w{0,20}datei|bericht|archivo|informe|arquivo|relatório|файл\w*|"
    r"отч[её]т\w*)\b|文件|报告|ファイル|レポート|파일|보고서",
    re.IGNORECASE,
)
_HANDED_OVER = re.compile(
    r"\b(?:saved|exported|attached|download\w*|(?:is|are) ready|(?:written|wrote)\b.{0,60}\bto|"
    r"(?:created|generated|made|built|prepared|here(?:['’]s| is)) (?:\w+ ){0,3}"
    r"(?:file|report|workbook|spreadsheet|document|deck|presentation|pdf|csv)|enregistr\w+|télécharg\w+|gespeichert|"
    r"herunterladen|guardad[oa]|descarg\w+|salv[oa]|salvat[oa]|сохран\w+|скача\w+)\b|保存|下载|ダウンロード|저장",
    re.IGNORECASE,
)
_ADMITS = re.compile(
    r"\b(?:(?:could|can|did|was|were|has|have|is)(?: ?not|n['’]t) (?:be |been )?(?:able|possible|available|work|get|"
    r"draw|plot|ma[kd]e|creat|generat|produc|render|sav|writ|export|display|deliver|attach|includ|updat|finish)\w*|"
    r"unable|fail(?:ed|s)(?= (?:to|with|because|when|on|and|so)\b|[.,;:)]|\s*$)|an error|(?:was|were|got) blocked|"
    r"(?:no|without an?) (?:chart|graph|plot|file|report)|pas pu|échoué|impossible|konnte.{0,60}nicht|fehlgeschlagen|"
    r"no (?:se )?(?:pud[eo]|he podido)|falló|não (?:foi possível|consegui)|non (?:sono riuscit.|è stato possibile)|"
    r"не удалось)(?!\w)|无法|失败|未能|失敗|できません|실패",
    re.IGNORECASE,
)
_OFFERS = re.compile(r"\b(?:(?:I|we) (?:can|could)|would|want me|shall I|let me know|next step)\b|[?？]\s*$", re.I)


@dataclass(frozen=True)
class Shortfall:
    """Why the last chart, and the last file, are not there. None where they are, or none was tried."""

    chart: str | None = None
    file: str | None = None
    unfinished: frozenset[str] = frozenset()
    """Files that are there, but that a failed cell was still to write."""


def shortfall_of(executions: Sequence[Execution], files: Sequence[ContainerFile]) -> Shortfall:
    short = Shortfall()
    for execution in executions:
        made = {file.name for file in execution.files if is_deliverable(file)}
        blocked = [file.name for file in execution.files if not is_deliverable(file)]
        shown = any(map(is_picture, execution.displays))
        undone = _undone_code(execution)
        # An open figure is shown even after an error, so a picture proves only that the axes were made.
        if (_PLOTS if shown else _DRAWS).search(undone):
            short = replace(short, chart=_NOT_DRAWN)
        elif shown or any(map(_PICTURE_NAME.search, made)) or (made and _DRAWS.search(execution.code)):
            short = replace(short, chart=None)
        elif any(map(_PICTURE_NAME.search, blocked)) or any(n.code == "display_blocked" for n in execution.notices):
            short = replace(short, chart=_BLOCKED)
        saving = "\n".join(line for line in undone.split("\n") if _SAVES.search(line))
        if saving or made or blocked:
            reason = NOT_WRITTEN if saving else None if made else _BLOCKED
            named = {file.name for file in files if saving and _is_named(file, saving)}
            short = replace(short, file=reason, unfinished=(short.unfinished - made) | named)
    return short


def broken_promises(prose: Prose, short: Shortfall, skip: Sequence[Span], named: Sequence[Span]) -> Iterator[Delivery]:
    """A sentence that holds one of the `named` files is about that file, which has a verdict of its own."""
    if not (short.chart or short.file):
        return
    text = blank(prose.written, [*skip, *(block[:2] for block in fenced_blocks(prose.written))])
    about_files = {prose.sentence_span(start)[0] for start, _ in named}
    for reason, nouns, mark in ((short.chart, _CHART, NO_CHART_MARK), (short.file, _FILE, NO_FILE_MARK)):
        spoken = {prose.sentence_span(noun.start()): noun for noun in nouns.finditer(text)} if reason else {}
        if any(_ADMITS.search(text[start:end]) for start, end in spoken):
            continue
        for (start, end), noun in spoken.items():
            sentence = text[start:end]
            is_claim = not _OFFERS.search(sentence) and (nouns is _CHART or _HANDED_OVER.search(sentence))
            if is_claim and start not in about_files:
                about_files.add(start)
                claim = Claim(noun[0], ClaimVerdict.MISMATCH, None, *noun.span(), note=reason, is_file=True)
                yield Delivery(claim, noun.span(), mark=mark)


def _undone_code(execution: Execution) -> str:
    """From the start of the statement that failed. Without a line number, all of a failed cell."""
    if execution.status is Status.OK and not execution.exit_code:
        return ""
    error = execution.error
    has_run = error is not None and error.name not in ("SyntaxError", "IndentationError", "TabError")
    failed_at = _CELL_LINE.search(error.traceback) if error and has_run else None
    lines = execution.code.split("\n")
    index = min(int(failed_at[1]), len(lines)) - 1 if failed_at else 0
    while index > 0 and lines[index][:1] in ("", " ", "\t", ")", "]", "}"):
        index -= 1
    return "\n".join(lines[max(index, 0) :])


def _is_named(file: ContainerFile, code: str) -> bool:
    name = posixpath.basename(file.name)
    return any(f"{before}{name}{quote}" in code for quote in "'\"" for before in (quote, "/"))
