"""Tells the host what a cell was seen to do. Each observation becomes a part of the cell's result."""

from collections.abc import Callable

from cloche.protocol.frames import Message

_send: Callable[[Message], None] | None = None


def send_with(send: Callable[[Message], None]) -> None:
    global _send
    _send = send


def emit(code: str, message: str = "", **facts: object) -> None:
    """`facts` must be plain JSON values."""
    if _send:
        _send(
            {
                "type": "observation",
                "observation": {"type": "observation", "code": code, "message": message, "facts": facts},
            }
        )
