"""Finds the links, paths and file names in an answer, and binds each to a file whose bytes were hashed."""

import posixpath
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from urllib.parse import unquote

from cloche.core.files import WORKSPACE, ContainerFile
from cloche.guard.claims.masks import blank, example_code
from cloche.guard.claims.prose import Prose, Span

MAX_MENTIONS = 2_000

_EXTENSIONS = (
    "csv|tsv|txt|jsonl?|xml|md|py|ipynb|html?|svg|pdf|docx?|pptx?|xls[xm]?|ods|parquet|arrow|feather|np[yz]|sqlite3?|"
    "db|png|jpe?g|gif|webp|tiff?|zip|tar|t?gz|pkl|pickle|joblib|h5|mp[34]|wav|ya?ml|geojson|exe"
)
_LINK = re.compile(
    r"!?\[(?P<label>[^\[\]\n]{0,300}+)\]\(\s?(?:<(?P<spaced>[^<>\n]{1,1000}+)>|"
    r"(?P<target>(?>(?:[^()\n\"]|\([^()\n]{0,100}+\)){1,1000})))(?: ?\"[^\"\n]{0,300}\")?\)"
)
_URL = re.compile(r"\b(?:https?|ftp)://[^\s)>\]]++")
_PATH = re.compile(rf"(?:sandbox:/{{0,2}}|file://)?{WORKSPACE}/[^\s`'\"<>|*()\[\]，。、；]*[\w/]")
_NAME = re.compile(rf"(?<![\w./-])[\w./-]{{1,255}}\.(?:{_EXTENSIONS})(?![\w(]|\.\w)", re.IGNORECASE | re.ASCII)
_HAS_EXTENSION = re.compile(rf"\.(?:{_EXTENSIONS})\b", re.IGNORECASE)
_SCHEME = re.compile(r"(?!sandbox:|file:|attachment:)[a-z][a-z0-9+.-]*:|//|#|www\.", re.IGNORECASE)
_LOCAL_SCHEME = re.compile(r"^(?:sandbox|file|attachment):/*(?=/mnt/)|^(?:sandbox|file|attachment):", re.IGNORECASE)
_DENIAL = re.compile(
    r"\b(?:not|no|never|cannot|unable|missing|fail\w*|blocked|withheld|refused|rejected|deleted|removed|renamed|"
    r"upload|instead of|pas|nicht|não)\b|n't\b|Error\b|无法|没有|未",
    re.IGNORECASE,
)
_TENTATIVE = re.compile(
    r"\b(?:try|consider|recommend\w*|suggest(?:ion|ed)?|advis\w+|could|might|should|aim for|for (?:example|instance)|"
    r"e\.g|such as|say|if you|would you|you (?:can|may)|i can|we can|let me know|want me|next steps?|rule of thumb|"
    r"(?:i|we)(?:['’]d| would) (?:start|begin|use|go|keep|pick|choose|set|hold)|"
    r"would (?:help|be useful)|worth (?:try|check|test)ing|"
    r"convention\w*|commonly|usually|generally|typically|considered|by default|please|recommand\w+|recomiend\w+|"
    r"empfehl\w+|par exemple|por ejemplo|zum beispiel)\b|建议|例如|\?\s*$",
    re.IGNORECASE,
)
"""A sentence that advises, offers or asks reports no result."""
_DELIVERY = re.compile(
    r"\b(?:saved|created|written|wrote|exported|generated|produced|stored|attached|download\w*|ready|available|see|"
    r"here(?:'s| is))\b",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Mention:
    """`file` is None when the container has no such file. `label` is set for a Markdown link."""

    start: int
    end: int
    name: str
    file: ContainerFile | None
    label: str | None = None
    delivered: bool = True
    """Whether the answer presents the file as made or available, rather than only naming it."""
    asserted: bool = True
    """False in a sentence that denies or offers: "there is no sales.csv", "I can save it as out.xlsx"."""

    @property
    def span(self) -> Span:
        return self.start, self.end


def find_mentions(prose: Prose, files: Sequence[ContainerFile]) -> list[Mention]:
    text = prose.written
    if "](" not in text and WORKSPACE not in text and "." not in text:
        return []
    names = _by_name(files)
    text = blank(text, example_code(text))
    links = list(islice(_LINK.finditer(text), MAX_MENTIONS))
    found = [mention for link in links if (mention := _linked(link, names))]
    text = blank(text, [*(mention.span for mention in found), *(url.span() for url in _URL.finditer(text))])
    for finder in (_held, _unheld):
        named = list(islice(finder(text, names), MAX_MENTIONS))
        found += (_in_its_sentence(prose, span, name, names.get(name)) for span, name in named)
        text = blank(text, [span for span, _ in named])
    return sorted((m for m in found if m.file or not _is_folder(m.name, files)), key=lambda mention: mention.start)


def _by_name(files: Sequence[ContainerFile]) -> dict[str, ContainerFile]:
    """Each file under its path, and under what people call it: without its folder or its upload's id."""
    names = {re.sub(r"^file[-_][0-9A-Za-z]+-", "", posixpath.basename(file.name)): file for file in files}
    return names | {posixpath.basename(file.name): file for file in files} | {file.name: file for file in files}


def _name_in(target: str) -> str:
    return posixpath.normpath(_LOCAL_SCHEME.sub("", target)).removeprefix(WORKSPACE + "/")


def _linked(link: re.Match[str], names: dict[str, ContainerFile]) -> Mention | None:
    target = (link["spaced"] or link["target"]).strip()
    if _SCHEME.match(target) or not re.search(r"[./]", target):
        return None
    name = _name_in(target)
    name = name if name in names else unquote(name)
    file = names.get(name)
    if file and WORKSPACE in target and file.name != name:
        file = None  # a link is followed by a program, which will not guess the folder
    return Mention(*link.span(), name, file, label=link["label"])


def _held(text: str, names: dict[str, ContainerFile]) -> Iterator[tuple[Span, str]]:
    """Mentions of real files, looked for by name because a name may have spaces and any script."""
    done: list[Span] = []
    for name in sorted((name for name in names if "." in name and name in text), key=len, reverse=True):
        pattern = (
            rf"(?:(?:sandbox:|file://)?{WORKSPACE}/|\./|(?<![A-Za-z0-9_./-])){re.escape(name)}(?![A-Za-z0-9_]|\.\w)"
        )
        done = [match.span() for match in re.finditer(pattern, text)]
        yield from ((span, name) for span in done)
        text = blank(text, done)


def _unheld(text: str, names: dict[str, ContainerFile]) -> Iterator[tuple[Span, str]]:
    paths = list(_PATH.finditer(text)) if WORKSPACE in text else []
    yield from ((path.span(), _name_in(path[0])) for path in paths)
    if _HAS_EXTENSION.search(text):
        yield from ((name.span(), name[0]) for name in _NAME.finditer(blank(text, [path.span() for path in paths])))


def _in_its_sentence(prose: Prose, span: Span, name: str, file: ContainerFile | None) -> Mention:
    start, end = prose.sentence_span(span[0])
    sentence = f"{prose.text[start : span[0]]} {prose.text[span[1] : end]}"
    delivered = bool(_DELIVERY.search(sentence))
    denied = bool(_DENIAL.search(sentence))
    offered = bool(_TENTATIVE.search(sentence)) and not re.search(r"\b(?:saved|download|find|open|view)\b", sentence)
    return Mention(*span, name, file, delivered=delivered, asserted=not (denied or offered))


def _is_folder(name: str, files: Sequence[ContainerFile]) -> bool:
    return name == WORKSPACE or any(file.name.startswith(name + "/") for file in files)
