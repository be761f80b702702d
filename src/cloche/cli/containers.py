"""`cloche containers`."""

from contextlib import suppress
from functools import partial
from pathlib import Path

import click

from cloche.cli import options
from cloche.cli.terminal import moment, say, say_json, say_table, tell
from cloche.cli.work import bring_back, out_folder
from cloche.client.embedded import Embedded
from cloche.client.interpreter import CONTAINER_ID, Interpreter
from cloche.core.containers import NAMED, Container, State
from cloche.core.errors import NotFound
from cloche.core.paging import Window, every
from cloche.core.settings import Settings
from cloche.core.sizes import format_size
from cloche.core.verdicts import in_words
from cloche.engine.engine import Engine
from cloche.engine.views import chosen_alias

_container = click.argument("container", type=options.TEXT)
_out = click.option("--out", type=click.Path(file_okay=False, path_type=Path), required=True, metavar="DIR")


class _ListingByDefault(click.Group):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        names_no_command = not args or (args[0].startswith("-") and args[0] not in ctx.help_option_names)
        return super().parse_args(ctx, ["list", *args] if names_no_command else args)


@click.group("containers", cls=_ListingByDefault)
def command() -> None:
    """List, show, download and delete containers. CONTAINER is a name or an id. With no command, this is `list`."""


@command.command("list")
@click.option("--tenant", type=options.TEXT, metavar="NAME", help="Only this tenant's.")
@options.json_option
@options.with_settings
def list_containers(settings: Settings, tenant: str | None, as_json: bool) -> None:
    """List every tenant's containers."""
    with Engine(settings, lasting=False) as engine:
        tenants = [tenant] if tenant else engine.reports.tenants()
        found = [container for name in tenants for container in every(partial(engine.containers.list, name))]
    if as_json:
        say_json({"data": [_document(each) for each in found]})
    else:
        rows = ((c.id, _name(c), c.tenant, c.runtime, c.state, moment(c.last_active_at)) for c in found)
        say_table(("ID", "NAME", "TENANT", "RUNTIME", "STATE", "LAST USED"), rows)


@command.command("show")
@_container
@options.tenant_option
@options.json_option
@options.with_settings
def show(settings: Settings, container: str, tenant: str, as_json: bool) -> None:
    """Show a container's files and variables, without waking it."""
    with Engine(settings, lasting=False) as engine:
        found = _find(engine, tenant, container)
        files = engine.containers.current_files(found.tenant, found.id)
        # Asking for those of a container that is awake elsewhere would make its owner give it up.
        variables = engine.containers.variables(found.tenant, found.id) if found.state is State.STORED else None
        count = sum(last.number for last in engine.containers.executions(found.tenant, found.id, Window(limit=1)).items)
    if as_json:
        say_json(_document(found) | {"executions": count, "files": files, "variables": variables})
        return
    facts = {
        "Id": found.id,
        "Name": _name(found),
        "Tenant": found.tenant,
        "Runtime": found.runtime,
        "State": found.state,
        "Memory limit": format_size(found.memory_limit_bytes),
        "Created": moment(found.created_at),
        "Last used": moment(found.last_active_at),
        "Expires": "never" if found.expires_at is None else moment(found.expires_at),
        "Executions": count,
    }
    say_table((), facts.items())
    say()
    rows = ((file.path, format_size(file.bytes), in_words(file.verdict)) for file in files)
    say_table(("FILE", "SIZE", "VERDICT"), rows)
    say()
    if variables is None:
        say("It is awake in another process, which alone can list its variables.")
        return
    say_table(("VARIABLE", "TYPE", "SUMMARY"), ((each.name, each.type, each.summary[:80]) for each in variables))


@command.command("download")
@_container
@_out
@click.option("--exact", is_flag=True, help="Do not escape the cells of a CSV file that a spreadsheet would run.")
@options.tenant_option
@options.with_settings
def download(settings: Settings, container: str, out: Path, exact: bool, tenant: str) -> None:
    """Save all of a container's files in a folder."""
    with Engine(settings, lasting=False) as engine:
        found = _find(engine, tenant, container)
        place = Interpreter(Embedded(engine, found.tenant)).container(found.id)
        bring_back(place, place.files(), out_folder(out), exact=exact)


@command.command("notebook")
@_container
@_out
@options.tenant_option
@options.with_settings
def notebook(settings: Settings, container: str, out: Path, tenant: str) -> None:
    """Save a container's history as a Jupyter notebook that runs, with its files beside it."""
    with Engine(settings, lasting=False) as engine:
        found = _find(engine, tenant, container)
        place, folder = Interpreter(Embedded(engine, found.tenant)).container(found.id), out_folder(out)
        bring_back(place, place.files(), folder)
        tell(f"Saved {folder.save('history.ipynb', [engine.notebook(found.tenant, found.id)[1]])}")


@command.command("delete")
@click.argument("containers", metavar="CONTAINER...", type=options.TEXT, nargs=-1, required=True)
@options.tenant_option
@options.with_settings
def delete(settings: Settings, containers: tuple[str, ...], tenant: str) -> None:
    """Delete containers, with their files, variables and history."""
    with Engine(settings, lasting=False) as engine:
        for found in {each.id: each for each in [_find(engine, tenant, name) for name in containers]}.values():
            engine.containers.delete(found.tenant, found.id)
            tell(f"Deleted {found.id}.")


def _find(engine: Engine, tenant: str, name: str) -> Container:
    """An id is looked for in every tenant: whoever runs this command can read the whole store anyway."""
    for owner in engine.reports.tenants() if CONTAINER_ID.fullmatch(name) else ():
        with suppress(NotFound):
            return engine.containers.get(owner, name)
    if container := engine.containers.find(tenant, NAMED + name) or engine.containers.find(tenant, name):
        return container
    if expiry := engine.containers.notice_of_expiry(tenant, NAMED + name):
        raise NotFound(f"There is no container {name!r}. {expiry.message}")
    raise NotFound(f"There is no container {name!r}. `cloche containers list` shows them.")


def _name(container: Container) -> str:
    """Only a name that these commands find it by, and not its free label."""
    return chosen_alias(container) or container.alias or "-"


def _document(container: Container) -> dict[str, object]:
    shown = {name: value for name, value in vars(container).items() if name not in ("keep", "ends_at", "automatic")}
    return shown | {"alias": chosen_alias(container), "expires_at": container.expires_at}
