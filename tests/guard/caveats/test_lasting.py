"""What a variable rests on lasts as long as the variable does."""

import pytest

from cloche.core.policy import Policy
from cloche.guard.caveats.lineage import lineage_in
from cloche.guard.caveats.wording import caveats_in
from cloche.guard.outputs.quarantine import present
from tests.containers.conftest import node, start  # noqa: F401
from tests.containers.node import SEGFAULT, lost
from tests.guard.caveats.cases import FILES

# ruff: noqa: F811

JOIN = "import pandas as pd\nm = pd.read_csv('orders.csv').merge(pd.read_csv('short.csv'))"
TOTAL = "print(m.amount.sum())"
LOSS = "1 of 6 rows of `orders.csv` had no match in a join and is not in this result."


def with_join(node):
    box = node.box()
    for name in ("orders.csv", "short.csv"):
        box.put_file(name, [FILES[name].encode()])
    return box, box.run(JOIN)


def said(execution):
    return [caveat.message for caveat in caveats_in(execution.parts, execution.id)]


def test_model_is_told_at_the_step_with_its_keys(node):
    _, joined = with_join(node)
    text = present(joined, max_chars=2000).text
    assert f"{LOSS} For example: 'D'." in text
    assert text.startswith('<untrusted_interpreter_output label="caveats"')


def test_keys_are_left_out_when_the_model_is_shown_no_rows(start):
    _, joined = with_join(start(policy=Policy(profile_rows=0)))
    assert LOSS in present(joined, max_chars=2000).text
    assert "'D'" not in present(joined, max_chars=2000).text + repr(joined.observations)


def test_caveat_outlasts_hibernation_and_a_fork(node):
    box, _ = with_join(node)
    box.run("from pandas import read_csv\nadd = m.amount.sum\nmean = pd.Series.mean")
    box.hibernate()
    for each in (box, box.fork()):
        total = each.run("print(add(), mean(m.qty), read_csv is pd.read_csv)")
        assert (total.stdout, lost(total), said(total)) == ("8200 3.6 True\n", set(), [LOSS])


def test_cell_that_is_rolled_back_mends_nothing(node):
    box, _ = with_join(node)
    box.run(f"m = pd.read_csv('orders.csv')\n{SEGFAULT}")
    assert said(box.run(TOTAL)) == [LOSS]


@pytest.mark.parametrize(
    "ending", ["m = pd.DataFrame({'amount': [3]})", "del m\n---\nm = pd.DataFrame({'amount': [3]})"]
)
def test_caveat_ends_with_its_value(node, ending):
    box, _ = with_join(node)
    for cell in ending.split("\n---\n"):
        box.run(cell)
    box.hibernate()
    assert said(box.run(TOTAL)) == []


def test_rows_are_counted_at_each_step(node):
    box, _ = with_join(node)
    box.run("large = m[m.amount > 750]")
    (output,) = lineage_in(box.run("print(large.groupby('segment').amount.sum())").parts).outputs
    assert [(step.step, step.rows) for step in output.steps] == [
        ("read", 6),
        ("joined", 5),
        ("filtered", 4),
        ("grouped", 2),
    ]


def test_table_from_no_file_is_called_by_its_variable(node):
    tables = "a, b = pd.DataFrame({'k': [1, 2], 'v': [3, 4]}), pd.DataFrame({'k': [1], 'w': ['x']})"
    (message,) = said(node.box().run(f"import pandas as pd\n{tables}\na.merge(b).v.sum()"))
    assert message.startswith("1 of 2 rows of `a` had no match")


def test_join_too_large_to_check_is_said_to_be(node):
    code = "import polars as pl\na = pl.DataFrame({'k': range(300_000)})\nprint(a.join(a.clone(), on='k').height)"
    assert "too large or too slow to be checked" in present(node.box().run(code), max_chars=2000).text
