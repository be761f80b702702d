"""The public surface, one name or default on each line. `python -m tests.release.surface` rewrites `surface.txt`.

Lines are worded so that a compatible change only adds lines, and any other change takes one away. A line that is taken
away needs its upgrade step in CHANGELOG.md.
"""

import dataclasses
import inspect
import re
import subprocess
import sys
import tempfile
import typing
from enum import Enum
from importlib import import_module
from importlib.metadata import metadata
from pathlib import Path
from types import SimpleNamespace

import click
from fastapi import FastAPI
from fastapi.routing import iter_route_contexts

from cloche.api.app import DIALECTS, create_app
from cloche.api.dialects.mcp.code import CodeInRuntime, code_tool
from cloche.api.dialects.mcp.files import file_tools
from cloche.api.native.dialect import PROBES
from cloche.cli.exits import Exit
from cloche.cli.group import cloche
from cloche.core import errors, sharing
from cloche.core.audit import AuditEntry, AuditEvent
from cloche.core.policy import Policy
from cloche.core.settings import ModelSettings, Settings, load_settings
from cloche.engine.engine import Engine
from cloche.guest.tables import read_table
from cloche.guest.tables.calculating import recalculate
from cloche.guest.texts.reading import read_text
from cloche.runtimes.description import Description
from tests.release import codes
from tests.support.server import environment

LISTING = Path(__file__).with_name("surface.txt")
MODULES = ("cloche", "cloche.hosted", "cloche.hosted.fake")
_BUILT_BY_CALLERS = {"GuardedInterpreter", "FakeCall", "FakeClient", "FakeReply"}
_ATTRIBUTES = {
    "Container": "id name runtime",
    "ClocheError": "message code param status",
    "FakeClient": "requests uploads",
}
_FREE_DEFAULTS = {"home", "cache", "pool_size", "snapshot_delay_s", "queue_wait_s", "python"}
_TABLES = ("models", "policy", "tenants", "databases", "datasets", "skills", "network_private", "network_rules")
_PRIVATE_METHOD = re.compile(r"_|with_options")
_CONSOLE_ROUTE = re.compile(r"/|/console/.*|/v1/sign_in(/.*)?")
_REFUSING_ROUTE = re.compile(
    r"/e2b/\{\}|/anthropic/v1/messages/\{\}|/gemini/.*:\{\}|/mistral/.*/completions|.*/(compact|input_tokens)"
)


def python():
    seen = set()
    for module in map(import_module, MODULES):
        for name in module.__all__:
            value = getattr(module, name)
            yield f"from {module.__name__} import {name}"
            yield from _class(value, seen) if isinstance(value, type) else _function(f"cloche.{name}", value, seen)
    for function in (read_table, read_text, recalculate):
        yield from _parameters(function.__name__, function)


def _class(kind, seen):
    """Also the classes that it hands out, whose fields are public though their modules are not."""
    if kind in seen or not kind.__module__.startswith("cloche."):
        return
    seen.add(kind)
    name = kind.__name__
    if issubclass(kind, Enum):
        yield from (f"{name} may be {member.value!r}" for member in kind)
        return
    if name in _BUILT_BY_CALLERS:
        yield from _function(name, kind.__init__, seen)
    for attribute in _ATTRIBUTES.get(name, "").split():
        if re.search(rf"self\.{attribute}\b", inspect.getsource(kind.__init__)):
            yield f"{name}.{attribute}"
    for field in dataclasses.fields(kind) if dataclasses.is_dataclass(kind) else ():
        if not field.name.startswith("_"):
            yield f"{name}.{field.name}: {_spelled(field.type)}"
            yield from _mentioned(field.type, seen)
    for attribute, value in vars(kind).items():
        if isinstance(value, property) and not attribute.startswith("_"):
            yield f"{name}.{attribute}"
        elif inspect.isroutine(value) and (attribute == "__enter__" or not _PRIVATE_METHOD.match(attribute)):
            yield from _function(f"{name}.{attribute}", getattr(kind, attribute), seen)


