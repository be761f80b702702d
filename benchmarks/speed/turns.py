"""What a turn costs the server, and what it stores, as a conversation outgrows the model's context."""

import sqlite3
from contextlib import closing

import psutil

from benchmarks.container import Tenant
from benchmarks.speed.figures import ratio_of
from benchmarks.speed.machine import cpu_s, serving, settle

# A receipt holds the last 100 cells, so it grows until then, whatever the context.
_USUAL_TURNS = 100
_GROWTH = 10
# The prompt is between three quarters of the context and all of it.
_FLAT = 1.35
# Small, so that real turns fill it soon.
_CONTEXT_TOKENS = 8000
_QUESTION = "What about this region? " * 8 + "\n```python\nprint(1 + 1)\n```"
_TOOLS = [{"type": "code_interpreter", "container": {"type": "auto"}}]
_SAMPLE = 25


def _conversation(tenant):
    talk = tenant.call("POST", "/v1/conversations")["id"]
    while True:
        yield tenant.call("POST", "/v1/responses", input=_QUESTION, tools=_TOOLS, conversation=talk)


def _chain(tenant):
    link = {}
    while True:
        yield (response := tenant.call("POST", "/v1/responses", input=_QUESTION, tools=_TOOLS, **link))
        link = {"previous_response_id": response["id"]}


def _mistral(tenant):
    path, setup = "/mistral/v1/conversations", {"model": "scripted", "tools": [{"type": "code_interpreter"}]}
    talk = tenant.call("POST", path, inputs=_QUESTION, **setup)["conversation_id"]
    while True:
        yield tenant.call("POST", f"{path}/{talk}", inputs=_QUESTION)


def _console(tenant):
    """It follows each turn, and then lists the latest."""
    path = f"/v1/conversations/{tenant.call('POST', '/v1/conversations')['id']}/turns"
    while True:
        tenant.read("GET", f"/v1/turns/{tenant.call('POST', path, question=_QUESTION)['id']}/events")
        yield tenant.call("GET", path)


def _container(tenant):
    path = f"/v1/containers/{tenant.call('POST', '/v1/containers')['id']}/answers"
    while True:
        yield tenant.call("POST", path, question=_QUESTION)


WAYS = {
    "a conversation": _conversation,
    "a chain of responses": _chain,
    "Mistral's conversation": _mistral,
    "the console": _console,
    "a container's questions": _container,
}


def measure(scale):
    lengths = (_USUAL_TURNS, scale(_USUAL_TURNS * _GROWTH, least=2 * _USUAL_TURNS))
    for name, way in WAYS.items():
        with serving(model_context_tokens=_CONTEXT_TOKENS) as server:
            talk, costs = way(Tenant(server)), []
            for count in (lengths[0], lengths[1] - lengths[0] - _SAMPLE):
                _take(server, talk, count)
                costs.append(_cost(server, talk))
        sides = [f"after {length:,}:" for length in lengths]
        for what, unit, pair in zip(("CPU", "bytes"), ("ms", "kB"), zip(*costs, strict=True), strict=True):
            yield ratio_of(f"A turn's {what} in {name}", [pair], sides, unit, at_most=_FLAT)


def _take(server, talk, count):
    for _ in range(count):
        server.model.script()  # or it would keep every request
        next(talk)


def _cost(server, talk):
    settle(server)
    process = [psutil.Process(server.process.pid)]
    before_s, before_bytes = cpu_s(process), _stored_bytes(server)
    _take(server, talk, _SAMPLE)
    return (cpu_s(process) - before_s) * 1000 / _SAMPLE, (_stored_bytes(server) - before_bytes) / 1000 / _SAMPLE


def _stored_bytes(server):
    with closing(sqlite3.connect(f"{(server.home / 'cloche.db').as_uri()}?mode=ro", uri=True)) as database:
        pages = "SELECT (page_count - freelist_count) * page_size FROM pragma_page_count, pragma_freelist_count"
        return database.execute(f"{pages}, pragma_page_size").fetchone()[0]
