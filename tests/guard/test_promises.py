"""An answer that speaks of a chart or a file whose making failed."""

import pytest

from cloche.core.executions import ExecutionError, Notice, Status
from cloche.core.verdicts import ArtifactVerdict, Mode
from tests.guard.claims.turns import file, judged, ran

PICTURE = ({"image/png": "AAAA"},)
LOAD = ran("East 4898")


def failed(code, line=1, **fields):
    error = ExecutionError("KeyError", "'x'", f'Traceback:\n  File "<cell-0a1b2c3d>", line {line}, in <module>')
    return ran(code=code, status=Status.ERROR, error=error, **fields)


NO_CHART = failed("totals.plot.barr()")
NO_FILE = failed("totals['x'].to_excel('totals.xlsx')")


@pytest.mark.parametrize(
    "answer",
    [
        "Done. The chart below shows sales by region.",
        "As you can see in the graph, there is no trend.",
        "I plotted the failed orders by month.",
        "Das Balkendiagramm zeigt den Umsatz.",
        "El gráfico muestra las ventas.",
        "下图显示了各地区的销售额。",
    ],
)
def test_chart_that_failed_is_marked_and_sent_back(answer):
    judgement = judged(answer, LOAD, NO_CHART)
    assert judgement.grounding.mode is not Mode.GROUNDED
    assert "the cell that was to draw it failed" in judgement.repair


def test_the_rest_of_the_answer_is_delivered():
    judgement = judged("East sold 4,898. The chart shows it.", LOAD, NO_CHART)
    assert (judgement.text, judgement.grounding.mode) == (
        "East sold 4,898. The chart [chart not available] shows it.",
        Mode.PARTIAL,
    )


@pytest.mark.parametrize(
    "answer",
    [
        "East sold 4,898.",
        "East sold 4,898. I couldn't draw the chart. The plot method that I used does not exist.",
        "The chart failed to render, but East sold 4,898.",
        "East sold 4,898. Would you like a chart?",
        "East sold 4,898 in the file. Je n'ai pas pu créer le graphique.",
    ],
)
def test_answer_that_claims_nothing_is_grounded(answer):
    assert judged(answer, LOAD, NO_CHART, NO_FILE).grounding.mode is Mode.GROUNDED


@pytest.mark.parametrize(
    ("cells", "is_there"),
    [
        ([NO_CHART, ran(code="totals.plot.bar()", displays=PICTURE)], True),
        ([NO_CHART, ran(code="plt.bar(x, y); plt.savefig('a.pdf')", files=[file("a.pdf")])], True),
        ([failed("totals.plot.bar()\nprint(totals['x'])", 2, displays=PICTURE)], True),
        ([ran(code="totals.plot.bar()", displays=PICTURE), failed("print(totals['x'])")], True),
        ([ran(code="totals.plot.bar()", displays=PICTURE), NO_CHART], False),
        ([NO_CHART, ran("East 4898")], False),
        ([failed("fig, ax = plt.subplots()\ny = totals['x']\nax.bar(x, y)", 2, displays=PICTURE)], False),
        ([ran(code="sns.pairplot(df)", status=Status.OUT_OF_MEMORY)], False),
        ([ran(files=[file("a.png", verdict=ArtifactVerdict.DISALLOWED_MIME)])], False),
        ([ran(notices=(Notice("display_blocked", "A display was dropped."),))], False),
    ],
)
def test_only_the_last_try_at_a_chart_counts(cells, is_there):
    assert (judged("The chart shows sales.", LOAD, *cells).grounding.mode is Mode.GROUNDED) == is_there


@pytest.mark.parametrize(
    ("cells", "is_there"),
    [
        ([NO_FILE], False),
        ([ran(files=[file("model.pkl", verdict=ArtifactVerdict.DISALLOWED_MIME)])], False),
        ([failed("with open('a.txt', 'w') as out:\n    out.write(totals['x'])", 2, files=[file("a.txt")])], False),
        ([NO_FILE, ran(files=[file("totals.xlsx")])], True),
        ([failed("totals.to_csv('a.csv')\nprint(totals['x'])", 2, files=[file("a.csv")])], True),
    ],
)
def test_file_that_is_promised_by_no_name_must_exist(cells, is_there):
    assert (judged("I saved the results for you.", LOAD, *cells).grounding.mode is Mode.GROUNDED) == is_there


def test_old_version_does_not_stand_in_for_a_file_that_failed():
    first = ran(files=[file("totals.xlsx")])
    judgement = judged("I added the shares to totals.xlsx.", first, NO_FILE)
    assert judgement.text == "I added the shares to totals.xlsx [file not available]."
    assert judged("I could not update totals.xlsx.", first, NO_FILE).grounding.mode is Mode.GROUNDED
