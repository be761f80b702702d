"""The tutorial's commands print what it shows. An ellipsis there stands for any text within a line."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.release.pages import ROOT, blocks
from tests.support.scripted import Run, Say
from tests.support.server import START_TIMEOUT_S, environment

pytestmark = pytest.mark.slow
# A command ends at the first line's end that is outside quotes.
_COMMAND_AND_OUTPUT = re.compile(r'\$ ((?:"[^"]*"|[^"\n])*)\n(.*)', re.S)
CARELESS = Say("North sold the most, with {{=by_region['North']:,}}.")
MENDED = """
customers.loc[len(customers)] = ['C07', 'South']
sales = orders.merge(customers, on='customer')
by_region = sales.groupby('region')['amount'].sum()
print(by_region)
"""


def test_each_command_prints_what_the_page_shows(model, tmp_path):
    model.script(
        Run("by_region = sales.groupby('region')['amount'].sum()\nprint(by_region)"),
        CARELESS,
        CARELESS,
        Run(MENDED),
        Say("South sold the most, with {{=by_region['South']:,}}."),
    )
    env = environment(tmp_path, **model.settings) | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    printed = ""
    for block in blocks(ROOT / "docs/tutorial.md", "console"):
        command, shown = _COMMAND_AND_OUTPUT.fullmatch(block).groups()
        command = command.replace("rcpt_…", "".join(re.findall(r"rcpt_\w+", printed)))
        argv = ["bash", "-c", f"{command} 2>&1"]
        done = subprocess.run(argv, cwd=ROOT, env=env, capture_output=True, text=True, timeout=START_TIMEOUT_S)
        printed = done.stdout
        assert done.returncode == 0, printed
        # The first command may begin by saying that it builds the runtime.
        assert re.search(".+".join(map(re.escape, shown.split("…"))) + r"\Z", printed), printed
    assert printed.endswith("Verified.\n")
