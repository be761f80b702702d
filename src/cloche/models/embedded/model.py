"""The embedded model behind the port: llama.cpp on loopback, led by the coach."""

import dataclasses
import functools
import threading
import time
from pathlib import Path

from cloche.core.cancellation import Cancellation
from cloche.core.errors import Unavailable
from cloche.core.executions import Notice
from cloche.core.extras import install_command
from cloche.models.calls import Caller
from cloche.models.embedded import coach
from cloche.models.embedded.client import LlamaClient, chat_of
from cloche.models.embedded.primer import PRIMER
from cloche.models.embedded.process import CONTEXT_TOKENS, LlamaProcess
from cloche.models.embedded.weights import find_weights, is_supported
from cloche.models.port import ModelReply, ModelRequest

_NO_EFFORT = Notice("hint_not_applied", "The reasoning effort was not applied: the embedded model does not reason.")


class EmbeddedModel:
    """Ready when made, so that a download or a first start never counts against an answer's time."""

    read_chars = staticmethod(coach.read_chars)
    vision = False

    def __init__(self, folder: Path, wanted: str | None, threads: int | None, caller: Caller) -> None:
        if not is_supported():
            raise Unavailable(
                "No model is set, and the embedded one is not installed. Set CLOCHE_MODEL_URL and CLOCHE_MODEL to use "
                f"a model's server, or run: {install_command('embedded')}"
            )
        self._weights = find_weights(folder, wanted)
        self.name = self._weights.stem
        self.context_chars = coach.room_chars(CONTEXT_TOKENS)
        self._primers, self._threads, self._caller = folder / "primers", threads, caller
        self._lock = threading.Lock()
        self._closed = False
        self._start()

    def reply(self, request: ModelRequest, *, timeout_s: float, cancellation: Cancellation | None = None) -> ModelReply:
        deadline_s = time.monotonic() + timeout_s
        step = coach.next_step(request)
        read = written = 0
        while isinstance(step, coach.Step):
            limit = request.max_output_tokens
            if limit is not None:  # it covers all the steps of one reply
                left = min(max(limit - written, 1), step.request.max_output_tokens or limit)
                step = dataclasses.replace(step, request=dataclasses.replace(step.request, max_output_tokens=left))
            attempt = functools.partial(self._running().complete, step.request, step.opening, step.options)
            reply = self._caller.call(attempt, timeout_s=deadline_s - time.monotonic(), cancellation=cancellation)
            read, written = read + reply.input_tokens, written + reply.output_tokens
            step = step.finish(reply)
        notices = (_NO_EFFORT,) if request.effort else ()
        return dataclasses.replace(step, input_tokens=read, output_tokens=written, notices=notices)

    def close(self) -> None:
        self._closed = True
        self._process.close()

    def _running(self) -> LlamaClient:
        with self._lock:
            if not self._process.alive and not self._closed:
                self._process.close()
                self._start()
            return self._client

    def _start(self) -> None:
        self._process = LlamaProcess(self._weights, self._primers, chat_of("", PRIMER), self._threads)
        self._client = LlamaClient(self._process.url, self._process.key)
        self._caller.on_close(self._client.close)