def _function(name, function, seen):
    yield from _parameters(name, function)
    if returns := function.__annotations__.get("return"):
        yield f"{name}() -> {_spelled(returns)}"
    for annotation in function.__annotations__.values():
        yield from _mentioned(annotation, seen)


def _parameters(name, function):
    parameters = [each for each in inspect.signature(function).parameters.values() if each.name != "self"]
    named = [each for each in parameters if each.kind not in (each.VAR_POSITIONAL, each.VAR_KEYWORD)]
    yield f"{name}({', '.join(each.name for each in named if each.default is each.empty)}) is enough"
    for position, each in enumerate(parameters, 1):
        place = f"argument {position}" if each.kind is each.POSITIONAL_OR_KEYWORD else "takes"
        plain = isinstance(each.default, str | int | float | tuple | None)
        spelled = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, each.name)
        yield f"{name}() {place} {spelled}" + (f" = {_value(each.default)}" if plain else "")


def _mentioned(annotation, seen):
    if isinstance(annotation, type):
        yield from _class(annotation, seen)
    for part in annotation if isinstance(annotation, list) else typing.get_args(annotation):
        yield from _mentioned(part, seen)


def _spelled(annotation):
    text = annotation.__name__ if isinstance(annotation, type) else str(annotation)
    return re.sub(r"\b(\w+\.)+", "", text)


def _value(value):
    return repr(value.value if isinstance(value, Enum) else value)


def commands(command=cloche, name="cloche"):
    context = click.Context(command)
    required = [each for each in command.params if each.required]
    words = [each.name.upper() if isinstance(each, click.Argument) else each.opts[0] for each in required]
    yield f"{' '.join([name, *words])} is enough"
    for position, each in enumerate((each for each in command.params if isinstance(each, click.Argument)), 1):
        yield f"{name} argument {position}" + (" repeats" if each.nargs < 0 else "")
    for each in command.params:
        for flag in each.opts if isinstance(each, click.Option) else ():
            takes = "" if each.is_flag else " VALUE..." if each.multiple else " VALUE"
            given = not each.is_flag and isinstance(each.default, str | int | float)
            yield f"{name} {flag}{takes}" + (f" = {each.default}" if given else "")
            yield from (f"{name} {flag} {choice}" for choice in getattr(each.type, "choices", ()))
    for child in command.list_commands(context) if isinstance(command, click.Group) else ():
        yield from commands(command.get_command(context, child), f"{name} {child}")


def settings_of(record):
    return [field for field in dataclasses.fields(record) if field.name not in _TABLES]


def settings():
    tables = {"setting": Settings, "tenant setting": Policy, "model key": ModelSettings, "host key": sharing.HostRules}
    tables |= {"database key": sharing.DatabaseSettings, "data set key": sharing.DatasetSettings}
    for table, record in (tables | {"skill key": sharing.SkillSettings}).items():
        for field in settings_of(record):
            is_free = field.name in _FREE_DEFAULTS or field.default is dataclasses.MISSING
            yield f"{table} {field.name}" + ("" if is_free else f" = {_value(field.default)}")
            if isinstance(field.default, Enum):
                yield from (f"{table} {field.name} takes {member.value}" for member in type(field.default))
    connect = inspect.getsource(import_module("cloche").connect)
    yield from (f"cloche.connect() reads {name}" for name in re.findall(r'"(CLOCHE_\w+)"', connect))
    yield from (f"runtime key {name}" for name in Description.__struct_fields__)
    yield from (f"extra {name}" for name in metadata("cloche").get_all("Provides-Extra"))


def routes():
    """Fields are listed for our own routes. Those of a vendor's are held by the tests that drive its SDK."""
    app = FastAPI(docs_url=None, redoc_url=None)
    for dialect in DIALECTS:
        for router in dialect.routers:
            app.include_router(router, prefix=dialect.prefix, include_in_schema=dialect.documented)
    for route in iter_route_contexts(app.routes):
        if not (_CONSOLE_ROUTE.fullmatch(route.path) or _REFUSING_ROUTE.fullmatch(_pattern(route.path))):
            yield from (f"{method} {_pattern(route.path)}" for method in route.methods or ["WEBSOCKET"])
    document = app.openapi()
    for path, operations in document["paths"].items():
        for method, operation in () if _CONSOLE_ROUTE.fullmatch(path) else operations.items():
            yield from _operation(f"{method.upper()} {_pattern(path)}", operation, document["components"]["schemas"])
    yield from (f"event {kind} has {field}" for kind, field in codes.events())


