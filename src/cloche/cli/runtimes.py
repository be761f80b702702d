"""`cloche runtimes`."""

from contextlib import closing

import click

from cloche.cli import options
from cloche.cli.terminal import say, say_json, say_table
from cloche.client.disclosure import Disclosure, RuntimeDocument
from cloche.core.containers import DEFAULT_TENANT, STANDARD_RUNTIME
from cloche.core.settings import Settings
from cloche.core.sizes import format_size
from cloche.runtimes.catalog import Catalog
from cloche.runtimes.runtime import Runtime
from cloche.sandbox.tiers import open_tier


@click.group("runtimes")
def command() -> None:
    """See and manage the environments that code runs in."""


@command.command("list")
@options.json_option
@options.with_settings
def list_runtimes(settings: Settings, as_json: bool) -> None:
    """List the runtimes."""
    runtimes = Catalog(settings).all()
    if as_json:
        say_json({"data": _disclose(settings, runtimes)})
    else:
        rows = ((each.name, each.python_version, len(each.packages), each.id) for each in runtimes)
        say_table(("NAME", "PYTHON", "PACKAGES", "ID"), rows)


@command.command("show")
@click.argument("name", type=options.TEXT, default=STANDARD_RUNTIME)
@options.json_option
@options.with_settings
def show(settings: Settings, name: str, as_json: bool) -> None:
    """Show a runtime's Python, kernel, isolation, limits, retention and packages."""
    (runtime,) = _disclose(settings, [Catalog(settings).get(name)])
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
        "Retention": f"{retention.days:g} days since last use",
    }
    say_table((), facts.items())
    say()
    say_table(("PACKAGE", "VERSION"), ((package.name, package.version) for package in runtime.packages))


def _disclose(settings: Settings, runtimes: list[Runtime]) -> list[RuntimeDocument]:
    with closing(open_tier(settings, lasting=False)) as tier:
        disclosure = Disclosure(settings, tier)
        return [disclosure.runtime(runtime, DEFAULT_TENANT) for runtime in runtimes]
