"""Our own routes: those at /v1, and the two that monitoring calls."""

from cloche.api.dialect import Dialect
from cloche.api.native import answers, disclosures, executions, exports, groundings, probes, receipts
from cloche.api.openai.shapes import error_reply

ROUTERS = (
    executions.router,
    answers.router,
    disclosures.router,
    groundings.router,
    receipts.router,
    exports.router,
)
NATIVE = Dialect(prefix="/v1", routers=ROUTERS, error=error_reply, documented=True)
PROBES = Dialect(prefix="", routers=(probes.health, probes.metrics), error=error_reply, documented=True)