def _operation(name, operation, schemas):
    def body_of(part):
        return part.get("content", {}).get("application/json", {}).get("schema", {})

    yield from (f"{name} ?{each['name']}" for each in operation.get("parameters", ()) if each["in"] == "query")
    for schema in _records(body_of(operation.get("requestBody", {})), schemas):
        yield from _fields(name, schema)
    yield from _reply(f"{name} gives", "", body_of(operation["responses"].get("200", {})), schemas)


def _records(schema, schemas):
    """The records that a value may be, or be a list of."""
    schema = schemas.get(schema.get("$ref", "").rpartition("/")[2], schema)
    if "properties" in schema:
        yield schema
    for inner in [*schema.get("anyOf", ()), *filter(None, [schema.get("items")])]:
        yield from _records(inner, schemas)


def _reply(owner, path, schema, schemas):
    """A record that names its kind in `object` has its fields listed once, under that name."""
    for record in _records(schema, schemas):
        kind, place = record["properties"].get("object", {}).get("const"), (owner, path)
        if kind:
            yield f"{owner} {path.rstrip('.') + ' as ' if path else ''}the object {kind}"
            place = (f"object {kind} has", "")
        for field, inner in record["properties"].items():
            yield f"{place[0]} {place[1]}{field}"
            within = (owner, path) if kind == "list" else place
            yield from _reply(within[0], f"{within[1]}{field}.", inner, schemas)


def _fields(name, schema):
    if "properties" in schema:
        yield f"{name} {{{', '.join(sorted(schema.get('required', ())))}}} is enough"
        yield from (f"{name} takes {field}" for field in schema["properties"])


def _pattern(path):
    return re.sub(r"\{[^}]*\}", "{}", path)


def tools():
    desk = SimpleNamespace(keeps=False)
    for each in (code_tool(desk, "run_python", arguments=CodeInRuntime), *file_tools(desk)):
        yield from _fields(f"MCP tool {each.described.name}", each.described.input_schema)


def outcomes():
    yield from (f"exit {code.value} is {code.name.lower()}" for code in Exit)
    yield from (f"notice {code}" for code in codes.notice_codes())
    yield from (f"error {code}" for code in codes.error_codes())
    for kind in vars(errors).values():
        if isinstance(kind, type) and issubclass(kind, errors.ClocheError):
            yield f"error {kind.code} is HTTP {kind.status}"


def printed():
    argv, env = [sys.executable, "-m", "tests.release.printed"], environment(None, isolation="jail")
    return subprocess.check_output(argv, cwd=LISTING.parents[2], env=env, text=True).splitlines()


def metrics():
    """A labelled metric has no series until it has counted something."""
    with tempfile.TemporaryDirectory() as home, Engine(load_settings(environ={}, home=home), lasting=False) as engine:
        counted = create_app(engine, [PROBES]).state.metrics
        counted.record("GET", "/", 200, 0)
        engine._store.usage.add("default", input_tokens=1)
        for event in AuditEvent:
            engine._store.audit.record("default", AuditEntry(event=event, outcome="accepted"))
        families = [family for family in counted.registry.collect() if family.name.startswith("cloche_")]
    for family in families:
        labels = ", ".join(sorted(family.samples[-1].labels))
        yield f"metric {family.name}{'_total' * (family.type == 'counter')}{{{labels}}} is a {family.type}"


def surface():
    parts = (python, commands, printed, settings, routes, tools, outcomes, metrics)
    return [line for part in parts for line in sorted(set(part()))]


def broken(promised, now):
    kept = set(now)
    return [line for line in promised if line not in kept]


if __name__ == "__main__":
    lines = surface()
    for line in broken(LISTING.read_text().splitlines() if LISTING.exists() else [], lines):
        print(f"Needs an upgrade step in CHANGELOG.md: {line}")
    LISTING.write_text("\n".join(lines) + "\n")
