"""The Chat Completions dialect, and the links in its replies."""

from fastapi import Response
from fastapi.responses import PlainTextResponse

from cloche.api.dialects.chat import completions, links
from cloche.api.kit.dialect import Dialect
from cloche.api.kit.shapes import error_reply
from cloche.core.errors import ClocheError


def _for_a_browser(error: ClocheError) -> Response:
    return PlainTextResponse(f"{error.message} ({error.code})", error.status)


CHAT = Dialect(prefix="/v1", routers=(completions.router,), error=error_reply, documented=True)
LINKS = Dialect(prefix=links.PREFIX, routers=(links.router,), error=_for_a_browser)
