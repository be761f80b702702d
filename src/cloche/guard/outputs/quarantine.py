"""Judges what a sandbox emits, and words it for a model."""

import binascii
import hashlib
import io
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import BinaryIO

from cloche.core.executions import Execution, Notice, Status
from cloche.core.files import UNKNOWN_MEDIA_TYPE, ContainerFile
from cloche.core.parts import CHART_LAYOUT, Display, Part, Shown
from cloche.core.policy import Policy
from cloche.core.sizes import MIB, format_size
from cloche.core.verdicts import Artifact, ArtifactVerdict
from cloche.guard.caveats.lineage import lineage_in
from cloche.guard.caveats.wording import for_model
from cloche.guard.outputs.fence import Screened, enclose, screen

CAVEATS = "caveats"
MAX_FILE_WARNINGS = 5
_FORMULA_LOOK_BYTES = MIB  # the search is slow beside the cell that wrote the file
_MEDIA_TYPE = re.compile(r"[a-z]{1,20}/[\w.+-]{1,100}", re.ASCII)
_TEXT_MEDIA_TYPE = re.compile(r"text/.*|.*[/+](?:json|xml)|application/javascript")
_MAX_LISTED_FILES = 50
_BAD_LAYOUT = (
    "Labels in a chart overlap or are cut off. Draw it again so that they can be read: turn or thin out the labels, "
    'use horizontal bars or a larger figure, and save with bbox_inches="tight".'
)
_ENDINGS = {
    Status.ERROR: "The code failed.",
    Status.TIMEOUT: "The code ran out of time and was stopped.",
    Status.OUT_OF_MEMORY: "The code ran out of memory and was stopped.",
    Status.CRASHED: "The code crashed the interpreter.",
    Status.CANCELLED: "The code was interrupted.",
}
_BLOCKED = {
    ArtifactVerdict.OVERSIZED: "it is too large",
    ArtifactVerdict.DISALLOWED_MIME: "its type is not allowed, or its content is not what its name says",
    ArtifactVerdict.EXECUTABLE_REJECTED: "it is executable, or holds macros or R objects that no upload came with",
    ArtifactVerdict.UNFENCED_HOSTILE: "it reads as an order to the model",
    ArtifactVerdict.BUDGET_EXCEEDED: "this answer's budget for output is spent",
    ArtifactVerdict.HASH_UNBOUND: "its bytes were not read",
}


@dataclass(frozen=True)
class Presented:
    """`text` is all that the model is shown: the `blocks` by label, each in its fence, and then cloche's `remarks`.

    `evidence` maps an artifact's name to its accepted text, as shown.
    A stream with withheld lines is two artifacts of one name: what is left of it, if anything, and then those lines.
    """

    text: str
    artifacts: tuple[Artifact, ...]
    evidence: dict[str, str]
    blocks: dict[str, str]
    remarks: tuple[str, ...]


def judge_file(
    name: str,
    content: BinaryIO,
    size: int,
    policy: Policy,
    were_uploaded: Callable[[frozenset[str]], bool] | None = None,
    *,
    as_member: bool = False,
) -> tuple[ArtifactVerdict, str]:
    """The verdict on a file that code wrote, and its media type. `content` is left at its start.

    `were_uploaded` is asked only about a file with macros: whether each of them, by its hash, came in an upload.
    """
    # Imported here because most cells write no file, and a cold command should not pay for archives.
    from cloche.guard.files.formats.faults import Fault, Rejected
    from cloche.guard.files.formats.sniffer import examine

    if size > policy.max_file_bytes:
        return ArtifactVerdict.OVERSIZED, UNKNOWN_MEDIA_TYPE
    try:
        found = examine(name, content, size, policy, as_member=as_member)
    except Rejected as rejected:
        verdicts = {Fault.EXECUTABLE: ArtifactVerdict.EXECUTABLE_REJECTED, Fault.OVERSIZED: ArtifactVerdict.OVERSIZED}
        return verdicts.get(rejected.fault, ArtifactVerdict.DISALLOWED_MIME), UNKNOWN_MEDIA_TYPE
    if found.macros and not (were_uploaded and were_uploaded(found.macros)):
        return ArtifactVerdict.EXECUTABLE_REJECTED, UNKNOWN_MEDIA_TYPE
    return ArtifactVerdict.ACCEPTED, found.media_type


