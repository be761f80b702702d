"""The Python API on a server. It imports nothing that needs Linux."""

import io
import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, BinaryIO

import httpx
import msgspec

from cloche.client.backend import Handle
from cloche.core.errors import ClocheError, InvalidInput, Unavailable, rebuilt
from cloche.core.executions import Cell, Notice, Output, Variable
from cloche.core.files import ContainerFile
from cloche.engine.views import Answer, Execution

_ATTEMPTS = 3
_MAX_WAIT_S = 10
# Long work is streamed and the server fills its silences, but a request may queue behind a running cell.
_TIMEOUT = httpx.Timeout(900, connect=10)


class Remote:
    def __init__(self, url: str, key: str) -> None:
        self._url = url.rstrip("/").removesuffix("/v1")
        if not (key.isascii() and key.isprintable()):
            raise InvalidInput("The API key holds characters that no key has. Copy it again.", param="key")
        try:
            base = httpx.URL(f"{self._url}/v1/")
        except httpx.InvalidURL:
            base = httpx.URL()
        if base.scheme not in ("http", "https") or not base.host:
            raise InvalidInput(f"{url!r} is not a server's URL. Write one like http://127.0.0.1:8750.", param="url")
        self._http = httpx.Client(
            base_url=base,
            headers={"authorization": f"Bearer {key}"},
            timeout=_TIMEOUT,
            limits=httpx.Limits(max_connections=None, max_keepalive_connections=20),
        )

    def container(self, name: str | None, runtime: str, memory_limit_bytes: int | None) -> Handle:
        limit = None if memory_limit_bytes is None else str(memory_limit_bytes)
        body = {"name": name or "", "alias": name, "runtime": runtime, "memory_limit": limit}
        return _handle(self._call("POST", "containers", json=body))

    def find(self, container_id: str) -> Handle:
        return _handle(self._call("GET", f"containers/{container_id}"))

    def containers(self) -> Iterator[Handle]:
        return map(_handle, self._every("containers"))

    def run(self, container_id: str, cell: Cell, on_output: Callable[[Output], None] | None) -> Execution:
        body = {"code": cell.code, "timeout_s": cell.timeout_s}
        document = self._follow(f"containers/{container_id}/executions", body, "execution", on_output)
        return msgspec.convert(document, Execution)

    def ask(self, container_id: str, question: str, model: str | None, instructions: str | None) -> Answer:
        body = {"question": question, "model": model, "instructions": instructions}
        return msgspec.convert(self._follow(f"containers/{container_id}/answers", body, "answer"), Answer)

    def upload(self, container_id: str, name: str, content: BinaryIO) -> ContainerFile:
        if not name.isprintable():
            raise InvalidInput(f"The name {name!r} holds a control character. Choose another.", param="name")
        whole = content if content.seekable() else io.BytesIO(content.read())
        document = self._call("POST", f"containers/{container_id}/files", files={"file": (name, whole)})
        return msgspec.convert(document, ContainerFile)

    def files(self, container_id: str) -> Iterator[ContainerFile]:
        return (msgspec.convert(each, ContainerFile) for each in self._every(f"containers/{container_id}/files"))

    def read(self, file: ContainerFile) -> Iterator[bytes]:
        with self._open("GET", f"containers/{file.container_id}/files/{file.id}/content") as response:
            try:
                yield from response.iter_bytes()
            except httpx.RemoteProtocolError as error:
                raise Unavailable(
                    f"The download of {file.name} broke off. Try again. If it always does, the stored file is damaged."
                ) from error

    def executions(self, container_id: str) -> Iterator[Execution]:
        return (msgspec.convert(each, Execution) for each in self._every(f"containers/{container_id}/executions"))

    def variables(self, container_id: str) -> tuple[Variable, ...]:
        return msgspec.convert(self._call("GET", f"containers/{container_id}/variables")["data"], tuple[Variable, ...])

    def interrupt(self, container_id: str) -> None:
        self._call("POST", f"containers/{container_id}/interrupt")

    def hibernate(self, container_id: str) -> None:
        self._call("POST", f"containers/{container_id}/hibernate")

    def fork(self, container_id: str) -> Handle:
        return _handle(self._call("POST", f"containers/{container_id}/fork"))

    def delete(self, container_id: str) -> None:
        self._call("DELETE", f"containers/{container_id}")

    def close(self) -> None:
        self._http.close()

    def _call(self, method: str, path: str, **options: Any) -> Any:
        with self._open(method, path, **options) as response:
            try:
                return json.loads(response.read())
            except ValueError:
                raise self._stranger(response) from None

    def _every(self, path: str) -> Iterator[Any]:
        page: dict[str, Any] = {"has_more": True, "last_id": ""}
        while page["has_more"]:
            page = self._call("GET", path, params={"after": page["last_id"], "limit": 100, "order": "asc"})
            yield from page["data"]

    def _follow(
        self, path: str, body: dict[str, Any], last: str, on_output: Callable[[Output], None] | None = None
    ) -> Any:
        with self._open("POST", path, json=body | {"stream": True}) as response:
            events = [event for event in _events(response, on_output) if event["type"] in (last, "error")]
        if not events:
            raise Unavailable(f"{self._url} ended its reply early. `executions()` shows what ran.")
        if events[0]["type"] == "error":
            raise _error(events[0]["status"], events[0]["error"])
        return events[0][last]

    @contextmanager
    def _open(self, method: str, path: str, **options: Any) -> Iterator[httpx.Response]:
        """Only a 429 is tried again, because only then is it certain that nothing ran."""
        if self._http.is_closed:
            raise InvalidInput("This interpreter is closed. Call cloche.connect() again; its containers are kept.")
        try:
            for attempt in range(1, _ATTEMPTS + 1):
                with self._http.stream(method, path, **options) as response:
                    if response.is_success:
                        yield response
                        return
                    response.read()
                wait = response.headers.get("retry-after", "")
                if response.status_code != 429 or attempt == _ATTEMPTS or not wait.isdecimal():
                    raise self._refusal(response)
                time.sleep(min(int(wait), _MAX_WAIT_S))
        except httpx.TransportError as error:
            raise Unavailable(
                f"No reply from {self._url}: {error or type(error).__name__}. Check that `cloche serve` runs there."
            ) from error

    def _refusal(self, response: httpx.Response) -> ClocheError:
        try:
            return _error(response.status_code, response.json()["error"])
        except (ValueError, KeyError, TypeError):
            return self._stranger(response)

    def _stranger(self, response: httpx.Response) -> ClocheError:
        return Unavailable(
            f"{self._url} gave a reply (HTTP {response.status_code}) that is not cloche's. Check the URL."
        )


def _events(response: httpx.Response, on_output: Callable[[Output], None] | None) -> Iterator[Any]:
    """Split on bytes: httpx would also split a line at U+2028, which JSON leaves as it is."""
    pending = bytearray()
    for chunk in response.iter_bytes():
        pending += chunk
        if b"\n" not in chunk:
            continue
        *lines, pending = pending.split(b"\n")
        for event in (json.loads(line[6:]) for line in lines if line.startswith(b"data: ")):
            if on_output and event["type"] == "output":
                on_output(Output(event["stream"], event["text"]))
            yield event


def _error(status: int, detail: dict[str, Any]) -> ClocheError:
    return rebuilt(status, detail["code"], detail["message"], detail["param"])


def _handle(document: dict[str, Any]) -> Handle:
    notices = msgspec.convert(document.get("notices", ()), tuple[Notice, ...])
    return Handle(document["id"], document["alias"], document["runtime"], document["memory_limit_bytes"], notices)
