"""Byte counts as people write and read them."""

import re

KIB, MIB, GIB = 2**10, 2**20, 2**30
_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,6})?) ?(?:([kmgt])i?)?b?", re.IGNORECASE | re.ASCII)


def parse_size(text: str) -> int:
    """`512m`, `4g`, `1.5 GiB` or plain bytes. Units are powers of 1,024."""
    match = _SIZE.fullmatch(text.strip())
    if not match:
        raise ValueError("write a size such as 512m or 4g")
    return int(float(match[1]) * (1 << 10 * " kmgt".index((match[2] or " ").lower())))


def format_size(count: int) -> str:
    for unit, name in ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")):
        if count >= unit:
            return f"{count / unit:.1f}".removesuffix(".0") + f" {name}"
    return f"{count} bytes"
