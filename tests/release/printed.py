"""Prints the fields that each command's `--json` prints, by running them all in this one process and a new home."""

import json
import os
import tempfile
from contextlib import chdir, closing
from pathlib import Path

from click.testing import CliRunner

from cloche.cli.group import cloche
from tests.support.scripted import Run, Say, ScriptedModel

# Keys below these are data, such as the names of tenants, or have a format with a version of its own.
_OPAQUE = {"tenants", "metadata", "claims", "artifacts", "record", "executions", "grounding", "tables"}


def printed(command, *arguments):
    result = CliRunner().invoke(cloche, [*command.split(), *arguments, "--json"], catch_exceptions=False)
    document = json.loads(result.stdout)
    for field in _fields(document):
        print(f"cloche {command} --json gives {field}")
    return document


def _fields(value, prefix=""):
    if isinstance(value, list):
        for member in value:
            yield from _fields(member, prefix)
    for name, member in value.items() if isinstance(value, dict) else ():
        yield prefix + name
        if name not in _OPAQUE and not prefix:
            yield from _fields(member, f"{name}.")


def main():
    Path("a.csv").write_text("n\n1\n")
    CliRunner().invoke(cloche, ["keys", "create"])
    printed("run", "--container", "q", "--file", "a.csv", "-c", "n = 1; open('b.txt', 'w').write('b'); 1 / 0")
    printed("verify", printed("ask", "Go on", "--container", "q")["grounding"]["receipt_id"])
    printed("inspect", "a.csv")
    printed("containers show", "q")
    for command in ("containers list", "keys list", "audit", "usage", "runtimes list", "runtimes show", "doctor"):
        printed(command)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder, chdir(folder), closing(ScriptedModel()) as model:
        model.script(Run("print(n + 6)"), Say("7"))
        os.environ.update(model.environ, CLOCHE_HOME=f"{folder}/home")
        main()
