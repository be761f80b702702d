"""The list of commands. Their summaries are here so that `cloche --help` imports none of them."""

import importlib
import sys
from pathlib import Path

import click

# Each is `command` in the module cloche.cli.NAME, but for the last three, which share cloche.cli.copies.
COMMANDS = {
    "ask": "Ask a question of some files, and get a computed answer.",
    "run": "Run Python in a sandbox, with no model.",
    "inspect": "Show what the model will be told about a file.",
    "serve": "Serve the HTTP APIs and the console.",
    "mcp": "Serve MCP on standard input and output.",
    "doctor": "Check what isolation and limits this machine gives.",
    "verify": "Check an answer's signed receipt, and run its code again.",
    "receipts": "Export receipts and public keys, and rotate the signing key.",
    "audit": "Show the guard's verdicts.",
    "keys": "Create, list and revoke API keys.",
    "containers": "List, show, download and delete containers.",
    "retention": "Apply a changed retention to what is already stored.",
    "runtimes": "See and manage the environments that code runs in.",
    "usage": "Show what each tenant used, by day.",
    "backup": "Copy everything into a folder, beside running servers.",
    "restore": "Bring a backup back into an empty store.",
    "copy": "Move a single machine's home into PostgreSQL and S3.",
}

_EPILOG = """\b
Start with:
  cloche ask "Which region sold most?" sales.csv --out out
  cloche run -c "2 ** 100"

Settings are CLOCHE_* variables, or keys of cloche.toml in CLOCHE_HOME."""


class _Lazy(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            return None
        if sys.platform != "linux" and cmd_name != "verify":
            raise click.ClickException(
                "cloche's sandbox needs Linux. Use WSL 2 or a virtual machine, or reach a server with cloche.connect()."
            )
        module, name = ("copies", cmd_name) if cmd_name in ("backup", "restore", "copy") else (cmd_name, "command")
        command: click.Command = getattr(importlib.import_module(f"cloche.cli.{module}"), name)
        return command

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        if args[0] not in COMMANDS and not ctx.resilient_parsing:
            from difflib import get_close_matches

            hint = "".join(f" Did you mean {close}?" for close in get_close_matches(args[0], COMMANDS, n=1))
            ctx.fail(f"No such command {args[0]!r}.{hint}")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        with formatter.section("Commands"):
            formatter.write_dl(list(COMMANDS.items()))


@click.group(cls=_Lazy, epilog=_EPILOG, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="cloche", message="cloche %(version)s")
@click.option("--config", type=click.Path(path_type=Path), metavar="FILE", help="Read settings from this TOML file.")
@click.pass_context
def cloche(context: click.Context, config: Path | None) -> None:
    """A self-hosted Code Interpreter that remembers, traces its figures and starts in milliseconds."""
    context.obj = config
