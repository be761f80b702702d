"""What is left of a user's data, on the disk and through the API."""

import base64
import os
from contextlib import suppress

from tests.support.responses import AUTO, run
from tests.support.server import eventually


def new_mark():
    return f"mark{os.urandom(8).hex()}".translate(str.maketrans("0123456789", "ghijklmnop"))


def spelt(mark):
    """Code that gives the mark and does not hold it."""
    return f"{mark[:8]!r} + {mark[8:]!r}"


def is_on_disk(server, mark):
    """In any file of the home: the blobs, the database's free pages and its log too."""
    for path in server.home.rglob("*"):
        with suppress(FileNotFoundError, IsADirectoryError):
            if mark.encode() in path.read_bytes():
                return True
    return False


def await_gone(server, *marks):
    eventually(lambda: not any(is_on_disk(server, mark) for mark in marks))


def get(server, path):
    return server.http.get(path).raise_for_status().json()


def post(server, path, **body):
    return server.http.post(path, json=body).raise_for_status().json()


def delete(server, path):
    server.http.delete(path).raise_for_status()


def exists(server, path):
    return {200: True, 404: False}[server.http.get(path).status_code]


def respond(server, code, attached=None, **fields):
    """The response, and the path of its container. `attached` is the text of a file to send inside the request."""
    content = [{"type": "input_text", "text": run(code)}]
    if attached:
        content.append(
            {"type": "input_file", "filename": "in.csv", "file_data": base64.b64encode(attached.encode()).decode()}
        )
    response = post(
        server, "/v1/responses", **{"tools": AUTO, "input": [{"role": "user", "content": content}]} | fields
    )
    return response, f"/v1/containers/{response['output'][0]['container_id']}"


def take_turn(server, conversation_id, code):
    """As the console does. The finished turn."""
    turn = post(server, f"/v1/conversations/{conversation_id}/turns", question=run(code))
    server.http.get(f"/v1/turns/{turn['id']}/events").raise_for_status()
    return get(server, f"/v1/conversations/{conversation_id}/turns")["data"][0]
