"""A tenant's bare name sees the whole tenant, so code that serves a request must never pass one on."""

import ast
import re
from pathlib import Path

import cloche

SOURCE = Path(cloche.__file__).parent
# Only the command line reaches these, and it acts for whole tenants.
OPERATORS = {"engine/originals.py", "engine/regranting.py", "engine/replay.py", "engine/runtimes.py"}
# Keys belong to the tenant, and the routes check who may see one.
KEYS = {"engine/keys.py"}
BARE = re.compile(r"str\((\w+\.)*_?tenant\)|(\w+\.)*(container|found|key|record|row|upload)\.tenant")
# These take a name to make an actor of it, or to look up what is the same for a whole tenant.
TAKES_A_NAME = re.compile(r"Actor|Caller|.*\.policy_of")


def bare_arguments(source):
    for call in ast.walk(ast.parse(source)):
        if isinstance(call, ast.Call) and not TAKES_A_NAME.fullmatch(ast.unparse(call.func)):
            yield from (text for text in map(ast.unparse, call.args) if BARE.fullmatch(text))


def test_both_ways_to_get_a_bare_name_are_noticed():
    source = "containers.get(str(self._tenant), a); partial(files.list, container.tenant); Actor(key.tenant, b)"
    assert list(bare_arguments(source)) == ["str(self._tenant)", "container.tenant"]


def test_no_route_or_use_case_passes_on_a_bare_name():
    paths = (path for folder in ("api", "engine", "agent") for path in (SOURCE / folder).rglob("*.py"))
    sources = {str(path.relative_to(SOURCE)): path.read_text() for path in paths}
    suspects = {name: text for name, text in sources.items() if name not in OPERATORS | KEYS and BARE.search(text)}
    assert [(name, each) for name, text in suspects.items() for each in bare_arguments(text)] == []
