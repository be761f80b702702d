"""The process that holds llama.cpp's server. It reads its orders from standard input, and exits when that closes.

A process of its own keeps a crash in C++ from taking cloche along, and a pipe closes however its owner dies.
"""

import fcntl
import hashlib
import json
import os
import signal
import sys
import urllib.error
import urllib.request
from collections.abc import Callable
from pathlib import Path
from typing import Any


def main() -> None:
    orders = json.loads(sys.stdin.readline())
    # From here the kernel ends this process when the pipe closes, even while the interpreter is held up in C++.
    signal.signal(signal.SIGIO, signal.SIG_DFL)
    fcntl.fcntl(0, fcntl.F_SETOWN, os.getpid())
    fcntl.fcntl(0, fcntl.F_SETFL, os.O_ASYNC | os.O_NONBLOCK)
    if _closed():
        return
    replies = os.fdopen(os.dup(1), "w", buffering=1)
    os.dup2(2, 1)

    import xllamacpp  # type: ignore[import-untyped]

    server = xllamacpp.Server(_parameters(xllamacpp, orders))
    primer = _Primer(server.listening_address, orders, xllamacpp.__version__)
    if not primer.restore():
        primer.compute(lambda share: print("priming", share, file=replies))
    print(server.listening_address, file=replies)
    while True:
        signal.pause()


def _closed() -> bool:
    try:
        return not os.read(0, 1)
    except BlockingIOError:
        return False


def _parameters(xllamacpp: Any, orders: dict[str, Any]) -> Any:
    parameters = xllamacpp.CommonParams()
    parameters.model.path = orders["weights"]
    parameters.hostnames = ["127.0.0.1"]
    parameters.api_keys = [orders["key"]]
    parameters.ui = False
    parameters.endpoint_slots = False
    parameters.cors_origins = ""
    parameters.cors_origins_explicit = True
    parameters.cors_credentials = False
    parameters.offline = True
    parameters.verbosity = 1
    parameters.warmup = False
    parameters.fit_params = False
    parameters.n_ctx = orders["context_tokens"]
    parameters.n_batch = parameters.n_ubatch = 128  # a cancelled request is noticed between batches
    parameters.cache_ram_mib = 1024
    parameters.slot_save_path = orders["primers"] + "/"
    parameters.cpuparams.n_threads = orders["write_threads"]
    parameters.cpuparams_batch.n_threads = orders["read_threads"]
    parameters.cpuparams.poll = parameters.cpuparams_batch.poll = 0
    parameters.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED
    # Code repeats names from its prompt, so guess three tokens from there: a CPU checks four in about the time of one.
    parameters.speculative.types = [xllamacpp.common_speculative_type.COMMON_SPECULATIVE_TYPE_NGRAM_SIMPLE]
    parameters.speculative.ngram_simple.size_n = 2
    parameters.speculative.ngram_simple.size_m = 3
    return parameters


class _Primer:
    """The model's state after the messages that open every request, kept on disk: reading them takes minutes."""

    def __init__(self, address: str, orders: dict[str, Any], version: str) -> None:
        self._address = address
        self._orders = orders
        weights = Path(orders["weights"])
        facts = [version, weights.stat().st_size, weights.stat().st_mtime_ns, orders["primer"]]
        self._prefix = hashlib.sha256(bytes(weights)).hexdigest()[:16]
        digest = hashlib.sha256(json.dumps(facts).encode()).hexdigest()[:16]
        self._path = Path(orders["primers"], f"{self._prefix}-{digest}.kv")

    def restore(self) -> bool:
        return self._path.exists() and self._post("/slots/0?action=restore", filename=self._path.name)

    def compute(self, report: Callable[[float], None]) -> None:
        def follow(line: bytes) -> None:
            if b'"prompt_progress"' in line:
                progress = json.loads(line.removeprefix(b"data:"))["prompt_progress"]
                report(progress["processed"] / progress["total"])

        report(0)
        chat = self._orders["primer"]
        messages = [*chat["messages"], {"role": "user", "content": "?"}]
        body = chat | {"messages": messages, "max_tokens": 1, "stream": True, "return_progress": True}
        if not self._post("/v1/chat/completions", follow, **body):
            return
        partial = self._path.with_suffix(f".{os.getpid()}")
        try:
            for stale in self._path.parent.glob(f"{self._prefix}-*"):
                stale.unlink()
            if self._post("/slots/0?action=save", filename=partial.name):
                partial.rename(self._path)
            partial.unlink(missing_ok=True)
        except OSError as error:
            print(f"The primer was not kept: {error}", file=sys.stderr)  # that only costs time at the next start

    def _post(self, route: str, follow: Callable[[bytes], None] = lambda _: None, **body: object) -> bool:
        headers = {"Authorization": f"Bearer {self._orders['key']}", "Content-Type": "application/json"}
        request = urllib.request.Request(self._address + route, json.dumps(body).encode(), headers)
        try:
            with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(request) as reply:
                for line in reply:
                    if line.startswith((b'data: {"error"', b"error:")):  # a stream has sent its status by then
                        return False
                    follow(line)
        except urllib.error.HTTPError:
            return False
        return True


if __name__ == "__main__":
    main()
