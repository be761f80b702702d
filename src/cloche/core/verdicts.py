"""What the guard concludes about an answer, its figures and its artifacts."""

from collections.abc import Container
from dataclasses import dataclass, replace
from enum import StrEnum
from typing import Literal

PROFILE = "profile"
"""The `artifact` of a source that is in a file's profile."""


class Mode(StrEnum):
    GROUNDED = "grounded_on_artifacts"
    PARTIAL = "partial"
    REFUSED = "refused"
    CONVERSATIONAL = "conversational"


class ClaimVerdict(StrEnum):
    SUPPORTED = "supported"
    DERIVED = "derived"
    GIVEN = "given"
    WEAK = "weak"
    MISMATCH = "claim_mismatch"
    LAUNDERED = "laundered"


UNTRACED = (ClaimVerdict.MISMATCH, ClaimVerdict.LAUNDERED)


class ArtifactVerdict(StrEnum):
    ACCEPTED = "accepted"
    OVERSIZED = "oversized"
    DISALLOWED_MIME = "disallowed_mime"
    EXECUTABLE_REJECTED = "executable_rejected"
    UNFENCED_HOSTILE = "unfenced_hostile"
    BUDGET_EXCEEDED = "budget_exceeded"
    HASH_UNBOUND = "hash_unbound"


WHY_BLOCKED = {
    ArtifactVerdict.OVERSIZED: "it is too large",
    ArtifactVerdict.DISALLOWED_MIME: "it is not a sound file of an allowed type",
    ArtifactVerdict.EXECUTABLE_REJECTED: "it is a program, or holds macros",
    ArtifactVerdict.UNFENCED_HOSTILE: "it holds text that gives orders to a model",
    ArtifactVerdict.BUDGET_EXCEEDED: "the answer's budget for output was spent",
    ArtifactVerdict.HASH_UNBOUND: "its bytes could not be read",
}
_WORDS: dict[str, str] = {
    Mode.GROUNDED: "grounded",
    ClaimVerdict.SUPPORTED: "traced",
    ClaimVerdict.MISMATCH: "not traced",
    ClaimVerdict.LAUNDERED: "typed in",
    **{verdict: f"blocked: {why}" for verdict, why in WHY_BLOCKED.items()},
}


def in_words(verdict: str) -> str:
    """A mode or a verdict for a person to read. The codes that are plain words already stay as they are."""
    return _WORDS.get(verdict, str(verdict))


@dataclass(frozen=True)
class Source:
    """Where a figure was found: a span of one artifact's text, and the line that holds it."""

    artifact: str
    start: int
    end: int
    line: str


@dataclass(frozen=True)
class RowStep:
    """One step on the way from a file to a figure, and how many rows it left, if they were counted."""

    step: Literal["read", "joined", "filtered", "dropped", "grouped"]
    rows: int | None = None
    name: str = ""


@dataclass(frozen=True)
class FileRead:
    """A file as it was when code read it, by the sandbox's own account. `sha256` is empty for a large one."""

    name: str
    bytes: int
    sha256: str


@dataclass(frozen=True)
class Caveat:
    """A flawed step. In a grounding, `disclosed` says that the model's own words tell the reader of it."""

    code: str
    message: str
    execution_id: str | None = None
    disclosed: bool = False


@dataclass(frozen=True)
class Claim:
    """A figure or file reference. `start` and `end` index the delivered text; they are None when it was withheld."""

    text: str
    verdict: ClaimVerdict
    execution_id: str | None = None
    start: int | None = None
    end: int | None = None
    source: Source | None = None
    note: str | None = None
    expression: str | None = None
    """What cloche evaluated to write this figure; None for one that the model typed."""
    document: str | None = None
    """The delivered file in whose text the figure stands. Such a claim has no `start` or `end`."""
    rows: tuple[RowStep, ...] = ()
    read: tuple[FileRead, ...] = ()
    is_file: bool = False
    """It says that a file or a chart is there, and is no figure."""


@dataclass(frozen=True)
class Artifact:
    """One output. `name` is `stdout`, `stderr`, `result`, `error`, `display`, or a path below /mnt/data."""

    name: str
    sha256: str | None
    verdict: ArtifactVerdict
    execution_id: str | None = None
    file_id: str | None = None
    bytes: int = 0


@dataclass(frozen=True)
class Grounding:
    mode: Mode
    interpreter_ran: bool
    reasons: tuple[str, ...] = ()
    claims: tuple[Claim, ...] = ()
    artifacts: tuple[Artifact, ...] = ()
    receipt_id: str | None = None
    caveats: tuple[Caveat, ...] = ()


def unquoted(grounding: Grounding, artifacts: Container[str] | None = None) -> Grounding:
    """Without the lines that its claims quote from these artifacts, or from any. Such a line is a row of the data."""

    def bare(claim: Claim) -> Claim:
        if claim.expression and artifacts is None:  # a reference's error may quote a value
            claim = replace(claim, note=None)
        if claim.source is None or (artifacts is not None and claim.source.artifact not in artifacts):
            return claim
        return replace(claim, source=replace(claim.source, line=""), note=None)

    return replace(grounding, claims=tuple(map(bare, grounding.claims)))
