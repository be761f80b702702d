"""Has pictures scaled for a model. Each gets a throwaway sandbox, so that a bad one costs only itself."""

import binascii
import hashlib
import threading
from collections import OrderedDict

from cloche.containers.service import Containers
from cloche.core.errors import ClocheError, Unavailable
from cloche.core.executions import Cell, Status
from cloche.core.files import WORKSPACE
from cloche.core.sizes import MIB
from cloche.models.port import Picture
from cloche.store.store import Store

MAX_SIDE = 1024
MAX_PIXELS = 64_000_000
MAX_BYTES = 64 * MIB
TIMEOUT_S = 10
_MAX_SCALED_BYTES = MIB
_KEPT = 128
_SIGNATURES = {"image/png": b"\x89PNG\r\n\x1a\n", "image/jpeg": b"\xff\xd8\xff"}
_TOO_LARGE = "it is too large"
_DAMAGED = "it is damaged, or of a kind that cannot be read"
_CODE = f"from cloche.guest.profiles.scaling import main\nmain('{WORKSPACE}/picture', {MAX_SIDE}, {MAX_PIXELS})"


class Scaler:
    """Gives a picture, or says why there is none. The latest are kept, since every turn sends them again."""

    def __init__(self, store: Store, containers: Containers) -> None:
        self._store, self._containers = store, containers
        self._lock = threading.Lock()
        self._kept: OrderedDict[tuple[str, str], Picture | str] = OrderedDict()

    def of_file(self, tenant: str, sha256: str, size: int) -> Picture | str:
        try:
            self._store.blobs.open(tenant, sha256).close()  # what was deleted must not be sent from memory
        except ClocheError:
            return "it is no longer stored"
        return self._scaled(tenant, sha256, sha256) if size <= MAX_BYTES else _TOO_LARGE

    def of_bytes(self, tenant: str, content: bytes) -> Picture | str:
        return self._scaled(tenant, hashlib.sha256(content).hexdigest(), content)

    def _scaled(self, tenant: str, sha256: str, source: str | bytes) -> Picture | str:
        with self._lock:
            if (tenant, sha256) in self._kept:
                self._kept.move_to_end((tenant, sha256))
                return self._kept[tenant, sha256]
        try:
            scaled = self._in_a_sandbox(tenant, source)
        except ClocheError:  # such as a full server, which the next turn may not meet
            return "it could not be read just now"
        with self._lock:
            self._kept[tenant, sha256] = scaled
            if len(self._kept) > _KEPT:
                self._kept.popitem(last=False)
        return scaled

    def _in_a_sandbox(self, tenant: str, source: str | bytes) -> Picture | str:
        outcome = self._containers.run_once(tenant, Cell(_CODE, timeout_s=TIMEOUT_S), {"picture": source})
        if outcome.status is Status.TIMEOUT:  # with so few pixels allowed, mostly the machine's fault
            raise Unavailable("The picture was not scaled in time.")
        if outcome.status is Status.OUT_OF_MEMORY:
            return _TOO_LARGE
        for media_type, encoded in (form for display in outcome.displays[:1] for form in display.items()):
            try:
                data = binascii.a2b_base64(encoded)
            except ValueError:
                break
            if (
                media_type in _SIGNATURES
                and data.startswith(_SIGNATURES[media_type])
                and len(data) <= _MAX_SCALED_BYTES
            ):
                return Picture(data, media_type)
        return _DAMAGED
