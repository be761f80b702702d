"""A container whose next cell draws gets a sandbox that has drawn before, and sees no trace of that."""

import pytest

from tests.support.server import eventually

# Spaces before the dots hide this from the guess.
PAGES_COPIED = """
import pandas, resource
before = resource.getrusage(0).ru_minflt
pandas.Series([3, 1, 2]) .plot .bar() .figure.show()
resource.getrusage(0).ru_minflt - before
"""
FEW_PAGES = 1500


def first_to_copy_few_pages(node, code):
    """The pool may still be refilling after an earlier test."""
    executions = []

    def copies_few():
        box = node.box()
        executions.append(box.run(code))
        box.delete()
        return int(executions[-1].result) < FEW_PAGES

    eventually(copies_few)
    return executions[-1]


@pytest.mark.parametrize("words", ["plt.show()", "sns.barplot(frame)", "frame.plot.bar()", "frame.v.hist()"])
def test_cell_that_draws_finds_its_pages_copied(node, words):
    assert len(first_to_copy_few_pages(node, f"# {words}{PAGES_COPIED}").displays) == 1


def test_other_cells_do_not_pay_for_those_pages(node):
    assert [int(node.box().value(f"plot = 'plt'{PAGES_COPIED}")) > FEW_PAGES for _ in range(3)] == [True] * 3


def test_earlier_drawing_leaves_no_trace(node):
    look = """
print(sorted(globals()), hasattr(__import__('builtins'), '_'))
import matplotlib.pyplot, os
print(matplotlib.pyplot.get_fignums(), os.listdir(), os.listdir('/tmp'), matplotlib.rcParams)
"""
    plain = node.box().run(look + PAGES_COPIED)
    rehearsed = first_to_copy_few_pages(node, f"# plt.show(){look}{PAGES_COPIED}")
    assert (rehearsed.stdout, rehearsed.stderr, rehearsed.displays) == (plain.stdout, "", plain.displays)
