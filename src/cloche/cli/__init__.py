"""The `cloche` command. Each command is a module here, imported only when it is the one that was asked for."""

import os
import sys

from cloche.cli.exits import Exit
from cloche.cli.group import cloche
from cloche.cli.terminal import tell
from cloche.core.errors import ClocheError, InvalidInput, NotFound, TooLarge, explain_os_error


def main() -> None:
    """Exits 2 when what was given is wrong, and 1 when something else is."""
    for stream in (sys.stdout, sys.stderr):
        if hasattr(stream, "reconfigure"):
            stream.reconfigure(errors="backslashreplace")
    try:
        cloche(prog_name="cloche")
    except ClocheError as error:
        tell(f"Error: {error.message}")
        sys.exit(Exit.BAD_INPUT if isinstance(error, InvalidInput | NotFound | TooLarge) else Exit.FAILED)
    except OSError as error:
        known = explain_os_error(error)
        where = f"{error.filename}: " if error.filename else ""
        tell(f"Error: {known.message if known else f'{where}{error.strerror or error}.'}")
        # Standard output may be what failed, and Python would try it again on the way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
        sys.exit(Exit.FAILED)
