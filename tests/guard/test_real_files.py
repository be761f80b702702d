"""Files that real libraries save must pass, coming in and going out."""

import io
from pathlib import Path

from cloche.core.errors import ClocheError
from cloche.core.executions import Cell, Status
from cloche.core.policy import Policy
from cloche.core.verdicts import ArtifactVerdict
from cloche.guard.files.formats.kinds import Kind
from cloche.guard.files.inputs import check_upload
from cloche.guard.outputs.quarantine import judge_file
from cloche.sandbox import interface


def test_files_from_real_libraries_pass_unless_they_need_a_password(sandbox):
    outcome = sandbox.run(Cell(Path(__file__).with_name("writers.py").read_text()))
    assert outcome.status is Status.OK, outcome.error
    media_types, refused = set(), {}
    for entry in sandbox.workspace.scan().entries:
        if entry.kind is interface.Kind.FILE:
            with sandbox.workspace.open(entry.path) as file:
                name, content = entry.path.decode(), io.BytesIO(file.read())
            try:
                media_types.add(media_type := check_upload(name, content, entry.size, Policy()))
                assert judge_file(name, content, entry.size, Policy()) == (ArtifactVerdict.ACCEPTED, media_type)
            except ClocheError as error:
                refused[name] = error.code
    locked = [f"locked/restricted-{algorithm}.pdf" for algorithm in ("RC4-40", "RC4-128", "AES-128", "AES-256")]
    assert refused == dict.fromkeys(locked, "encrypted_file")
    assert {kind for kind in Kind if kind.media_type not in media_types} == {Kind.XLS, Kind.ODS}  # no writer for these
