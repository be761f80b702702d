"""Finds the flawed steps that an answer rests on, and which of them it leaves unsaid."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from cloche.core.executions import Execution, Status
from cloche.core.verdicts import UNTRACED, Caveat, Claim, ClaimVerdict, FileRead, RowStep
from cloche.guard.caveats import disclosure, uploads, wording
from cloche.guard.caveats.lineage import Flaw, Lineage, Output, lineage_from, lineage_in
from cloche.guard.claims.written import Written
from cloche.guard.draft import Draft
from cloche.guard.outputs.quarantine import CAVEATS, is_picture

MAX_CAVEATS = 10
_MAX_READS = 20
_MAX_SEARCHED_CHARS = 20_000
_ONE_FIGURE = re.compile(r" ?[-$€£]{0,2}[\d,.]{1,30}%?\n")
_FROM_OUTPUT = (ClaimVerdict.SUPPORTED, ClaimVerdict.DERIVED, ClaimVerdict.WEAK)


class _Support(NamedTuple):
    """The outputs of one cell, or one reference, that some part of the answer rests on."""

    execution_id: str | None
    lineage: Lineage
    outputs: Sequence[Output]


@dataclass(frozen=True)
class Review:
    """`claims` are those that were given, each with its rows' way and the files that it was read from."""

    claims: tuple[Claim, ...]
    caveats: tuple[Caveat, ...] = ()
    advice: tuple[str, ...] = ()
    """Lines for the repair round."""

    @property
    def unsaid(self) -> list[str]:
        return [caveat.message for caveat in self.caveats if not caveat.disclosed]


def with_told_counts(draft: Draft) -> Draft:
    """The model hears of a reference's flaws only in the repair round. It may then quote their counts."""
    flaws = [flaw for written in draft.written for flaw in lineage_from(written.lineage).flaws if flaw.count]
    told = [wording.caveat_of(flaw, None).message for flaw in dict.fromkeys(flaws) if flaw.kind in wording.KINDS]
    return replace(draft, given=[*draft.given, *told]) if told else draft


def review(draft: Draft, claims: Sequence[Claim]) -> Review:
    runs = [*draft.earlier, *draft.executions]
    if not draft.answer.strip() or not (runs or draft.written):
        return Review(tuple(claims))
    by_id: dict[str | None, Execution] = {run.id: run for run in runs}
    lineages = {key: lineage_in(by_id[key].parts) for key in {claim.execution_id for claim in claims} & by_id.keys()}
    referenced = {each.expression: _of_reference(each) for each in draft.written}
    supports = [
        referenced.get(claim.expression) if claim.expression else _support_of(claim, lineages, by_id)
        for claim in claims
    ]
    resting = [*filter(None, supports), *referenced.values()]
    has_figures = bool(resting)
    resting += _unquoted_results(draft, has_figures)

    found = {flaw: each.execution_id for each in resting for flaw in each.lineage.flaws_of(each.outputs)}
    for each in resting:
        found |= dict.fromkeys(
            uploads.replaced(each.lineage.sources_of(each.outputs), draft.files, runs), each.execution_id
        )
    found |= _of_files(draft)
    if has_figures or (draft.executions and any(claim.verdict in UNTRACED for claim in claims)):
        reads = [source for each in resting for source in each.lineage.sources]
        unopened = uploads.never_opened(draft, reads)
        found |= dict.fromkeys(unopened, runs[-1].id if runs else None)

    caveats: dict[str, tuple[Flaw, Caveat]] = {}
    for flaw, execution_id in found.items():
        if flaw.kind in wording.KINDS and _bears_on(flaw, draft, claims):
            caveat = wording.caveat_of(flaw, execution_id, disclosed=disclosure.is_disclosed(flaw, draft.answer))
            caveats.setdefault(caveat.message, (flaw, caveat))
    kept = sorted(caveats.values(), key=lambda pair: pair[1].disclosed)[:MAX_CAVEATS]
    unsaid = [flaw for flaw, caveat in kept if not caveat.disclosed]
    return Review(
        tuple(
            replace(claim, rows=_way_of(each), read=_read_by(each)) if each else claim
            for claim, each in zip(claims, supports, strict=True)
        ),
        tuple(caveat for _, caveat in kept),
        wording.repair(unsaid) if unsaid else (),
    )


