"""OpenAI's SDK aimed at a test server, with every reply and event checked against the SDK's own models."""

import openai
import pytest
from openai.types.responses import Response, ResponseStreamEvent
from pydantic import TypeAdapter

from tests.support.server import events

AUTO = [{"type": "code_interpreter", "container": {"type": "auto"}}]
OUTPUTS = ["code_interpreter_call.outputs"]
SALES = b"region,amount\nnorth,10\nsouth,32\n"
LOAD = (
    "import csv, glob\n"
    "rows = list(csv.DictReader(open(glob.glob('/mnt/data/*sales.csv')[0])))\n"
    "total = sum(int(row['amount']) for row in rows)\n"
    "print(total)"
)
PNG = b"\x89PNG\r\n\x1a\n"
EVENT = TypeAdapter(ResponseStreamEvent)


def run(code):
    """A question that the unscripted model answers by running this code."""
    return f"Run this:\n```python\n{code}\n```"


def with_files(*file_ids):
    return [{"type": "code_interpreter", "container": {"type": "auto", "file_ids": list(file_ids)}}]


def valid(reply, model=None):
    """The SDK itself checks nothing, and reads a missing field as None."""
    (model or type(reply)).model_validate(reply.to_dict(), strict=True)
    return reply


def ask(client, question, **fields):
    return valid(client.responses.create(**{"model": "gpt-x", "tools": AUTO, "input": question} | fields), Response)


def stream(server, question, **fields):
    """The events as JSON, each valid and numbered in order."""
    body = {"model": "gpt-x", "tools": AUTO, "input": question, "stream": True} | fields
    seen = events(server.http.post("/v1/responses", json=body).raise_for_status())
    for number, event in enumerate(seen):
        assert EVENT.validate_python(event, strict=True).sequence_number == number
    return seen


def calls(response):
    return [item for item in response.output if item.type == "code_interpreter_call"]


def annotations(response):
    return response.output[-1].content[-1].annotations


def download(client, cited):
    return client.containers.files.content.retrieve(cited.file_id, container_id=cited.container_id).read()


def connect(server, key=None):
    http = openai.DefaultHttpxClient(trust_env=False)
    return openai.OpenAI(base_url=f"{server.url}/v1", api_key=key or server.key, max_retries=0, http_client=http)


@pytest.fixture
def sdk(server):
    with connect(server) as client:
        yield client
