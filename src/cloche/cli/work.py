"""What `ask` and `run` both do around their work: choose a container, fill it, and bring files back.

Nothing slow is imported until the engine has started to warm a sandbox, so that the two overlap.
"""

import gc
import logging
import signal
import warnings
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from cloche.cli.terminal import one_line, tell
from cloche.client.folders import Folder
from cloche.core.containers import STANDARD_RUNTIME
from cloche.core.errors import ClocheError, InvalidInput
from cloche.core.executions import Notice
from cloche.core.files import ContainerFile
from cloche.core.settings import Settings
from cloche.core.sizes import format_size
from cloche.core.verdicts import WHY_BLOCKED, ArtifactVerdict
from cloche.engine.engine import Engine

if TYPE_CHECKING:
    from cloche.client.interpreter import Container

STOP_SIGNALS = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)


def distinct(files: Sequence[Path]) -> list[Path]:
    first_with: dict[str, Path] = {}
    for path in files:
        if not path.samefile(other := first_with.setdefault(path.name, path)):
            raise InvalidInput(f"{other} and {path} would both be /mnt/data/{path.name}. Rename one.")
    return list(first_with.values())


@contextmanager
def container_with(
    settings: Settings, name: str | None, runtime: str | None, files: Sequence[Path]
) -> Iterator[tuple[Engine, "Container"]]:
    files = distinct(files)
    # Imports make no garbage, so collecting among them, now or at exit, would only cost time.
    gc.disable()
    with _warnings_held(), Engine(settings, lasting=False, warm=runtime or STANDARD_RUNTIME) as engine:
        from cloche.client.embedded import Embedded
        from cloche.client.interpreter import Interpreter

        gc.freeze()
        gc.enable()
        with warnings.catch_warnings(record=True, action="always", category=UserWarning) as caught:
            container = Interpreter(Embedded(engine)).container(name, runtime=runtime)
        for warning in caught or ():
            tell(f"Note: {warning.message}")
        try:
            for path in files:
                container.upload(path)
            yield engine, container
        except (ClocheError, KeyboardInterrupt):
            # Nobody knows this container's id, and it holds nothing but copies.
            with suppress(ClocheError):
                if name is None and not container.executions():
                    container.delete()
            raise


@contextmanager
def _warnings_held() -> Iterator[None]:
    """Background work warns of the same cause that an error names, so its warnings are shown only without one."""
    held: dict[str, None] = {}

    class Holder(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            held[record.getMessage()] = None

    logging.getLogger("cloche").addHandler(Holder(logging.WARNING))
    yield
    for message in held:
        tell(f"Warning: {message}")


def out_folder(path: Path, inputs: Sequence[Path] = ()) -> Folder:
    return Folder(path, inputs, lambda message: tell(one_line(message)))


def bring_back(
    container: "Container", files: Iterable[ContainerFile], folder: Folder | None, *, exact: bool = False
) -> bool:
    """Save the files, or say how to get them. False when the container still has the only exact copy of some."""
    left, all_exact = [], True
    for file in files:
        if file.verdict is not ArtifactVerdict.ACCEPTED:
            tell(f"Blocked {one_line(file.name)}: {WHY_BLOCKED[file.verdict]}.")
        elif folder is None:
            left.append(one_line(file.name))
        elif not exact and (chunks := _escaped(container, file)):
            all_exact = False
            tell(
                f"Saved {one_line(str(folder.save(file.name, chunks)))} as an escaped copy: an apostrophe stands "
                "before each cell that a spreadsheet would run as a formula. For the file as it was written: "
                f"cloche containers download {container.id} --exact --out DIR"
            )
        else:
            saved = folder.save(file.name, container.read_chunks(file))
            tell(f"Saved {one_line(str(saved))} ({format_size(file.bytes)})")
    if left:
        names = ", ".join(left[:5]) + (f" and {len(left) - 5} more" if len(left) > 5 else "")
        tell(f"Made {names}. To save: cloche containers download {container.id} --out DIR")
    return all_exact and not left


def _escaped(container: "Container", file: ContainerFile) -> Iterator[bytes] | None:
    """None unless it is a CSV file with formulas that code wrote. An upload goes back to its owner as it came."""
    from cloche.guard.files import formulas

    is_output = file.source != "user" and file.media_type in formulas.MEDIA_TYPES
    if is_output and formulas.has_formulas(container.read_chunks(file)):
        return formulas.escaped(container.read_chunks(file))
    return None


def tell_notice(notice: Notice) -> None:
    if notice.code != "container_expired":  # told as the container was opened
        tell(f"Note: {notice.message}")
