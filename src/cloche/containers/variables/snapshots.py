"""Moves snapshots between a sandbox and the store. The guest describes them, so the host counts and hashes itself."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass

from cloche.core.cancellation import Cancellation
from cloche.core.errors import Damaged, Unavailable
from cloche.sandbox.driver import Sandbox
from cloche.sandbox.interface import MachineFault, RestoreFailed, SandboxLost, SavedState, SnapshotFailed
from cloche.store.blobs.blobs import Blobs, Staging
from cloche.store.records.ledgers import Snapshot

# Each failure costs a fresh sandbox, and perhaps a wait for a hang.
_MAX_FAILURES = 12
# A failure that may have been the machine's doing, or bad luck, has to happen this often.
_TRIES = 3


def take(
    sandbox: Sandbox, staging: Staging, previous: Snapshot | None, max_bytes: int, cancellation: Cancellation
) -> tuple[Snapshot, SavedState]:
    """Stages the parts that `previous` lacks. Raises `SnapshotFailed`, `SandboxLost` or the store's own errors."""
    parts = {part.sha256: part for part in previous.parts} if previous else {}

    def store_part(chunks: Iterator[bytes]) -> str:
        blob = staging.add(chunks, max_bytes)
        parts[blob.sha256] = blob
        return blob.sha256

    try:
        state = sandbox.save(store_part, frozenset(parts), max_bytes, cancellation)
    except SandboxLost as error:
        sandbox.variables()  # raises too, unless a standby has taken over with the variables intact
        raise SnapshotFailed("Saving cost the interpreter.") from error
    snapshot = Snapshot(
        parts=tuple(parts[sha256] for sha256 in state.parts),
        variables=state.variables,
        names=tuple(name for name in state.names if name not in state.lost),
        lost=state.lost,
    )
    if snapshot.size > max_bytes:
        raise SnapshotFailed("The snapshot is too large.")
    if previous and snapshot.lost.keys() & previous.names:
        if state.machine_was_short:
            raise Unavailable("The machine is too short of memory to store the variables. They are kept. Try again.")
        if sandbox.is_outdated():
            raise SnapshotFailed("The runtime is damaged, so the previous snapshot holds more.")
    return snapshot, state


@dataclass(frozen=True)
class Revival:
    """`lost` maps names to reasons. With a `fault`, the sandbox has no variables at all."""

    sandbox: Sandbox
    lost: dict[str, str]
    fault: str | None = None


def revive(
    start: Callable[[], Sandbox], blobs: Blobs, tenant: str, snapshot: Snapshot, forget: Collection[str], max_bytes: int
) -> Revival:
    """Load a snapshot into a sandbox from `start`. A variable that kills it is left out of the next try.

    Where the machine is to blame it raises `Unavailable`, and so nothing is given up.
    """
    fault = None
    if snapshot.version < 1:
        fault = "is damaged"
    elif snapshot.size > max_bytes:
        fault = "is larger than the container's memory limit"
    fatal: dict[str, str] = {}
    suspected: Counter[str | None] = Counter()
    mishaps = 0
    while fault is None:
        sandbox = start()
        try:
            return Revival(sandbox, _load(sandbox, blobs, tenant, snapshot, fatal, forget) | fatal)
        except Damaged:
            fault = "is damaged"
        except RestoreFailed as error:
            culprit = None if error.variable in fatal else error.variable
            suspected[culprit] += 1
            if culprit and (error.is_sure or suspected[culprit] == _TRIES):
                fatal[culprit] = "loading it crashed or hung the interpreter"
            if suspected[None] == _TRIES or len(fatal) > _MAX_FAILURES:
                fault = "could not be loaded"
        except SandboxLost as error:
            if (mishaps := mishaps + 1) == _TRIES:
                sandbox.close()
                raise Unavailable(
                    f"The container cannot wake just now ({error}). No code ran, and its variables are kept. "
                    "Try again, or run `cloche doctor`."
                ) from None
        except BaseException:
            sandbox.close()
            raise
        sandbox.close()
    return Revival(start(), {}, fault)


def _load(
    sandbox: Sandbox, blobs: Blobs, tenant: str, snapshot: Snapshot, skip: Collection[str], forget: Collection[str]
) -> dict[str, str]:
    """Nothing is given up as lost before the runtime's files have been found whole. The next start mends them."""
    parts = ((part.size, blobs.verified(tenant, part)) for part in snapshot.parts)
    try:
        lost = sandbox.restore(parts, skip, set(forget).intersection(snapshot.names))
    except SandboxLost:
        _check_runtime(sandbox)
        raise
    if lost.keys() - snapshot.lost.keys():
        _check_runtime(sandbox)
    return lost


def _check_runtime(sandbox: Sandbox) -> None:
    if sandbox.is_outdated(thorough=True):
        raise MachineFault("its runtime is damaged")
