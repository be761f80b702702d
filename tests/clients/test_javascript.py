"""JavaScript clients, each through two turns of which the second needs a variable of the first."""

import pytest

pytestmark = pytest.mark.slow

SALES = "region,revenue\nnorth,1200\nsouth,3417\n"
LOAD = "import glob, pandas\ntotal = int(pandas.read_csv(glob.glob('*.csv')[0]).revenue.sum())\nprint(total)"
FOLLOW_UP = "open('double.txt', 'w').write(str(total * 2))\nprint(total * 2)"
QUESTIONS = [f"```python\n{code}\n```" for code in (LOAD, FOLLOW_UP)]
ANSWERS = ["The result is 4617", "The result is 9234"]


def test_openai(javascript, server):
    assert javascript("openai.js", server, SALES, *QUESTIONS) == {"answers": ANSWERS, "saved": "9234"}
