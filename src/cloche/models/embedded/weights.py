"""Gets the embedded model's weights into the cache, once. A file has its final name only when it is whole."""

import errno
import fcntl
import importlib.util
import json
import os
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from cloche.core.errors import InvalidInput, StorageFull, Unavailable
from cloche.core.sizes import format_size
from cloche.core.steps import Report, step
from cloche.models.embedded.sources import DEFAULT, SOURCES, WAYS_OUT, Source

_EXTRA = ("xllamacpp", "huggingface_hub", "gguf", "numpy")


def is_supported() -> bool:
    """Whether the packages that fetch and run weights are installed."""
    return all(map(importlib.util.find_spec, _EXTRA))


def find_weights(folder: Path, wanted: str | None) -> Path:
    """`wanted` is a GGUF file or a name in SOURCES. No other model ever stands in for it."""
    if wanted and wanted.lower().endswith(".gguf"):
        return _own_file(Path(wanted).expanduser().absolute())
    if source := _named(wanted):
        return weights_of(source, folder)
    raise InvalidInput(
        f"The model {wanted} has no URL. Set CLOCHE_MODEL_URL to its server, or name an embedded model: "
        f"{', '.join(source.name for source in SOURCES)}, or the path of a GGUF file.",
        param="model",
    )


def needs_fetching(folder: Path, wanted: str | None) -> bool:
    return (source := _named(wanted)) is not None and not os.path.exists(_place(source, folder))


def weights_of(source: Source, folder: Path) -> Path:
    target = _place(source, folder)
    if os.path.exists(target):
        return target
    try:
        with _turn(folder):
            if not target.exists():
                _fetch(source, target)
        return target
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise StorageFull("The disk filled while fetching the model. Free some, or set CLOCHE_CACHE.") from None
        raise Unavailable(
            f"Cannot store the model in {folder}: {error.strerror or error}. Set CLOCHE_CACHE to a writable folder."
        ) from None


def _named(wanted: str | None) -> Source | None:
    return next((source for source in SOURCES if source.name.lower() == (wanted or DEFAULT.name).lower()), None)


def _place(source: Source, folder: Path) -> Path:
    return folder / f"{source.name}.gguf"


def _own_file(path: Path) -> Path:
    try:
        with path.open("rb") as file:
            if file.read(4) == b"GGUF":
                return path
    except OSError as error:
        raise InvalidInput(f"Cannot read the model {path}: {error.strerror}.", param="model") from None
    raise InvalidInput(f"{path} is not a GGUF file. Download it again.", param="model")


@contextmanager
def _turn(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "download.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            print("Waiting for another download of the model.", file=sys.stderr, flush=True)
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _fetch(source: Source, target: Path) -> None:
    folder, staging = target.parent, target.with_suffix(".partial")
    shutil.rmtree(staging, ignore_errors=True)
    if (free_bytes := shutil.disk_usage(folder).free) < source.needs_bytes:
        raise StorageFull(
            f"Fetching {source.name} needs {format_size(source.needs_bytes)} in {folder}, which has "
            f"{format_size(free_bytes)} free. Free some, or set CLOCHE_CACHE."
        )
    staging.mkdir()
    partial = staging / target.name
    try:
        with step(f"Fetching the model {source.name}") as report:
            _convert_from_hub(source, partial, report)
            with partial.open("rb") as file:
                os.fsync(file.fileno())
        partial.rename(target)
    finally:
        shutil.rmtree(staging)


def _convert_from_hub(source: Source, target: Path, report: Report) -> None:
    """The hub's own weights are three times the size, and are never stored."""
    from cloche.models.embedded.convert import convert
    from cloche.models.embedded.hub import Download

    shards: list[Download] = []

    def progress() -> None:
        report(sum(each.received_bytes for each in shards) / (sum(each.size_bytes for each in shards) or 1))

    config, tokenizer = (json.loads(Download(source, name).whole()) for name in ("config.json", "tokenizer.json"))
    shards += (Download(source, name, progress) for name in sorted(source.files) if name.endswith(".safetensors"))
    try:
        convert(config, tokenizer, [each.read for each in shards], target)
    except ValueError as error:
        raise Unavailable(
            f"The weights of {source.repository} are not the pinned ones: {str(error)[:200]}. "
            f"Try again, check HF_ENDPOINT, {WAYS_OUT}."
        ) from None
    for each in shards:
        each.check()
