"""What this machine gives, and how to get the rest."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing
from dataclasses import fields
from difflib import get_close_matches
from urllib.parse import urlsplit

from cloche.core.errors import ClocheError
from cloche.core.executions import Cell, Status
from cloche.core.extras import install_command
from cloche.core.policy import Policy
from cloche.core.settings import Settings
from cloche.core.sizes import GIB, format_size
from cloche.runtimes import programs
from cloche.runtimes.catalog import Catalog
from cloche.runtimes.runtime import Runtime
from cloche.sandbox.interface import Finding, Outcome, SandboxLost
from cloche.sandbox.tier import Tier


def examine(settings: Settings) -> Iterator[Finding]:
    from cloche.engine.doctor_grants import examine_grants
    from cloche.sandbox.tiers import open_tier

    try:
        with closing(open_tier(settings, lasting=False)) as tier:
            findings = tier.diagnose()
            yield from findings
            if all(finding.ok for finding in findings if finding.required):
                yield trial_run(settings, Catalog(settings), tier)
    except ClocheError as error:
        yield Finding("isolation", False, error.message, required=True)
    limits = settings.limits
    yield Finding(
        "limits",
        True,
        f"{format_size(limits.memory_bytes)} of memory, {format_size(limits.disk_bytes)} of disk, {limits.cpus:g} CPUs "
        f"and {limits.max_processes} processes for each container; {limits.timeout_s:g} s for each execution",
    )
    yield from _programs()
    yield from examine_grants(settings)
    yield _storage(settings)
    yield _model(settings)
    yield from _misspelt()


def offer_fix(*, agreed: bool) -> bool:
    """False where AppArmor is not what forbids sandboxes."""
    from cloche.sandbox.confine import apparmor, doctor

    if needed := doctor.needs_profile():
        apparmor.offer_profile(agreed=agreed)
    return needed


def _programs() -> Iterator[Finding]:
    found = programs.on_host()
    for each in programs.PROGRAMS:
        if each in found:
            yield Finding(each.name, True, f"sandboxes have `{each.command}`")
        else:
            fix = f"Run `sudo apt install --no-install-recommends {each.packages}`, and restart cloche."
            yield Finding(each.name, False, f"not in /usr/bin, so sandboxes have no `{each.command}`", fix)


def _misspelt() -> Iterator[Finding]:
    """Only a near miss is named: Kubernetes, for one, sets CLOCHE_* variables of its own."""
    known = [f"CLOCHE_{field.name.upper()}" for record in (Settings, Policy) for field in fields(record)]
    for name in sorted(os.environ.keys() - {*known, "CLOCHE_URL"}):
        close = get_close_matches(name, known, n=1, cutoff=0.88) if name.startswith("CLOCHE_") else None
        if close:
            yield Finding("settings", False, f"{name} is no setting, so it is ignored", f"Did you mean {close[0]}?")


def run_alone(tier: Tier, runtime: Runtime, settings: Settings, cell: Cell) -> Outcome:
    with closing(tier.start(runtime, runtime.limits(settings.limits))) as sandbox:
        return sandbox.run(cell)


def trial_run(settings: Settings, catalog: Catalog, tier: Tier) -> Finding:
    fix = "`cloche doctor` shows what is missing."
    try:
        runtime = catalog.get()
        started_s = time.monotonic()
        outcome = run_alone(tier, runtime, settings, Cell("6 * 7", timeout_s=max(60, settings.timeout_s)))
    except ClocheError as error:
        return Finding("sandbox", False, error.message, required=True)
    except SandboxLost as error:
        return Finding("sandbox", False, f"A new sandbox died: {error}.", fix, required=True)
    if outcome.status is not Status.OK:
        fix = "Check that CLOCHE_MEMORY_LIMIT and CLOCHE_MAX_PROCESSES leave room for Python."
        return Finding("sandbox", False, f"A trial cell ended as {outcome.status}.", fix, required=True)
    detail = f"Python {runtime.python_version} ran a cell {time.monotonic() - started_s:.1f} s after a cold start"
    return Finding("sandbox", True, detail, required=True)


def _storage(settings: Settings) -> Finding:
    from cloche.store.store import Store

    try:
        with closing(Store(settings)) as store:
            store.keys.list()
    except ClocheError as error:
        return Finding("storage", False, error.message, required=True)
    free = shutil.disk_usage(settings.home).free
    detail = f"{settings.home}, with {format_size(free)} free"
    return Finding("storage", free > GIB, detail, "Free some space, or set CLOCHE_HOME to a larger disk.")


def check_embedded_model(settings: Settings) -> None:
    """Raises an error that says how to install it, if it is missing."""
    from cloche.models.registry import Models

    with closing(Models(settings)) as models:
        models.get()


def _model(settings: Settings) -> Finding:
    """Only what is configured: asking the model would cost time and money."""
    from importlib.util import find_spec

    if settings.model in settings.models:
        return Finding("model", True, f"[models.{settings.model}] in cloche.toml (not contacted)")
    if settings.model_url:
        try:
            host = urlsplit(settings.model_url).netloc.rpartition("@")[2]
        except ValueError:
            host = ""
        detail = f"{settings.model or 'the default'} at {host} (not contacted)" if host else "its URL has no host"
        return Finding("model", bool(host), detail, "Set CLOCHE_MODEL_URL like http://127.0.0.1:11434/v1.")
    if find_spec("xllamacpp"):
        return Finding(
            "model", True, "the small embedded one. Set CLOCHE_MODEL_URL and CLOCHE_MODEL for a stronger one"
        )
    fix = f"Set CLOCHE_MODEL_URL and CLOCHE_MODEL, or run: {install_command('embedded')}"
    return Finding("model", False, "none, so `cloche ask` cannot work", fix)
