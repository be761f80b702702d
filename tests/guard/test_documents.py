"""Which figures of a report count as typed. The report's text is given, so nothing runs."""

import pytest

from cloche.core.verdicts import Mode
from cloche.guard.draft import Document
from tests.guard.claims.turns import file, judged, ran


def judged_report(code, text):
    return judged("Done.", ran("loaded", code, files=[file("r.docx")]), documents=[Document("r.docx", text)])


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("d.add_paragraph('Churn rose to 12%.'); style.size = Pt(12)", "Churn rose to 12%."),
        ("share = 0.45\nd.add_paragraph(f'East has {share:.0%} of sales')", "East has 45% of sales"),
        ("Table([['Region', 'Sales'], ['East', 4898]])", "| Region | Sales |\n|---|---|\n| East | 4898 |"),
        ("sales = {'East': 4898}\nwrite(f\"East sold {sales['East']:,}\")", "East sold 4,898"),
        ("page = f'<p>{name} sold <b>4,898</b> units</p>'", "East sold 4,898 units"),
        ("!echo '<p>East sold 4,898 units</p>' > r.html", "East sold 4,898 units"),
        ("template.render(total=4898)", "East sold 4898 units"),
        ("d.add_paragraph('Der Umsatz lag bei 4.898,50 €.')", "Der Umsatz lag bei 4.898,50 €."),
    ],
)
def test_typed_figure_with_no_source_makes_the_answer_partial(code, text):
    judgement = judged_report(code, text)
    assert judgement.grounding.mode is Mode.PARTIAL
    assert "typed into `r.docx`" in judgement.repair


@pytest.mark.parametrize(
    ("code", "text"),
    [
        ("d.add_paragraph(f'East has {share:.0%} of {n:>12,} sales')", "East has 45% of 12 sales"),
        ("page = '<style>td {width: 45%}</style><td style=\"font-size: 12px\">' + rows", "East has 45% of 12 sales"),
        ("df.hist(bins=45); c.drawString(12, 700, summary)", "East has 45% of 12 sales"),
        ("limit = 37.5\nn = (df.bmi > limit).sum()\nadd(f'{n} have a bmi over {limit}')", "81 have a bmi over 37.5"),
        ("n = len(df.query('age > 64'))\nadd(f'{n} are of age over 64')", "81 are of age over 64"),
        ("d.add_paragraph('Orders in Q1 2025 were steady.')", "Orders in Q1 2025 were steady."),
        ("d.add_heading('1. Sales in Q3')", "1. Sales in Q3"),
        ("d.add_paragraph(df.note[0])", "Their template is {{=name}}."),
    ],
)
def test_computed_figure_or_parameter_passes(code, text):
    judgement = judged_report(code, text)
    assert (judgement.grounding.mode, judgement.repair) == (Mode.GROUNDED, None)
