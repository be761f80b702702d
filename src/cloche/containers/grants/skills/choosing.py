"""Works out which skills a container gets: the operator's, as their folders are now, and those that a caller chose."""

import hashlib
import io
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Literal

from sqlalchemy import Connection

from cloche.containers import notices
from cloche.containers.grants.skills import bundles
from cloche.containers.grants.skills.library import Library
from cloche.core.containers import Container
from cloche.core.errors import ClocheError, InvalidInput, NotFound, TooLarge
from cloche.core.executions import Notice
from cloche.core.settings import Settings
from cloche.core.sizes import MIB, format_size
from cloche.core.skills import MAX_SKILLS, InlineSkill, Skill, SkillChoice
from cloche.store.records import received
from cloche.store.store import Store

MAX_INLINE_BYTES = 64 * MIB
"""Of one request's skills together. They are held in memory, and a zip can unpack a thousandfold."""


@dataclass
class Chosen:
    """`contents` are the bundles that the store may not have yet, by hash. `faults` say why a folder gave no skill."""

    skills: dict[str, Skill] = field(default_factory=dict)
    contents: dict[str, bytes] = field(default_factory=dict)
    faults: dict[str, str] = field(default_factory=dict)

    def add(self, bundle: bundles.Bundle, skill: Skill) -> None:
        self.skills[skill.name], self.contents[skill.sha256] = skill, bundle.content

    def notices(self) -> tuple[Notice, ...]:
        return tuple(notices.skill_missing(name, fault) for name, fault in islice(self.faults.items(), 10))

    @contextmanager
    def writing(self, store: Store, container: Container) -> Iterator[Connection]:
        """A transaction that also keeps the bundles for as long as the container, since its receipts name them."""
        with store.blobs.staging(container.tenant) as staging:
            for content in self.contents.values():
                staging.add([content], len(content))
            with staging.commit() as connection:
                yield connection
                for skill in sorted(self.skills.values(), key=lambda skill: skill.sha256):
                    if not store.blobs.lock(connection, container.tenant, skill.sha256):
                        raise NotFound(f"The skill {skill.name} was deleted just now.", param="skills")
                digests = [skill.sha256 for skill in self.skills.values()]
                received.hold(store.blobs, connection, container.tenant, container.id, digests)


class Chooser:
    """Thread-safe."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._known: dict[Path, tuple[object, bundles.Bundle, Skill]] = {}

    def of_the_operator(self, tenant: str) -> Chosen:
        """A folder that is being edited must not stop every container, so one that is no skill is left out."""
        chosen = Chosen()
        for name, shared in self._settings.skills.items():
            for folder in self._folders(name, shared.path, chosen) if tenant in shared.tenants else ():
                try:
                    chosen.add(*self._bundled(folder))
                except (OSError, ClocheError) as error:
                    cause = error.strerror if isinstance(error, OSError) else error.message
                    chosen.faults[folder.name] = cause or "it cannot be read"
        return chosen

    def choose(self, store: Store, tenant: str, choices: Sequence[SkillChoice], had: Container | None = None) -> Chosen:
        """A container that exists keeps the operator's skills in the versions that it `had`."""
        if had:
            chosen = Chosen({skill.name: skill for skill in had.skills if skill.source == "operator"})
        else:
            chosen = self.of_the_operator(tenant)
        operators, inline_bytes = set(chosen.skills), 0
        for choice in choices[: MAX_SKILLS + 1]:
            if isinstance(choice, InlineSkill):
                bundle = bundles.from_upload([("", io.BytesIO(choice.archive))], choice.name, choice.description)
                skill = _skill_of(bundle, "inline")
                chosen.contents[skill.sha256] = bundle.content
                if (inline_bytes := inline_bytes + len(bundle.content)) > MAX_INLINE_BYTES:
                    raise TooLarge(
                        f"A request's inline skills may unpack to {format_size(MAX_INLINE_BYTES)} together. Upload "
                        "the large ones, and name them by id.",
                        param="skills",
                    )
            elif choice.skill_id in operators:  # a program written for a vendor names the vendor's own skills
                continue
            else:
                skill = _stored(Library(store, tenant), choice.skill_id, choice.version)
            if chosen.skills.setdefault(skill.name, skill) != skill:
                whose = "the operator shares" if skill.name in operators else "is chosen too"
                raise InvalidInput(f"Another skill named {skill.name} {whose}. Rename one.", param="skills")
        if len(chosen.skills) > MAX_SKILLS or len(choices) > MAX_SKILLS:
            raise InvalidInput(f"A container may have {MAX_SKILLS} skills, with the operator's.", param="skills")
        return chosen

    def _folders(self, name: str, path: Path, chosen: Chosen) -> Iterator[Path]:
        """It is a skill, or a folder of them."""
        try:
            inside = sorted(path.iterdir())
        except OSError as error:
            chosen.faults[name] = error.strerror or "it cannot be read"
            return
        if any(each.name.lower() == bundles.MANIFEST.lower() for each in inside):
            yield path
        else:
            yield from (each for each in inside if each.is_dir() and not each.name.startswith((".", "_")))

    def _bundled(self, folder: Path) -> tuple[bundles.Bundle, Skill]:
        paths = bundles.paths_in(folder)
        stamp = [
            (path, (status := (folder / path).stat()).st_size, status.st_ctime_ns, status.st_ino) for path in paths
        ]
        if (known := self._known.get(folder)) is None or known[0] != stamp:
            bundle = bundles.from_folder(folder, paths)
            known = self._known[folder] = stamp, bundle, _skill_of(bundle, "operator")
        return known[1], known[2]


def _skill_of(bundle: bundles.Bundle, source: Literal["inline", "operator"]) -> Skill:
    sha256 = hashlib.sha256(bundle.content).hexdigest()
    return Skill(name=bundle.name, description=bundle.description, sha256=sha256, source=source)


def _stored(library: Library, skill_id: str, which: str | None) -> Skill:
    stored = library.get(skill_id)
    version = library.version(stored, which)
    return Skill(
        name=stored.name,
        description=version.description,
        sha256=version.sha256,
        source="stored",
        skill_id=stored.id,
        version_id=version.id,
    )
