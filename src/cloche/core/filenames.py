"""Names that code chose, made safe to save a file under on any system."""

import os
import re
import unicodedata

_MAX_NAME_BYTES = 200
_NOT_PORTABLE = re.compile(r'[<>:"\\|?*`$]|^[-.~ ]|[. ]$')
_DEVICE = re.compile(r"(con|prn|aux|nul|com\d|lpt\d)(\.|$)", re.IGNORECASE)


def harmless_name(part: str) -> str:
    """One step of a path. It is never hidden, an option, a device or a way up, and it holds no control character."""
    visible = "".join("_" if unicodedata.category(c) in ("Cc", "Cf", "Cs", "Zl", "Zp") else c for c in part)
    stem, suffix = os.path.splitext(visible) if len(os.path.splitext(visible)[1]) <= 10 else (visible, "")
    name = _NOT_PORTABLE.sub("_", stem.encode()[:_MAX_NAME_BYTES].decode(errors="ignore") + suffix) or "_"
    return f"_{name}" if _DEVICE.match(name) else name
