"""`cloche serve`."""

import signal
import time
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import click

from cloche.cli import options
from cloche.cli.terminal import say
from cloche.core.containers import DEFAULT_TENANT, STANDARD_RUNTIME
from cloche.core.settings import Settings
from cloche.engine.engine import Engine

_EXAMPLES = """\b
Then point an SDK at it:
  export OPENAI_BASE_URL=http://127.0.0.1:8750/v1 OPENAI_API_KEY=KEY

The key is CLOCHE_API_KEY. If that is unset, the first start makes one and shows it."""


@click.command("serve", epilog=_EXAMPLES)
@click.option("--host", type=options.TEXT, default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--port", type=click.IntRange(0, 65535), default=8750, show_default=True, help="0 picks a free one.")
@click.option("--tls-cert", type=options.INPUT_FILE, help="Serve https with this PEM certificate chain.")
@click.option("--tls-key", type=options.INPUT_FILE, help="Its private key, unless the same file holds it.")
@options.with_settings
def command(settings: Settings, host: str, port: int, tls_cert: Path | None, tls_key: Path | None) -> None:
    """Serve the HTTP APIs and the console. Logs go to standard error, as JSON lines.

    Ctrl-C or SIGTERM stops it gracefully: running requests finish, and every container's variables are stored.
    """
    from cloche.api.server.listening import Address, Tls

    if tls_key and not tls_cert:
        raise click.UsageError("--tls-key needs --tls-cert.")
    tls = Tls.checked(tls_cert, tls_key) if tls_cert else None
    settings = replace(settings, console_hosts=f"{settings.console_hosts},{host}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with (
        suppress(KeyboardInterrupt),
        Address(host, port, tls) as address,
        Engine(settings, lasting=True, warm=STANDARD_RUNTIME) as engine,
    ):
        from cloche.api.server.run import Server

        server = Server(engine, address)
        engine.begin_serving()
        server.serve_until_stopped(on_ready=lambda: _announce(engine, address.url))


def _announce(engine: Engine, url: str) -> None:
    """On standard output, apart from the log, because it may hold a key."""

    if not engine.settings.api_key and not any(key.operator for key in engine.keys.list()):
        _, secret = engine.keys.create(DEFAULT_TENANT, operator=True)
        say(f"Your first API key, shown only now: {secret}")
    elif not engine.settings.api_key:
        say("Keys from earlier starts still work. `cloche keys create` makes another.")
    # A browser cannot open the address that means "every interface". A fragment reaches no log or proxy.
    page = url.replace("//0.0.0.0:", "//127.0.0.1:").replace("//[::]:", "//[::1]:")
    link = f"{page}/#/link/{engine.sign_ins.new_link(time.time())}"
    say(f"Open the console (this link signs in once): {link}")
    say(f"cloche is ready at {url}")
