"""A container over HTTP, through a client so thin that what is timed is the server."""

import contextlib
import http.client
import json
import queue
import time
from urllib.parse import urlsplit

# The server closes a connection that has been idle for longer.
_KEPT_S = 60


class Refused(Exception):
    def __init__(self, status, retry_after, body):
        super().__init__(f"HTTP {status}: {body[:300].decode(errors='replace')}")
        self.status, self.retry_after = status, retry_after


class Tenant:
    """Keeps its connections alive, as SDKs do. Safe to share between threads."""

    def __init__(self, server, name=None):
        self._address = urlsplit(server.url).netloc
        key = server.new_key(name) if name else server.key
        self._headers = {"authorization": f"Bearer {key}", "content-type": "application/json"}
        self._idle = queue.LifoQueue()

    def call(self, method, path, **fields):
        return json.loads(self.read(method, path, **fields))

    def read(self, method, path, **fields):
        connection = self._connection()
        connection.request(method, path, json.dumps(fields).encode() if method == "POST" else None, self._headers)
        response = connection.getresponse()
        body = response.read()
        self._idle.put((connection, time.monotonic()))
        if response.status != 200:
            raise Refused(response.status, response.getheader("retry-after"), body)
        return body

    def _connection(self):
        with contextlib.suppress(queue.Empty):
            while True:
                connection, used_at = self._idle.get_nowait()
                if time.monotonic() - used_at < _KEPT_S:
                    return connection
                connection.close()
        return http.client.HTTPConnection(self._address, timeout=900)

    def hang_up(self):
        while not self._idle.empty():
            self._idle.get()[0].close()

    def container(self, code=None, **fields):
        container = Container(self, self.call("POST", "/v1/containers", **fields)["id"])
        if code:
            container.run(code)
        return container


class Container:
    def __init__(self, tenant, container_id):
        self._tenant, self._path = tenant, f"/v1/containers/{container_id}"

    def attempt(self, code, **fields):
        """The execution, however it ended."""
        return self._tenant.call("POST", f"{self._path}/executions", code=code, **fields)

    def run(self, code):
        execution = self.attempt(code)
        assert execution["status"] == "ok", execution
        return execution

    def state(self):
        return self._tenant.call("GET", self._path)["state"]

    def interrupt(self):
        self._tenant.call("POST", f"{self._path}/interrupt")

    def hibernate(self):
        self._tenant.call("POST", f"{self._path}/hibernate")

    def fork(self):
        return Container(self._tenant, self._tenant.call("POST", f"{self._path}/fork")["id"])

    def delete(self):
        self._tenant.call("DELETE", self._path)
