"""Builds a virtual environment from a recipe, and says what a sandbox must see of the host to use it."""

import hashlib
import os
import sys
from collections.abc import Iterable
from pathlib import Path

from cloche.core.errors import Unavailable
from cloche.protocol import account
from cloche.protocol.packages import TABLE
from cloche.runtimes import programs, standard, uv
from cloche.runtimes.building import Built
from cloche.runtimes.on_demand import Catalogue
from cloche.runtimes.recipe import Recipe
from cloche.runtimes.runtime import Mount, Package, Runtime

PREFIX = "/opt/runtime"
# Programs and libraries, and the few files in /etc that they need. Nothing here says who or where the host is.
_SYSTEM = (
    *("/usr/bin", "/usr/sbin", "/usr/lib", "/usr/lib64", "/usr/libexec", "/usr/share"),
    *("/bin", "/sbin", "/lib", "/lib64"),
    *("/etc/alternatives", "/etc/ld.so.cache", "/etc/fonts", "/etc/mime.types", "/etc/os-release"),
)


class PythonMissing(Unavailable):
    """This machine does not have a runtime's Python, so trying again will not help."""


def realise(cache: Path, recipe: Recipe) -> Runtime:
    """Builds it if the cache does not have it."""
    python = find_python(recipe.python)
    if covered := next((folder for folder in account.WRITABLE if python.is_relative_to(folder)), None):
        raise Unavailable(
            f"Python is in {python.parent}, but each sandbox has a {covered} of its own, which would hide it. "
            "Use a Python that is installed elsewhere, such as the system's, or one in /opt."
        )
    built = Built(
        _folder(cache, recipe, python),
        f"the {recipe.name} runtime",
        lambda staging, lock_fd: _build(staging, python, recipe, lock_fd),
    )
    folder = built.make_whole()
    # Python keeps its own path, which is compiled into it.
    paths = [*_SYSTEM, *(str(python.parent.parent / part) for part in ("bin", "lib", "lib64"))]
    found = programs.on_host()
    paths += [path for program in found for path in program.settings]
    catalogue = Catalogue(recipe.catalogue, folder, recipe.python, python) if recipe.catalogue else None
    files = {programs.FONT_SETTINGS: programs.font_settings(f"{PREFIX}/lib/python{recipe.python}/site-packages")}
    settings = dict(line.split(" = ", 1) for line in (folder / "pyvenv.cfg").read_text().splitlines())
    return Runtime(
        name=recipe.name,
        id=recipe.id,
        version=recipe.version,
        python_version=settings["version_info"],
        python=f"{PREFIX}/bin/python",
        packages=packages(folder.glob("lib/python*/site-packages/*.dist-info")),
        mounts=(
            *(Mount(Path(path), path) for path in dict.fromkeys(paths) if os.path.exists(path)),
            Mount(folder, PREFIX),
        ),
        files=files | ({TABLE: catalogue.table()} if catalogue else {}),
        programs=found,
        catalogue=catalogue,
        cached=(built,),
        preload=recipe.preload,
        env={"FONTCONFIG_FILE": programs.FONT_SETTINGS} | recipe.env,
        limit_overrides=recipe.limits,
    )


def was_built(cache: Path, recipe: Recipe) -> bool:
    return os.path.exists(_folder(cache, recipe, find_python(recipe.python)))


def _folder(cache: Path, recipe: Recipe, python: Path) -> Path:
    return cache / "runtimes" / f"{recipe.contents_id}-{hashlib.sha256(bytes(python)).hexdigest()[:8]}"


def packages(metadata_folders: Iterable[Path]) -> tuple[Package, ...]:
    found = {path.stem.partition("-")[::2] for path in metadata_folders}
    return tuple(sorted(Package(name.lower().replace("_", "-"), version) for name, version in found))


def find_python(minor: str) -> Path:
    if minor == standard.PYTHON:
        return Path(getattr(sys, "_base_executable", sys.executable)).resolve()
    try:
        return Path(uv.run("python", "find", "--system", "--no-project", minor).strip()).resolve()
    except uv.UvFailed as failure:
        if "No interpreter found" not in str(failure):
            raise Unavailable(f"Looking for Python {minor} failed: {failure}. Try again.") from None
        raise PythonMissing(
            f"Python {minor} is not installed. Put it on the PATH, or run `uv python install {minor}`."
        ) from None


def _build(folder: Path, python: Path, recipe: Recipe, lock_fd: int) -> None:
    from cloche.core.steps import step

    try:
        with step(f"Fetching the {recipe.name} runtime"):
            uv.run("venv", "--quiet", "--relocatable", "--python", python, folder, keep_fds=[lock_fd])
            uv.install(recipe.lock, "--python", folder, lock_fd=lock_fd, progress=False)
    except uv.UvFailed as failure:
        raise Unavailable(
            f"The runtime {recipe.name} could not be built: {failure}\nCheck that uv can reach a package index."
        ) from None
    with step(f"Compiling the {recipe.name} runtime"):
        uv.compile_folder(python, folder / "lib", lock_fd)
