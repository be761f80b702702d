"""Writes the guard's verdicts on a container's files to the audit log."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace

from cloche.core.audit import AuditEntry, AuditEvent
from cloche.core.errors import ClocheError, InvalidInput, TooLarge
from cloche.core.files import ContainerFile
from cloche.core.verdicts import ArtifactVerdict
from cloche.store.store import Store

_MAX_NAMED = 5
"""Of each verdict in one execution: a cell can write thousands of files."""
_log = logging.getLogger("cloche.audit")


@contextmanager
def auditing_refusal(store: Store, tenant: str, name: str, container_id: str | None = None) -> Iterator[None]:
    try:
        yield
    except (InvalidInput, TooLarge) as error:
        audit_refusal(store, tenant, name, error, container_id)
        raise


def audit_refusal(store: Store, tenant: str, name: str, error: ClocheError, container_id: str | None = None) -> None:
    entry = AuditEntry(event=AuditEvent.UPLOAD, outcome=error.code, name=_shown(name), container_id=container_id)
    _record(store, tenant, replace(entry, detail=error.message))


def audit_acceptance(store: Store, tenant: str, name: str, sha256: str, container_id: str | None = None) -> None:
    entry = AuditEntry(event=AuditEvent.UPLOAD, outcome="accepted", name=_shown(name), container_id=container_id)
    _record(store, tenant, replace(entry, sha256=sha256))


def audit_blocked(store: Store, tenant: str, execution_id: str, files: Sequence[ContainerFile]) -> None:
    named: Counter[ArtifactVerdict] = Counter()
    totals = Counter(file.verdict for file in files)
    for file in files:
        named[file.verdict] += 1
        if file.verdict is not ArtifactVerdict.ACCEPTED and named[file.verdict] <= _MAX_NAMED:
            entry = AuditEntry(
                event=AuditEvent.OUTPUT,
                outcome=file.verdict.value,
                name=_shown(file.name),
                sha256=file.sha256,
                container_id=file.container_id,
                execution_id=execution_id,
            )
            if named[file.verdict] == _MAX_NAMED and (more := totals[file.verdict] - _MAX_NAMED):
                entry = replace(entry, detail=f"{entry.name} and {more:,} more")
            _record(store, tenant, entry)


def _shown(name: str) -> str:
    from cloche.guard.files.inputs import shown_name  # slow to import

    return shown_name(name)


def _record(store: Store, tenant: str, entry: AuditEntry) -> None:
    """The work is already done and stored, so a full disk must not turn it into a failure."""
    try:
        store.audit.record(tenant, entry)
    except ClocheError as error:
        _log.error("An audit entry (%s, %s) was lost: %s", entry.event, entry.outcome, error.message)