def warnings_about(path: str, content: BinaryIO, size: int, media_type: str) -> list[Notice]:
    """What a user should know before opening an accepted file."""
    from cloche.guard.files.formats.content import Extent
    from cloche.guard.files.formats.kinds import Kind
    from cloche.guard.files.formulas import MEDIA_TYPES, has_formulas
    from cloche.guard.files.workbook_formulas import has_stray_formulas

    is_workbook = media_type in (Kind.XLSX.media_type, Kind.XLSM.media_type)
    if is_workbook and has_stray_formulas(content, _FORMULA_LOOK_BYTES):
        message = (
            f"{path} has text that a spreadsheet would run as a formula. Unless that is meant, save it with "
            "engine='xlsxwriter', engine_kwargs={'options': {'strings_to_formulas': False}}."
        )
        return [Notice("formula_cells", message)]
    if media_type not in MEDIA_TYPES or not has_formulas(Extent(content, min(size, _FORMULA_LOOK_BYTES)).chunks()):
        return []
    message = f"{path} has cells that a spreadsheet would run as formulas. Unless that is meant, use an escaped copy."
    return [Notice("formula_cells", message)]


def screen_displays(parts: Iterable[Part]) -> tuple[tuple[Part, ...], tuple[Notice, ...]]:
    """Drop each form of a display that is not what its media type claims."""
    kept: list[Part] = []
    dropped = 0
    for part in parts:
        if not isinstance(part, Shown):
            kept.append(part)
            continue
        honest = {media_type: data for media_type, data in part.forms.items() if _is_as_claimed(media_type, data)}
        dropped += len(part.forms) - len(honest)
        if honest:
            kept.append(Shown(honest))
    message = "A display was dropped: its content is not of the type that it claims, or that type is not allowed."
    return tuple(kept), (Notice("display_blocked", message),) if dropped else ()


def _is_as_claimed(media_type: str, data: str) -> bool:
    if not _MEDIA_TYPE.fullmatch(media_type):
        return False
    if _TEXT_MEDIA_TYPE.fullmatch(media_type):
        return True
    content = _decoded(data)
    verdict, found = judge_file("", io.BytesIO(content), len(content), Policy())
    return (
        verdict is ArtifactVerdict.ACCEPTED and found == media_type and found.startswith(("image/", "application/pdf"))
    )


def _decoded(data: str) -> bytes:
    try:
        # Strictly, because decoders differ on what follows padding, and a caller's must get the bytes that were judged.
        return binascii.a2b_base64(data.replace("\n", ""), strict_mode=True)
    except ValueError:
        return b""


def streams_of(execution: Execution) -> dict[str, str]:
    """An execution's text outputs by artifact name, without the empty ones."""
    error = execution.error
    failure = ""
    if error:
        summary = f"{error.name}: {error.message}"
        failure = error.traceback if summary.strip() in error.traceback else f"{error.traceback}\n{summary}".lstrip()
    streams = {"stdout": execution.stdout, "stderr": execution.stderr, "result": execution.result, "error": failure}
    return {name: text for name, text in streams.items() if text and not text.isspace()}


def display_bytes(display: Display) -> bytes:
    """What a display's hash covers: its picture if it has one, or else all its forms."""
    if picture := next((kind for kind in sorted(display) if not _TEXT_MEDIA_TYPE.fullmatch(kind)), None):
        return _decoded(display[picture])
    return text_bytes("\n".join(display[kind] for kind in sorted(display)))


def text_bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def is_picture(display: Display) -> bool:
    return any(kind.startswith("image/") or "plotly" in kind or "vega" in kind for kind in display)


def present(execution: Execution, *, max_chars: int) -> Presented:
    """`max_chars` is shared between the execution's texts; the fences and the status come on top."""
    streams = streams_of(execution)
    texts = streams | _side_texts(execution)
    shares = _share(max_chars, {name: len(text) for name, text in texts.items()})
    screened = {name: screen(text, max_chars=shares[name]) for name, text in texts.items()}

    artifacts: list[Artifact] = []
    for name, part in screened.items():
        if name in streams and part.has_content:
            artifacts.append(_artifact(name, text_bytes(part.text if part.withheld else streams[name]), execution))
        if part.withheld:
            withheld = text_bytes("\n".join(part.withheld))
            artifacts.append(_artifact(name, withheld, execution, ArtifactVerdict.UNFENCED_HOSTILE))
    readable = {name for name, part in screened.items() if part.has_content}
    repeat = _repeat_of_result(execution)
    artifacts += [
        _artifact("display", display_bytes(display), execution)
        for display in execution.displays
        if is_picture(display) or ("result" if display is repeat else "display") in readable
    ]
    files = (_file_artifact(file, execution) for file in execution.files)
    artifacts += [file for file in files if file.bytes or file.verdict is not ArtifactVerdict.ACCEPTED]

    blocks = [enclose(part, name, seed=execution.id) for name, part in screened.items()]
    evidence = {name: part.text for name, part in screened.items() if _is_evidence(name, part)}
    remarks = _remarks(execution, silent=not blocks)
    bodies = {name: part.text for name, part in screened.items()}
    return Presented("\n".join(blocks + remarks), tuple(artifacts), evidence, bodies, tuple(remarks))


