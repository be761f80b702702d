"""Makes files of the pictures that a cell only showed, so that an answer can cite them."""

from dataclasses import replace

from cloche.containers import notices
from cloche.core.errors import StorageFull
from cloche.core.executions import Execution, pictures_in
from cloche.core.files import WORKSPACE, ContainerFile
from cloche.core.ids import new_id
from cloche.core.parts import Chart
from cloche.core.policy import Policy
from cloche.core.verdicts import ArtifactVerdict
from cloche.store.blobs.blobs import Staging


def with_charts(execution: Execution, staging: Staging, policy: Policy) -> Execution:
    """A figure that is saved is usually shown too, so a cell that saved as many images as it showed adds none."""
    shown = pictures_in(execution.displays, execution.number)
    saved = [file for file in execution.files if file.verdict is ArtifactVerdict.ACCEPTED]
    if len(shown) <= sum(file.media_type.startswith("image/") for file in saved):
        return execution
    for picture in (picture for picture in shown if len(picture.content) <= policy.max_file_bytes):
        try:
            blob = staging.add([picture.content], len(picture.content))
            staging.publish()
        except StorageFull as error:
            staging.discard()
            return replace(execution, notices=(*execution.notices, notices.chart_not_kept(picture.name, error.message)))
        file = ContainerFile(
            id=new_id("cfile_"),
            container_id=execution.container_id,
            path=f"{WORKSPACE}/{picture.name}",
            bytes=blob.size,
            media_type=picture.media_type,
            sha256=blob.sha256,
            created_at=execution.created_at + execution.duration_ms / 1000,
        )
        execution = replace(execution, parts=(*execution.parts, Chart(file)))
    return execution
