"""Issues a signed receipt for each answer, keeps it, and looks after the keys that sign."""

import os
import time
from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import msgspec

from cloche.core.answers import AnswerStatus
from cloche.core.audit import AuditEntry, AuditEvent, answer_entry
from cloche.core.containers import DEFAULT_TENANT, Container
from cloche.core.errors import NotFound
from cloche.core.executions import Execution
from cloche.core.grants import granted, reach_of
from cloche.core.ids import new_id
from cloche.core.paging import Window
from cloche.core.references import Evaluation
from cloche.core.retention import DAY_S
from cloche.core.settings import Settings
from cloche.core.sizes import MIB
from cloche.core.verdicts import PROFILE, Grounding, unquoted
from cloche.guard.signing.receipts import PublicKey, Signer
from cloche.guard.signing.statement import Input, Record, RuntimeRecord, digest_of, references_of, statement_of, step_of
from cloche.store.records.audit import RECEIPT_KIND
from cloche.store.store import Store

MAX_EARLIER_STEPS = 100
MAX_EARLIER_CODE_CHARS = MIB
_RING = ("", "receipt_keys", "ring")  # no tenant has the empty name, and every node of a cluster reads this one row


class Receipts:
    def __init__(self, settings: Settings, store: Store) -> None:
        self._settings, self._store = settings, store

    def issue(
        self,
        tenant: str,
        *,
        question: str,
        text: str,
        grounding: Grounding,
        container_id: str | None,
        executions: Sequence[Execution],
        evaluation: Evaluation,
        model: str,
        interpreter_offered: bool,
        status: AnswerStatus,
    ) -> str:
        """Sign the answer, write it to the audit log, and return the receipt's id. It is deleted with its container."""
        receipt_id = new_id("rcpt_")
        grounding = replace(grounding, receipt_id=receipt_id)
        # What is signed cannot be changed when a file is deleted, so it quotes none.
        files = {PROFILE, *(c.source.artifact for c in grounding.claims if c.source and c.source.artifact[:1] == "/")}
        record = Record(
            id=receipt_id,
            issued_at=time.time(),
            tenant=str(tenant),
            model=model,
            guard=self._settings.policy_of(tenant).guard,
            question_sha256=digest_of(question),
            answer_sha256=digest_of(text),
            grounding=unquoted(grounding, files),
            container_id=container_id,
            steps=tuple(map(step_of, executions)),
            references=references_of(evaluation),
        )
        try:
            container = self._store.containers.get(tenant, container_id) if container_id else None
            last = evaluation.after_execution if record.references else None
            whole = self._with_history(record, container, executions, last) if container else record
            self._keep(tenant, whole, container_id)
        except NotFound:  # the container was deleted while the model was writing
            self._keep(tenant, replace(record, grounding=unquoted(grounding), history_complete=False), None)
        rounds = len(executions) if interpreter_offered else None
        entry = answer_entry(grounding, container_id, rounds)
        if status in (AnswerStatus.CANCELLED, AnswerStatus.FAILED):  # no text was delivered, in part or at all
            entry = replace(entry, outcome=status.value, rounds=rounds or None)
        self._store.audit.record(tenant, entry)
        return receipt_id

    def get(self, tenant: str, receipt_id: str) -> dict[str, Any]:
        """The DSSE envelope."""
        if envelope := self._store.documents.get_anyones(tenant, RECEIPT_KIND, receipt_id):
            return envelope
        raise NotFound(
            f"There is no receipt {receipt_id[:80]!r}. One is deleted with its container.", param="receipt_id"
        )

    def public_keys(self) -> list[PublicKey]:
        """The key that signs now, then those that signed before it."""
        return msgspec.convert(self._ring()["keys"], list[PublicKey])

    def rotate(self, *, revoke: bool = False) -> PublicKey:
        """Sign with a new key from now on. The old private key is dropped; with `revoke`, so is all trust in it."""
        self._store.documents.update(*_RING, lambda ring: _rotated(ring, revoke=revoke))
        key = self.public_keys()[0]
        outcome = "revoked" if revoke else "rotated"
        self._store.audit.record(DEFAULT_TENANT, AuditEntry(event=AuditEvent.KEY, outcome=outcome, sha256=key.id))
        return key

    def _ring(self) -> dict[str, Any]:
        """Read each time, so that a rotation by another process holds at once."""
        documents = self._store.documents
        return documents.get(*_RING) or documents.update(*_RING, lambda ring: ring or _rotated(None))

    def _keep(self, tenant: str, record: Record, container_id: str | None) -> None:
        envelope = Signer(bytes.fromhex(self._ring()["seed"])).sign(statement_of(record))
        expires_at = None if container_id else record.issued_at + self._settings.audit_retention_days * DAY_S
        self._store.documents.put(
            tenant, RECEIPT_KIND, record.id, envelope, container_id=container_id, expires_at=expires_at
        )

    def _with_history(
        self, record: Record, container: Container, executions: Sequence[Execution], last: int | None
    ) -> Record:
        """Any earlier cell may have changed a variable or a file, so a run depends on them all."""
        uses_history = bool(executions or record.references) or any(
            claim.execution_id for claim in record.grounding.claims
        )
        history, complete = self._history(container, executions, last) if uses_history else ([], True)
        own = {execution.id for execution in executions}
        starts = [execution.created_at for execution in history]
        made = {file.id for execution in history for file in execution.files}
        # A fork that revision 0001 stored has no history, so the files that it began with are inputs too.
        began_at = min([container.created_at, *starts])
        inputs = [
            Input(
                path=file.path, sha256=file.sha256, bytes=file.bytes, before_step=bisect_left(starts, file.created_at)
            )
            for file in self._store.files.given(container.id, or_until=began_at)
            if file.sha256 and file.id not in made
        ]
        runtime = RuntimeRecord(
            name=container.runtime,
            id=container.runtime_id,
            isolation=self._settings.isolation.value,
            memory_limit_bytes=container.memory_limit_bytes,
        )
        reach = reach_of(self._settings, granted(self._settings, container.tenant, container.network, ()))
        return replace(
            record,
            runtime=runtime,
            hosts=reach.hosts,
            secrets=reach.secrets,
            inputs=tuple({(one.path, one.before_step): one for one in inputs}.values()),
            steps=tuple(step_of(execution, earlier=execution.id not in own) for execution in history),
            history_complete=complete,
        )

    def _history(
        self, container: Container, executions: Sequence[Execution], last: int | None
    ) -> tuple[list[Execution], bool]:
        """The container's executions up to this answer's last, oldest first, and whether that is all of them.

        With references, they go up to number `last`: another caller's cell may have run before those were evaluated.
        """
        own = {execution.id: execution for execution in executions if execution.number}  # 0 never started
        window = Window(after=next(reversed(own), None) if last is None else None, limit=MAX_EARLIER_STEPS + len(own))
        page = self._store.executions.list(container.tenant, container.id, window)
        kept, code_chars = dict(own), 0
        for execution in (each for each in page.items if last is None or each.number <= last):
            code_chars += len(execution.code) * (execution.id not in own)
            if code_chars <= MAX_EARLIER_CODE_CHARS:
                kept.setdefault(execution.id, execution)
        history = sorted(kept.values(), key=lambda execution: execution.number)
        whole = [execution.number for execution in history] == list(range(1, len(history) + 1))
        return history, whole and not self._store.ledgers.get(container.id)[0].inherited


def _rotated(ring: dict[str, Any] | None, *, revoke: bool = False) -> dict[str, Any]:
    seed, now = os.urandom(32), time.time()
    key = msgspec.to_builtins(replace(Signer(seed).public_key, created_at=now))
    earlier = [old | {"retired_at": old["retired_at"] or now} for old in (ring["keys"] if ring else [])]
    trusted = earlier[1:] if revoke else earlier  # the first is the key that signed until now
    return {"seed": seed.hex(), "keys": [key, *trusted]}