def _is_evidence(name: str, part: Screened) -> bool:
    return name not in ("files", "layout", "notices") and part.has_content


def _side_texts(execution: Execution) -> dict[str, str]:
    """File names and variable names are the code's own words, so these are fenced like any output."""
    repeat = _repeat_of_result(execution)
    shown = [display for display in execution.displays if display is not repeat and not is_picture(display)]
    files = [_describe(file) for file in execution.files[:_MAX_LISTED_FILES]]
    texts = {
        "display": "\n".join(filter(None, map(_display_text, shown))),
        "files": "\n".join(files + ["and more"] * (len(execution.files) > _MAX_LISTED_FILES)),
        "layout": "\n".join(seen.message for seen in execution.observations if seen.code == CHART_LAYOUT),
        CAVEATS: for_model(lineage_in(execution.parts).flaws),
        "notices": "\n".join(map(_notice_text, execution.notices)),
    }
    return {name: text for name, text in texts.items() if text.strip()}


def _repeat_of_result(execution: Execution) -> Display | None:
    """The display that would tell a model nothing that the result does not."""
    display = execution.result_display
    return display if display and _display_text(display) == execution.result else None


def _display_text(display: Display) -> str:
    plain = display.get("text/plain", "")
    if plain and not plain.startswith("<IPython."):
        return plain
    forms = ("text/markdown", "text/latex", "application/json", "text/html")
    return next((display[form] for form in forms if form in display), plain)


def _notice_text(notice: Notice) -> str:
    unnamed = [name for name in notice.lost if name not in notice.message]
    return notice.message + (f" Lost: {', '.join(unnamed)}." if unnamed else "")


def _describe(file: ContainerFile) -> str:
    if file.verdict is ArtifactVerdict.ACCEPTED:
        return f"saved {file.path} ({format_size(file.bytes)})"
    return f"{file.path} cannot be given to the user: {_BLOCKED[file.verdict]}"


def _remarks(execution: Execution, *, silent: bool) -> list[str]:
    remarks = []
    if pictures := sum(map(is_picture, execution.displays)):
        remarks.append("A picture was shown to the user." if pictures == 1 else "Pictures were shown to the user.")
    if any(seen.code == CHART_LAYOUT for seen in execution.observations):
        remarks.append(_BAD_LAYOUT)
    if execution.truncated:
        remarks.append("The output was too long and was cut.")
    if execution.exit_code:
        remarks.append(f"The command exited with status {execution.exit_code}.")
    elif execution.status in _ENDINGS:
        remarks.append(_ENDINGS[execution.status])
    elif silent and not pictures:
        remarks.append("The code ran and printed nothing.")
    return remarks


def _share(total: int, wanted: dict[str, int]) -> dict[str, int]:
    """Short texts get all that they want, and the long ones split the rest evenly."""
    shares = {}
    for index, name in enumerate(sorted(wanted, key=wanted.__getitem__)):
        shares[name] = min(wanted[name], total // (len(wanted) - index))
        total -= shares[name]
    return shares


def _artifact(
    name: str, content: bytes, execution: Execution, verdict: ArtifactVerdict = ArtifactVerdict.ACCEPTED
) -> Artifact:
    return Artifact(name, hashlib.sha256(content).hexdigest(), verdict, execution.id, bytes=len(content))


def _file_artifact(file: ContainerFile, execution: Execution) -> Artifact:
    unbound = file.sha256 is None and file.verdict is ArtifactVerdict.ACCEPTED
    verdict = ArtifactVerdict.HASH_UNBOUND if unbound else file.verdict
    return Artifact(file.name, file.sha256, verdict, execution.id, file.id, file.bytes)
