"""`cloche mcp`."""

import signal
import threading
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import click

from cloche.cli import options
from cloche.cli.work import STOP_SIGNALS, distinct
from cloche.core.answers import CodeTool
from cloche.core.background import begin
from cloche.core.containers import DEFAULT_TENANT
from cloche.core.errors import ClocheError
from cloche.core.settings import Settings
from cloche.engine.engine import Engine

if TYPE_CHECKING:
    from cloche.api.dialects.mcp.containers import Chooser

_EXAMPLES = """\b
In an MCP client's settings:
  {"mcpServers": {"cloche": {"command": "cloche", "args": ["mcp"]}}}"""


@click.command("mcp", epilog=_EXAMPLES)
@options.container_option
@options.runtime_option
@click.option("--file", "files", type=options.INPUT_FILE, multiple=True, help="Put this in /mnt/data. Repeatable.")
@options.with_settings
def command(settings: Settings, container: str | None, runtime: str | None, files: tuple[Path, ...]) -> None:
    """Serve MCP on standard input and output.

    Calls that name no container share one, until the client exits. With --container it is the same one next time.
    """
    from cloche.api.dialects.mcp.containers import Chooser
    from cloche.client.embedded import Embedded
    from cloche.client.interpreter import Interpreter as Client

    paths = distinct(files)
    for number in STOP_SIGNALS:
        signal.signal(number, signal.default_int_handler)
    with suppress(KeyboardInterrupt), Engine(settings, lasting=False) as engine:
        try:
            place = CodeTool()
            if container or runtime or files:
                chosen = Client(Embedded(engine)).container(container, runtime=runtime)
                for path in paths:
                    chosen.upload(path)
                found = engine.containers.get(DEFAULT_TENANT, chosen.id)
                place = CodeTool(container_id=found.id, runtime=found.runtime)
            # The first start builds the runtime, and a client does not wait that long for its greeting.
            threading.Thread(target=_warm, args=(engine, place.runtime), daemon=True).start()
            _serve(Chooser(engine, DEFAULT_TENANT, place, keeps=True))
        finally:
            # A client closes the input and then signals, while the variables are still being stored.
            for number in STOP_SIGNALS:
                signal.signal(number, signal.SIG_IGN)


def _warm(engine: Engine, runtime: str) -> None:
    with suppress(ClocheError):  # the first call meets the same failure, and reports it
        engine.runtimes.warm(runtime)


def _serve(chooser: "Chooser") -> None:
    """In a thread of its own, because a read of standard input cannot be cancelled when a signal comes."""
    import anyio

    from cloche.api.dialects.mcp.interpreter import interpreter_server
    from cloche.api.dialects.mcp.server import serve_standard_streams

    begin(lambda: anyio.run(serve_standard_streams, interpreter_server(chooser))).result()
