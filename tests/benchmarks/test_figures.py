import pytest

from benchmarks.speed.figures import Figure, p99, ratio_of


@pytest.mark.parametrize(
    ("value", "target", "short"),
    [(59.9, {"at_least": 60}, True), (60, {"at_least": 60}, False), (1, {"at_most": 0}, True), (9, {}, False)],
)
def test_figure_is_short_only_past_its_target(value, target, short):
    figure = Figure("a", value, **target)
    assert (figure.is_short, "SHORT" in figure.row()) == (short, short)


def test_ratio_is_taken_within_each_pair():
    figure = ratio_of("a", [(1, 4), (10, 20), (2, 6), (100, 500), (3, 3)], ("ours", "theirs"), "ms")
    assert (figure.value, figure.spread, figure.detail) == (3, (2, 4), "ours 3 ms, theirs 6 ms")


def test_p99_leaves_out_one_sample_in_a_hundred():
    assert (p99(range(1, 201)), p99([7])) == (198, 7)
