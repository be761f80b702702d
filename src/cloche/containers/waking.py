"""Gives a stored container a sandbox with its files and variables, and records whatever did not come back."""

import re
from dataclasses import replace

from cloche.containers import ledger as ledgers
from cloche.containers import notices, snapshots
from cloche.containers.dossier import Dossier
from cloche.containers.site import Site
from cloche.core.containers import Container, Limits
from cloche.core.errors import NotFound
from cloche.runtimes.catalog import Catalog
from cloche.runtimes.runtime import Runtime
from cloche.sandbox.interface import Sandbox
from cloche.store.blobs import Blobs
from cloche.store.files import Revision

_DRAWING = re.compile(r"\b(?:plt|sns)\.\w|\.(?:plot|hist|boxplot|subplots)[.(]")
_GLANCE_CHARS = 20_000


def wake(site: Site, dossier: Dossier, next_code: str) -> tuple[Sandbox, Limits]:
    dossier.note(dossier.settled_ledger())
    runtime, container, blobs = _runtime(site, dossier), dossier.container, site.store.blobs
    limits = runtime.limits(site.settings.limits)
    limits = replace(limits, memory_bytes=min(limits.memory_bytes, container.memory_limit_bytes))
    dossier.manifest.disk_bytes = limits.disk_bytes

    def start() -> Sandbox:
        sandbox = site.tier.start(runtime, limits, to_draw=bool(_DRAWING.search(next_code, 0, _GLANCE_CHARS)))
        try:
            dossier.manifest.detach()
            place_files(dossier, sandbox, blobs)  # first, because a snapshot may import the user's own modules
        except BaseException:
            sandbox.close()
            raise
        return sandbox

    if (snapshot := dossier.snapshot) is None:
        return start(), limits
    revival = snapshots.revive(start, blobs, container.tenant, snapshot, dossier.ledger.forgotten, limits.memory_bytes)
    try:
        if revival.fault:
            dossier.amend(ledgers.emptied(dossier.ledger, revival.fault), None, Revision(), None)
        else:
            dossier.note(ledgers.woken(dossier.ledger, snapshot, revival.lost))
    except BaseException:
        revival.sandbox.close()
        raise
    return revival.sandbox, limits


def place_files(dossier: Dossier, sandbox: Sandbox, blobs: Blobs) -> None:
    missing, told = dossier.manifest.place(sandbox.workspace, blobs)
    if told:
        dossier.amend(ledgers.told(dossier.ledger, *told), dossier.snapshot, Revision(old=missing), None)
        dossier.manifest.accept(Revision(old=missing), {})


def runtime_for(catalog: Catalog, container: Container) -> Runtime:
    """The one that the container was made with; failing that, the newest of its name, or else the standard one."""
    try:
        return catalog.find(container.runtime_id) or catalog.get(container.runtime)
    except NotFound:
        return catalog.get()


def _runtime(site: Site, dossier: Dossier) -> Runtime:
    runtime = runtime_for(site.catalog, dossier.container)
    if runtime.id != dossier.container.runtime_id:
        dossier.move_to(runtime, notices.runtime_changed(dossier.container.runtime_id, runtime.name, runtime.id))
    return runtime
