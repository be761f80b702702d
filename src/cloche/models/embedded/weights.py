"""Gets the embedded model's weights into the cache, once. A file has its final name only when it is whole."""

import errno
import fcntl
import functools
import itertools
import os
import shutil
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from cloche.core.errors import InvalidInput, StorageFull, Unavailable
from cloche.core.sizes import GIB, format_size

_WAYS_OUT = "set CLOCHE_MODEL to a GGUF file, or set CLOCHE_MODEL_URL to a model's server"
_NOT_SERVED = (401, 403, 404)


@dataclass(frozen=True, kw_only=True)
class Source:
    """With no `gguf_file`, the repository's safetensors are converted. `needs_bytes` is the peak use of disk."""

    name: str
    repository: str
    revision: str
    gguf_file: str | None
    needs_bytes: int


SOURCES = (
    Source(
        name="Qwen2.5-Coder-1.5B-Instruct",
        repository="Qwen/Qwen2.5-Coder-1.5B-Instruct-GGUF",
        revision="main",
        gguf_file="qwen2.5-coder-1.5b-instruct-q4_k_m.gguf",
        needs_bytes=GIB * 5 // 4,
    ),
    Source(
        name="SmolLM2-1.7B-Instruct",
        repository="HuggingFaceTB/SmolLM2-1.7B-Instruct",
        revision="31b70e2e869a7173562077fd711b654946d38674",
        gguf_file=None,
        needs_bytes=GIB * 9 // 2,
    ),
)


class _NotServed(Unavailable):
    pass


def find_weights(folder: Path, wanted: str | None) -> Path:
    """`wanted` is a GGUF file or a name in SOURCES. Without it: the first source that is cached, or can be had."""
    if wanted and wanted.lower().endswith(".gguf"):
        return _own_file(Path(wanted).expanduser().absolute())
    sources = [source for source in SOURCES if not wanted or wanted.lower() == source.name.lower()]
    if not sources:
        raise InvalidInput(
            f"The model {wanted} has no URL. Set CLOCHE_MODEL_URL to its server, or name an embedded model: "
            f"{', '.join(source.name for source in SOURCES)}, or the path of a GGUF file.",
            param="model",
        )
    if cached := _cached(folder, sources):
        return cached
    try:
        with _turn(folder):
            return _cached(folder, sources) or _first_served(folder, sources)
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise StorageFull("The disk filled while fetching the model. Free some, or set CLOCHE_CACHE.") from None
        raise Unavailable(
            f"Cannot store the model in {folder}: {error.strerror or error}. Set CLOCHE_CACHE to a writable folder."
        ) from None


def _own_file(path: Path) -> Path:
    try:
        with path.open("rb") as file:
            if file.read(4) == b"GGUF":
                return path
    except OSError as error:
        raise InvalidInput(f"Cannot read the model {path}: {error.strerror}.", param="model") from None
    raise InvalidInput(f"{path} is not a GGUF file. Download it again.", param="model")


def _cached(folder: Path, sources: Sequence[Source]) -> Path | None:
    return next(filter(os.path.exists, (folder / f"{source.name}.gguf" for source in sources)), None)


@contextmanager
def _turn(folder: Path) -> Iterator[None]:
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "download.lock").open("w") as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            _say("Waiting for another download of the model.")
            fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _first_served(folder: Path, sources: Sequence[Source]) -> Path:
    for source, fallback in itertools.pairwise(sources):
        try:
            return _fetch(folder, source)
        except _NotServed:
            _say(f"The hub does not serve {source.repository} here, so {fallback.name} is used instead.")
    return _fetch(folder, sources[-1])


def _fetch(folder: Path, source: Source) -> Path:
    """Files that an interrupted attempt finished stay in the staging folder, for the next one."""
    staging = folder / f"{source.name}.partial"
    for leftover in staging.rglob("*.incomplete"):
        leftover.unlink()
    held_bytes = sum(path.stat().st_size for path in staging.rglob("*"))
    if (free_bytes := shutil.disk_usage(folder).free + held_bytes) < source.needs_bytes:
        raise StorageFull(
            f"Fetching {source.name} needs {format_size(source.needs_bytes)} in {folder}, which has "
            f"{format_size(free_bytes)} free. Free some, or set CLOCHE_CACHE."
        )
    _say(f"Downloading the model {source.name}. This happens once.")
    try:
        whole = _download(source, source.gguf_file, staging) if source.gguf_file else _converted(source, staging)
    except _NotServed:
        shutil.rmtree(staging, ignore_errors=True)
        raise
    with whole.open("rb") as file:
        os.fsync(file.fileno())
    target = whole.rename(folder / f"{source.name}.gguf")
    shutil.rmtree(staging)
    return target


def _converted(source: Source, staging: Path) -> Path:
    from rich.console import Console
    from rich.progress import track

    from cloche.models.embedded import convert

    for name in convert.SOURCES:
        _download(source, name, staging)
    progress = functools.partial(track, description="Converting", console=Console(stderr=True), transient=True)
    convert.convert(staging, staging / "model.gguf", progress)
    return staging / "model.gguf"


def _download(source: Source, name: str, staging: Path) -> Path:
    from huggingface_hub import hf_hub_download

    try:
        return Path(hf_hub_download(source.repository, name, revision=source.revision, local_dir=staging))
    except Exception as error:  # the hub's client lets its HTTP library's own exceptions through
        if getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT, errno.EACCES, errno.EROFS):
            raise
        # A refusal may come wrapped in "cannot find the file in the local cache".
        statuses = (getattr(getattr(e, "response", None), "status_code", None) for e in (error, error.__cause__))
        if status := next((status for status in statuses if status in _NOT_SERVED), None):
            raise _NotServed(f"The hub answered {status} for {source.repository}. Instead, {_WAYS_OUT}.") from None
        cause = str(error.__cause__ or error).partition("\n")[0][:200]
        raise Unavailable(
            f"Cannot download {source.repository} ({cause}). Check the network and try again, {_WAYS_OUT}."
        ) from None


def _say(message: str) -> None:
    print(message, file=sys.stderr, flush=True)