def _of_files(draft: Draft) -> dict[Flaw, str | None]:
    """What is amiss with the files that this turn saved, or that the answer names, as they are now."""
    current, found = {file.id for file in draft.files}, dict[Flaw, str | None]()
    for run in [*draft.earlier, *draft.executions]:
        is_new = any(run is each for each in draft.executions)
        names = {file.name for file in run.files if file.id in current and (is_new or file.name in draft.answer)}
        flaws = lineage_in(run.parts).flaws if names else ()
        found |= {flaw: run.id for flaw in flaws if flaw.kind in wording.OF_FILES and flaw.file in names}
    return found


def _of_reference(written: Written) -> _Support:
    lineage = lineage_from(written.lineage)
    return _Support(written.execution_id, lineage, lineage.outputs)


def _support_of(
    claim: Claim, lineages: dict[str | None, Lineage], runs: dict[str | None, Execution]
) -> _Support | None:
    if claim.verdict not in _FROM_OUTPUT or claim.execution_id not in lineages:
        return None
    if claim.source and claim.source.artifact == CAVEATS:
        return None
    lineage = lineages[claim.execution_id]
    line = claim.source.line.strip() if claim.source else ""
    return _Support(claim.execution_id, lineage, _outputs_behind(line, lineage, runs[claim.execution_id].stdout))


def _outputs_behind(line: str, lineage: Lineage, stdout: str) -> Sequence[Output]:
    """A line that starts with the words of one `print` came from that. Any other came from a table, or has no words."""
    starting = [each for each in lineage.outputs if each.label and line.startswith(each.label)]
    fitting = [each for each in starting if not (each.label[-1] + line[len(each.label) :][:1] + " ")[:2].isalpha()]
    if fitting:
        return [each for each in fitting if len(each.label) == max(len(one.label) for one in fitting)]
    others = [each for each in lineage.outputs if not (line and each.label and _has_own_figure(each.label, stdout))]
    return others or lineage.outputs


def _has_own_figure(label: str, stdout: str) -> bool:
    """The words are followed by one number, which ends their line. A table would start with its headings."""
    start = stdout.find(label, 0, _MAX_SEARCHED_CHARS)
    return start >= 0 and _ONE_FIGURE.match(stdout, start + len(label)) is not None


def _unquoted_results(draft: Draft, has_figures: bool) -> Iterator[_Support]:
    """The last chart, the files that are delivered, and for an answer without figures the last output of any kind."""
    done = [run for run in draft.executions if run.status is Status.OK]
    current = {file.id for file in draft.files}
    last = [run for run in done if run.stdout or run.result or run.displays][-1:] if not has_figures else []
    charts = [run for run in done if any(map(is_picture, run.displays))][-1:]
    saved = [run for run in done if any(file.id in current for file in run.files)]
    for run in _distinct([*last, *charts, *saved]):
        lineage = lineage_in(run.parts)
        yield _Support(run.id, lineage, [each for each in lineage.outputs if run in last or not each.label])


def _distinct(runs: Sequence[Execution]) -> list[Execution]:
    return list({run.id: run for run in runs}.values())


def _bears_on(flaw: Flaw, draft: Draft, claims: Sequence[Claim]) -> bool:
    lines = (claim.source.line for claim in claims if claim.source and claim.source.artifact != CAVEATS)
    if flaw.about and not any(disclosure.names(text, flaw.about) for text in (draft.question, draft.answer, *lines)):
        return False
    return not disclosure.is_asked_for(flaw, "\n".join(draft.given))


def _way_of(support: _Support) -> tuple[RowStep, ...]:
    """Nothing, when the figure may have come by several ways."""
    ways = {output.steps for output in support.outputs if output.steps}
    steps = ways.pop() if len(ways) == 1 else ()
    return tuple(replace(step, name=wording.plain_name(step.name)[:200]) for step in steps)


def _read_by(support: _Support) -> tuple[FileRead, ...]:
    reads = (
        FileRead(each.name[:200], each.bytes, each.sha256[:64]) for each in support.lineage.sources_of(support.outputs)
    )
    return tuple(dict.fromkeys(reads))[:_MAX_READS]
