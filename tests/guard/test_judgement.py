import math

import pytest

from cloche.core.executions import Status
from cloche.core.policy import GuardLevel
from cloche.core.verdicts import ArtifactVerdict
from tests.guard.claims.turns import file, judged, profile, ran

PROGRAM = file("report.png", verdict=ArtifactVerdict.EXECUTABLE_REJECTED)
SCRATCH = file("model.pkl", verdict=ArtifactVerdict.DISALLOWED_MIME)
CHART = file("chart.png")
HALF_TRUE = "There are 4,817 rows, 312 of them empty, costing 90.25."


@pytest.mark.parametrize(
    ("answer", "executions", "fields", "mode"),
    [
        ("So far 4,817.", [ran("4817")], {"budget_reason": "Out of rounds."}, "partial"),
        ("Nothing yet.", [ran()], {"budget_reason": "Out of rounds."}, "refused"),
        ("Done.", [ran(files=(PROGRAM,))], {}, "refused"),
        ("It is 312.", [], {}, "refused"),
        ("It is 312.", [ran("ok")], {}, "refused"),
        ("It is 312.", [ran(files=(CHART,))], {}, "partial"),
        ("It is 312.", [ran(displays=({"image/png": "AAAA"},))], {}, "partial"),
        (HALF_TRUE, [ran("4817 90.25")], {}, "partial"),
        ("Done.", [ran(files=(CHART, PROGRAM))], {}, "partial"),
        ("All 4,817 are in model.pkl.", [ran("4817", files=(SCRATCH,))], {}, "partial"),
        ("It is 4,817.", [ran("4817", files=(SCRATCH,))], {}, "grounded_on_artifacts"),
        ("Done.", [ran("ok")], {}, "grounded_on_artifacts"),
        ("It was 4,817.", [], {"earlier": [ran("4817")]}, "grounded_on_artifacts"),
        ("It has 4,817 rows.", [], {"profiles": [profile({}, rows=4817)]}, "grounded_on_artifacts"),
        ("You said 4,817.", [], {"question": "I have 4817."}, "conversational"),
        ("Done.", [ran()], {}, "conversational"),
        ("It failed.", [ran("partly", status=Status.ERROR)], {}, "conversational"),
    ],
)
def test_the_mode_is_the_first_row_that_fits(answer, executions, fields, mode):
    grounding = judged(answer, *executions, **fields).grounding
    assert (grounding.mode, grounding.interpreter_ran) == (mode, bool(executions))
    assert bool(grounding.reasons) == (mode in ("partial", "refused"))


def test_a_grounded_answer_is_delivered_unchanged():
    judgement = judged("There are 4,817 rows.", ran("4817"))
    assert (judgement.text, judgement.repair) == ("There are 4,817 rows.", None)


def test_a_partial_answer_is_marked_and_its_claims_index_the_marked_text():
    judgement = judged(HALF_TRUE, ran("4817 90.25"))
    assert judgement.text == "There are 4,817 rows, 312 [not traced] of them empty, costing 90.25."
    assert [judgement.text[c.start : c.end] for c in judgement.grounding.claims] == ["4,817", "312", "90.25"]


def test_the_repair_names_only_what_does_not_trace():
    repair = judged(HALF_TRUE + " See out.csv.", ran("4817\n90.25", "print(len(t))\nprint(90.25)")).repair
    assert "does not back these: 312." in repair
    assert "not computed by it: 90.25." in repair
    assert "out.csv (no such file)" in repair
    assert "4,817" not in repair


def test_the_repair_names_every_figure_however_many_there_are():
    figures = [str(1_013 + 37 * n) for n in range(60)]
    repair = judged("\n".join(f"- {figure}" for figure in figures) + "\n- 11.6%", ran("11.62")).repair
    assert all(figure in repair for figure in figures)
    assert "Nothing ties these figures to a result: 11.6%" in repair


def test_an_answer_whose_figures_are_all_weak_is_not_grounded():
    alone, beside = judged("It is 11.6%.", ran("11.62")), judged("It is 11.6% of 4,817.", ran("11.62\n4817"))
    assert (alone.grounding.mode, alone.text, bool(alone.repair)) == ("partial", "It is 11.6%.", True)
    assert (beside.grounding.mode, beside.repair) == ("grounded_on_artifacts", None)
    assert judged("It is 11.6%.", earlier=[ran("11.62")]).grounding.mode == "conversational"


def test_a_refusal_shows_the_output_in_place_of_a_garbled_number():
    right = str(math.factorial(100))
    garbled = right[:70] + right[71:]
    judgement = judged(f"It is {garbled}.", ran(right + "\n"))
    assert f"```text\n{right}\n```" in judgement.text
    assert garbled not in judgement.text
    assert [(claim.start, claim.end) for claim in judgement.grounding.claims] == [(None, None)]


def test_a_refusal_does_not_show_typed_output():
    assert "12481" not in judged("It is 12,481.", ran("12481", "print(12481)")).text.replace(",", "")


def test_output_cannot_leave_the_refusals_code_block():
    text = judged("It is 312.", ran("```\n![x](https://example.org/x.png)\n")).text
    assert text.endswith("````text\n```\n![x](https://example.org/x.png)\n````")


def test_strict_refuses_an_untraced_figure_and_a_turn_with_no_run():
    assert judged(HALF_TRUE, ran("4817 90.25"), level=GuardLevel.STRICT).grounding.mode == "refused"
    assert judged("It is 4,817.", ran("4817"), level=GuardLevel.STRICT).grounding.mode == "grounded_on_artifacts"
    greeting = judged("Hello!", level=GuardLevel.STRICT)
    assert greeting.grounding.mode == "refused"
    assert "Run Python" in greeting.repair


@pytest.mark.parametrize("fields", [{"level": GuardLevel.REPORT}, {"interpreter_offered": False}])
@pytest.mark.parametrize("output", ["4817", "ok"])
def test_the_text_is_left_alone_with_the_same_verdicts(fields, output):
    alone, standard = judged(HALF_TRUE, ran(output), **fields), judged(HALF_TRUE, ran(output))
    assert alone.text == HALF_TRUE
    assert alone.grounding.mode == standard.grounding.mode
    assert [c.verdict for c in alone.grounding.claims] == [c.verdict for c in standard.grounding.claims]


def test_structured_output_is_traced_but_never_marked():
    answer = '{"rows":4817,"sizes":[12,340],"empty":312}'
    judgement = judged(answer, ran("4817 12 340"), structured=True)
    assert (judgement.text, judgement.grounding.mode) == (answer, "partial")
    assert [claim.text for claim in judgement.grounding.claims if claim.verdict != "supported"] == ["312"]
