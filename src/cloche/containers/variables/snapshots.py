"""Moves snapshots between a sandbox and the store. The guest describes them, so the host counts and hashes itself."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from cloche.core.cancellation import Cancellation
from cloche.core.errors import Damaged
from cloche.sandbox.interface import RestoreFailed, Sandbox, SandboxLost, SnapshotFailed
from cloche.store.blobs.blobs import Blobs, Staging
from cloche.store.records.ledgers import Snapshot

# Each failure costs a fresh sandbox, and perhaps a wait for a hang.
_MAX_FAILURES = 12


def take(
    sandbox: Sandbox, staging: Staging, previous: Snapshot | None, max_bytes: int, cancellation: Cancellation
) -> Snapshot:
    """Stages the parts that `previous` lacks. Raises `SnapshotFailed`, `SandboxLost` or the store's own errors."""
    parts = {part.sha256: part for part in previous.parts} if previous else {}

    def store_part(chunks: Iterator[bytes]) -> str:
        blob = staging.add(chunks, max_bytes)
        parts[blob.sha256] = blob
        return blob.sha256

    try:
        state = sandbox.save(store_part, frozenset(parts), max_bytes, cancellation)
    except SandboxLost as error:
        sandbox.variables()  # raises in its turn, unless a standby has taken over with the variables intact
        raise SnapshotFailed("Saving cost the interpreter.") from error
    snapshot = Snapshot(
        parts=tuple(parts[sha256] for sha256 in state.parts),
        variables=state.variables,
        names=tuple(name for name in state.names if name not in state.lost),
        lost=state.lost,
    )
    if snapshot.size > max_bytes:
        raise SnapshotFailed("The snapshot is too large.")
    return snapshot


@dataclass(frozen=True)
class Revival:
    """`lost` maps names to reasons. With a `fault`, the sandbox has no variables at all."""

    sandbox: Sandbox
    lost: dict[str, str]
    fault: str | None = None


def revive(
    start: Callable[[], Sandbox], blobs: Blobs, tenant: str, snapshot: Snapshot, forget: Collection[str], max_bytes: int
) -> Revival:
    """Load a snapshot into a sandbox from `start`. A variable that kills it is left out of the next try."""
    fault = None
    if snapshot.version < 1:
        fault = "is damaged"
    elif snapshot.size > max_bytes:
        fault = "is larger than the container's memory limit"
    fatal: dict[str, str] = {}
    unexplained = 0
    while fault is None:
        sandbox = start()
        try:
            parts = ((part.size, blobs.verified(tenant, part)) for part in snapshot.parts)
            return Revival(
                sandbox, sandbox.restore(parts, fatal.keys(), set(forget).intersection(snapshot.names)) | fatal
            )
        except Damaged:
            fault = "is damaged"
        except SandboxLost as error:
            culprit = error.variable if isinstance(error, RestoreFailed) else None
            if culprit and culprit not in fatal:
                fatal[culprit] = "loading it crashed or hung the interpreter"
            else:
                unexplained += 1  # once may be bad luck
            if unexplained > 1 or len(fatal) > _MAX_FAILURES:
                fault = "could not be loaded"
        except BaseException:
            sandbox.close()
            raise
        sandbox.close()
    return Revival(start(), {}, fault)
