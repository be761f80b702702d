"""Options that several commands share."""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from cloche.core.containers import DEFAULT_TENANT
from cloche.core.settings import load_settings

INPUT_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)


class Hinted(click.ParamType[Any]):
    """A file's parameter, whose error also names the slip that usually causes it."""

    def __init__(self, kind: click.ParamType[Any], hint: str) -> None:
        self.name, self._kind, self._hint = kind.name, kind, hint

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        try:
            return self._kind.convert(value, param, ctx)
        except click.BadParameter as error:
            self.fail(f"{error.message.rstrip('.')}. {self._hint}", param, ctx)


class Text(click.ParamType[str]):
    """Python turns an argument's invalid bytes into lone surrogates, which nothing further on can store."""

    name = "text"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> str:
        try:
            str(value).encode()
        except UnicodeEncodeError:
            self.fail("it is not valid UTF-8.", param, ctx)
        return str(value)


TEXT = Text()


def with_settings(command: Callable[..., None]) -> Callable[..., None]:
    """Adds `--config`, and passes the settings as the first argument. Put it last, next to the function."""

    @click.option(
        "--config", type=click.Path(path_type=Path), metavar="FILE", help="Read settings from this TOML file."
    )
    @functools.wraps(command)
    def configured(config: Path | None, **arguments: object) -> None:
        command(load_settings(config or click.get_current_context().find_root().obj), **arguments)

    return configured


json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON on standard output.")
tenant_option = click.option(
    "--tenant", type=TEXT, default=DEFAULT_TENANT, show_default=True, metavar="NAME", help="Act for this tenant."
)
container_option = click.option(
    "--container",
    type=TEXT,
    metavar="NAME",
    help="Continue the work in the container with this name or id. A new name makes one.",
)
out_option = click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    metavar="DIR",
    help="Save new files and charts in this folder.",
)
runtime_option = click.option(
    "--runtime", type=TEXT, metavar="NAME", help="The environment for a new container. [default: standard]"
)
