"""`cloche runtimes`."""

from contextlib import closing
from functools import partial
from pathlib import Path

import click
import msgspec

from cloche.cli import options
from cloche.cli.terminal import say, say_json, say_table, tell
from cloche.core.containers import DEFAULT_TENANT, STANDARD_RUNTIME
from cloche.core.errors import InvalidInput
from cloche.core.executions import Cell
from cloche.core.paging import every
from cloche.core.settings import Settings
from cloche.core.sizes import format_size
from cloche.engine.engine import Engine
from cloche.engine.reports import Disclosure, RuntimeDocument
from cloche.runtimes.bom import bill_of_materials
from cloche.runtimes.description import Description, read_description, read_requirements
from cloche.runtimes.registry import Registry
from cloche.runtimes.runtime import Runtime
from cloche.runtimes.workshop import Workshop
from cloche.sandbox.tiers import open_tier

_name = click.argument("name", type=options.TEXT)


@click.group("runtimes")
def command() -> None:
    """See and manage the environments that code runs in."""


@command.command("list")
@options.json_option
@options.with_settings
def list_runtimes(settings: Settings, as_json: bool) -> None:
    """List the runtimes."""
    with Engine(settings, lasting=False) as engine:
        runtimes = engine.catalog.all()
        if as_json:
            say_json({"data": _disclose(engine, runtimes)})
            return
    rows = ((each.name, each.version or "-", each.python_version, len(each.packages), each.id) for each in runtimes)
    say_table(("NAME", "VERSION", "PYTHON", "PACKAGES", "ID"), rows)


@command.command("show")
@click.argument("name", type=options.TEXT, default=STANDARD_RUNTIME)
@options.json_option
@click.option("--sbom", is_flag=True, help="Print only its bill of materials, in CycloneDX JSON.")
@options.with_settings
def show(settings: Settings, name: str, as_json: bool, sbom: bool) -> None:
    """Show a runtime's Python, kernel, isolation, limits, retention and packages."""
    with Engine(settings, lasting=False) as engine:
        built = engine.catalog.get(name)
        if sbom:
            say_json(bill_of_materials(built))
            return
        (runtime,) = _disclose(engine, [built])
    if as_json:
        say_json(runtime)
        return
    limits, retention = runtime.limits, runtime.retention
    facts = {
        "Name": runtime.name,
        "Id": runtime.id,
        "Python": runtime.python,
        "Kernel": f"{runtime.kernel} on {runtime.architecture}",
        "Isolation": f"{runtime.isolation}, with no network",
        "Container limits": f"{format_size(limits.memory_bytes)} of memory, {format_size(limits.disk_bytes)} of disk, "
        f"{limits.cpus:g} CPUs, {limits.max_processes} processes",
        "Execution limits": f"{limits.timeout_s:g} s, {format_size(limits.max_output_bytes)} of each output stream",
        "Largest file": format_size(runtime.policy.max_file_bytes),
        "Session": f"up to {retention.session_lifetime_s:g} s, or until {retention.idle_timeout_s:g} s idle",
        "Retention": f"{retention.days:g} days since last use"
        + ("" if retention.named_days else "; until deleted if named"),
        "Bill of materials": f"cloche runtimes show {runtime.name} --sbom (CycloneDX)",
    }
    say_table((), facts.items())
    say()
    say_table(("PACKAGE", "VERSION"), ((package.name, package.version) for package in runtime.packages))


@command.command("build")
@_name
@click.option(
    "--requirements", type=options.INPUT_FILE, help="Packages to add to the standard ones, as pip reads them."
)
@click.option("--description", type=options.INPUT_FILE, help="TOML: python, packages, preload, env and limits.")
@click.option("--image", type=options.INPUT_FILE, help="An OCI image archive that has Python 3.11 or newer.")
@options.with_settings
def build(
    settings: Settings, name: str, requirements: Path | None, description: Path | None, image: Path | None
) -> None:
    """Build a runtime, or a new version of one. Containers keep the version that they were made with."""
    if not (requirements or description or image):
        raise click.UsageError("Say what to build from: --requirements, --description or --image.")
    wanted = read_description(description) if description else Description()
    if requirements:
        wanted = msgspec.structs.replace(wanted, packages=(*wanted.packages, *read_requirements(requirements)))
    with Engine(settings, lasting=False) as engine:
        runtime = Workshop(settings.cache, Registry(engine.store)).build(name, wanted, image, partial(_try, settings))
    tell(f"Built {runtime.name}, version {runtime.version}, with {len(runtime.packages)} packages.")
    say(runtime.id)


@command.command("move")
@_name
@click.option("--from", "source", type=options.TEXT, metavar="NAME", help="Move this runtime's containers instead.")
@options.with_settings
def move(settings: Settings, name: str, source: str | None) -> None:
    """Move containers to the newest version of a runtime. Each variable comes along, or is named as lost."""
    with Engine(settings, lasting=False) as engine:
        newest, containers = engine.catalog.get(name), engine.containers
        found = (
            each for tenant in engine.store.containers.tenants() for each in every(partial(containers.list, tenant))
        )
        behind = [each for each in found if each.runtime == (source or name) and each.runtime_id != newest.id]
        for container in behind:
            containers.move(container.tenant, container.id, name)
    tell(f"Moved {len(behind)} container(s) to {newest.name} ({newest.id}).")


@command.command("remove")
@_name
@options.with_settings
def remove(settings: Settings, name: str) -> None:
    """Remove a custom runtime. Versions that containers still use are kept for them."""
    with Engine(settings, lasting=False) as engine:
        kept = Workshop(settings.cache, Registry(engine.store)).remove(name)
    still = f" {kept} version(s) stay for the containers that use them; move or delete those, then remove again."
    tell(f"Removed {name}.{still if kept else ''}")


def _try(settings: Settings, runtime: Runtime) -> None:
    tell("Trying it in a sandbox.")
    with (
        closing(open_tier(settings, lasting=False)) as tier,
        closing(tier.start(runtime, runtime.limits(settings.limits))) as sandbox,
    ):
        outcome = sandbox.run(Cell("".join(f"import {module}\n" for module in runtime.preload)))
    if outcome.error:
        raise InvalidInput(f"The runtime does not work, so nothing was changed: {outcome.error.message}")


def _disclose(engine: Engine, runtimes: list[Runtime]) -> list[RuntimeDocument]:
    disclosure = Disclosure(engine.settings, engine.tier)
    return [disclosure.runtime(runtime, DEFAULT_TENANT) for runtime in runtimes]
