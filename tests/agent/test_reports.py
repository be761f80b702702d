"""Figures in the text of a delivered report, through a real server and real writers."""

import pytest

from tests.support.responses import AUTO, ask
from tests.support.scripted import Call, Run, Say

SALES = "sales = {'East': sum(range(99)), 'West': sum(range(78))}\nshare = sales['East'] / sum(sales.values())\n"
WRITERS = {
    "docx": "import docx\nd = docx.Document()\nd.add_heading('Sales in Q1')\nd.add_paragraph(TEXT)\nd.save('r.docx')",
    "pptx": "import pptx\nd = pptx.Presentation()\nd.slides.add_slide(d.slide_layouts[0]).shapes.title.text = TEXT\n"
    "d.save('r.pptx')",
    "pdf": "from reportlab.pdfgen.canvas import Canvas\nc = Canvas('r.pdf')\nc.drawString(62, 700, TEXT)\nc.save()",
    "html": "open('r.html', 'w').write('<style>p {width: 62%}</style><script>a = 73</script><p>' + TEXT + '</p>');",
}
TYPED, COMPUTED = "'East made up about 45% of sales.'", "f'East made up {share:.0%} of sales.'"


def writing(kind, text):
    return Run(SALES + WRITERS[kind].replace("TEXT", text))


def in_reports(response):
    return [(c["document"], c["text"], c["verdict"]) for c in response.grounding["claims"] if c["document"]]


@pytest.mark.parametrize("kind", WRITERS)
def test_typed_figure_is_sent_back_and_a_computed_one_passes(server, sdk, kind):
    done = Say(f"I saved r.{kind}.")
    server.model.script(writing(kind, TYPED), done, writing(kind, COMPUTED), done)
    response = ask(sdk, "Write it up.")
    assert f"typed into `r.{kind}`" in server.model.shown("user")
    assert (response.output_text, response.grounding["mode"], in_reports(response)) == (
        done.text,
        "grounded_on_artifacts",
        [],
    )


def test_figure_that_stays_is_told_of_now_and_when_the_report_is_named_again(server, sdk):
    server.model.script(writing("docx", TYPED), Say("Done."))
    response = ask(sdk, "Write it up.")
    assert response.output_text == "Done.\n\n1 figure typed into `r.docx` could not be traced."
    assert response.grounding["mode"] == "partial"
    server.model.script(Say("It is in r.docx."))
    [(name, text, _)] = in_reports(ask(sdk, "Where?", previous_response_id=response.id))
    assert (name, "45%" in text) == ("r.docx", True)


def test_typed_figure_that_was_printed_traces(server, sdk):
    server.model.script(Run(SALES + "print(sales)"), writing("html", "'East sold 4,851.'"), Say("See r.html."))
    response = ask(sdk, "Write it up.")
    assert (response.grounding["mode"], in_reports(response)) == (
        "grounded_on_artifacts",
        [("r.html", "4,851", "supported")],
    )


def test_tables_footers_and_split_runs_are_read(server, sdk):
    code = """import docx
d = docx.Document()
table = d.add_table(2, 2)
for row, texts in zip(table.rows, [('Region', 'Sales'), ('East', '7,777'), ]):
    for cell, text in zip(row.cells, texts):
        cell.text = text
d.sections[0].footer.paragraphs[0].text = 'Margin was 31.5%.'
paragraph = d.add_paragraph('Returns came to ')
paragraph.add_run('8,642').bold = True
d.add_paragraph('In all {{=total}}.')
d.save('r.docx')"""
    server.model.script(Run(code), Say("See r.docx."))
    assert {text for _, text, _ in in_reports(ask(sdk, "Write it up."))} == {"7,777", "31.5%", "8,642", "{{=total}}"}


@pytest.mark.parametrize("text", ["f'East sold {east:,}.'", "'East sold ' + str(round(east))"])
def test_number_that_was_typed_as_a_number_is_typed_too(server, sdk, text):
    server.model.script(Run("east = 7777\n" + writing("docx", text).code), Say("See r.docx."))
    assert ask(sdk, "Write it up.").grounding["mode"] == "partial"


def test_report_that_is_too_long_to_trace_is_said_to_be(server, sdk):
    server.model.script(writing("html", "'<p>Words and more words.</p>' * 20_000"), Say("See r.html."))
    response = ask(sdk, "Write it up.")
    assert response.grounding["mode"] == "partial"
    assert response.output_text.endswith("Not all of the text was traced in `r.html`.")


def test_report_from_before_a_function_call_is_read_too(server, sdk):
    tools = [*AUTO, {"type": "function", "name": "send", "parameters": {"type": "object"}}]
    server.model.script(writing("html", TYPED), Call("send"), Say("Sent."))
    paused = ask(sdk, "Write it up.", tools=tools)
    result = {"type": "function_call_output", "call_id": paused.output[-1].call_id, "output": "ok"}
    assert ask(sdk, [result], tools=tools, previous_response_id=paused.id).grounding["mode"] == "partial"
