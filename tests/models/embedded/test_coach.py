from dataclasses import replace

import pytest

from cloche.agent.context.briefing import briefing
from cloche.agent.context.profiles import profile_of
from cloche.agent.context.prompt import Prompt
from cloche.core.executions import Cell, ExecutionError, Status, Variable
from cloche.core.files import ContainerFile
from cloche.core.ids import new_id
from cloche.core.parts import TABLE_READ, Observation
from cloche.core.policy import GuardLevel
from cloche.core.transcript import Message
from cloche.guard.judgement import Draft, judge
from cloche.models.embedded.coach import MAX_FAILURES, TOO_LONG, UNCONFIRMED, next_step, read_chars, room_chars
from cloche.models.embedded.imports import with_imports, without_imports
from cloche.models.embedded.primer import PRIMER
from cloche.models.embedded.process import CONTEXT_TOKENS
from cloche.models.instructions import instructions
from cloche.models.port import (
    PYTHON,
    Function,
    ModelReply,
    ModelRequest,
    Returned,
    Said,
    chars_of,
    code_of,
    python_call,
)
from tests.support.executions import execution

LOAD = 'df = read_table("/mnt/data/a.csv")'
READ = "read_table a.csv: 2 rows, 1 column."


def table(*columns, sample=(("777",), ("888",))):
    described = [{"name": name, "type": "int", "missing": 0, "values": []} for name in columns]
    found = {"rows": 2, "whole": True, "column_count": len(columns), "columns": described, "sample": sample}
    return {"kind": "table", "tables": [found | {"notes": ["by commas"], "doubts": ["a totals row"]}]}


PROFILE = table("x")
TRACEBACK = (
    'Traceback (most recent call last):\n  File "<cell-1>", line 2, in <module>\n    df["y"]\n'
    "  File \"frame.py\", line 9, in get\n    raise KeyError(key)\nKeyError: 'y'\n"
)


def file(name):
    return ContainerFile(id="f", container_id="c", path=f"/mnt/data/{name}", bytes=9, media_type="", sha256="0")


def ran(code="code", **outputs):
    call_id = new_id("call_")
    return [python_call(call_id, code), Returned(call_id, "", execution(**outputs), 4000)]


def failed():
    return ran(status=Status.ERROR, error=ExecutionError("KeyError", "'y'", TRACEBACK))


def asked(*work, question="What is the mean of x?", profiles=None, variables=()):
    profiles = {"a.csv": PROFILE} if profiles is None else profiles
    known = {f"/mnt/data/{name}": profile_of(found, f"/mnt/data/{name}", "0") for name, found in profiles.items()}
    told = briefing([*map(file, profiles)], known, variables)
    return ModelRequest(instructions(None), [*filter(None, [told]), Said("user", question), *work], [PYTHON])


def read_by(step):
    return "\n".join(entry.text for entry in step.request.entries[len(PRIMER) :])


def answer(printed, said, **outputs):
    step = next_step(replace(asked(*ran(stdout=printed, **outputs)), tool_choice="none"))
    return (step if isinstance(step, ModelReply) else step.finish(ModelReply(said))).text


def test_a_question_about_a_table_starts_by_loading_it():
    step = next_step(asked())
    assert step.opening == f"```python\n{LOAD}\n"
    (call,) = step.finish(ModelReply(step.opening + "print(np.mean(df.x))\n```")).calls
    assert code_of(call) == f"import numpy as np\n\n{LOAD}\nprint(np.mean(df.x))"


@pytest.mark.parametrize(
    "container",
    [
        {"profiles": {"a.csv": PROFILE, "b.csv": PROFILE}},
        {"variables": [Variable("df", "DataFrame", "2 x 1")]},
        {"profiles": {"a.txt": {"kind": "text", "excerpt": '\ndf = read_table("/mnt/data/a.csv")'}}},
    ],
)
def test_nothing_is_loaded_when_it_is_unclear_what_or_would_undo_work(container):
    assert next_step(asked(**container)).opening == "```python\n"


def test_small_talk_may_be_answered_in_words():
    assert next_step(asked(question="Thank you!")).finish(ModelReply("Welcome.")) == ModelReply("Welcome.")


@pytest.mark.parametrize("question", ["Plot x.", "Fit a regression of x.", "Replace the outliers by the IQR rule."])
def test_the_words_of_a_question_change_nothing_else_in_the_prompt(question):
    plain, other = (next_step(asked(question=f"Work it out. {text}")) for text in ("Sum x.", question))
    assert read_by(other) == read_by(plain).replace("Sum x.", question)
    assert (other.opening, other.options) == (plain.opening, plain.options)


def test_the_model_reads_columns_and_doubts_but_no_rows():
    text = read_by(next_step(asked()))
    assert f'label="files">\n{LOAD}\ncolumns: "x" int\ndoubt: a totals row\n</' in text


def test_the_model_reads_one_cell_of_a_text_column():
    found = table("x", "wait", sample=[["777", ""], ["888", "00:01:30"], ["999", "00:02:00"]])
    found["tables"][0]["columns"][1] |= {"type": "str", "missing": 1}
    assert 'columns: "x" int, "wait" str like "00:01:30" (1 missing)\n' in read_by(
        next_step(asked(profiles={"a.csv": found}))
    )


def test_a_callers_instructions_leave_the_primer_unchanged():
    step = next_step(replace(asked(), instructions=instructions("In French.")))
    assert (step.request.instructions, tuple(step.request.entries[: len(PRIMER)])) == ("", PRIMER)
    assert read_by(step).startswith("In French.\n")


def test_half_a_cell_never_runs():
    rambling = ModelReply("```python\nprint(1)\nx = [1, 1, 1", cut_short=True)
    assert next_step(asked()).finish(rambling) == ModelReply(TOO_LONG, doubt=TOO_LONG)
    assert next_step(replace(asked(), max_output_tokens=9)).finish(rambling) == rambling


def test_the_model_is_given_its_error_in_two_lines_and_after_another_starts_afresh():
    assert 'label="error">\ndf["y"]\nKeyError: \'y\'\n</' in read_by(next_step(asked(*failed())))
    step = next_step(asked(*failed(), *failed()))
    assert read_by(step) == read_by(next_step(asked()))
    assert step.request.temperature > 0


def test_a_cell_that_only_loaded_the_table_is_not_an_answer():
    assert next_step(asked(*ran(stdout=f"{READ}\n", observations=[Observation(TABLE_READ, READ)]))).opening


@pytest.mark.parametrize("request_", [asked(*failed() * MAX_FAILURES), replace(asked(*failed()), tool_choice="none")])
def test_it_admits_failure_instead_of_guessing(request_):
    reply = next_step(request_)
    assert reply.text == "I could not compute this. The last attempt ended in KeyError: 'y'"
    assert reply.doubt


@pytest.mark.parametrize(
    ("printed", "said", "delivered"),
    [
        ("1234.50", "The mean is 1,234.5.", "The mean is 1,234.5."),
        ("12.34", "The mean is 12.43.", "12.34"),
        ("-0.5", "The mean is 0.5.", "-0.5"),
        ("1 to 2", "It starts at 1.", "1 to 2"),
        ("Mean: 1\nMedian: 2", "They are 2 and 1.", "Mean: 1\nMedian: 2"),
        ("1", "The mean is 1, of 30 rows.", "1"),
        (f"Power: {2**100}", f"It is {2**100}!", f"Power: {2**100}"),
        ("In 2020 " + "and so on " * 20, "It goes on.", "It goes on."),
        ("Oban", "", "Oban"),
    ],
)
def test_the_output_stands_in_for_words_that_would_lose_a_figure(printed, said, delivered):
    assert answer(printed, said) == delivered


def test_an_answer_names_saved_files_and_passes_on_doubts():
    seen = Observation(TABLE_READ, f"{READ} DOUBT: a totals row.", {"doubts": ["a totals row"]})
    assert (
        answer(f"{seen.message}\n5", "It is 5.", observations=[seen], files=(file("x.png"),))
        == "It is 5.\n\nSaved /mnt/data/x.png.\n\nDOUBT: a totals row."
    )


def test_with_a_callers_functions_the_model_is_left_to_choose():
    step = next_step(replace(asked(), functions=[PYTHON, Function("weather")]))
    assert [call.name for call in step.finish(ModelReply('```call\n{"name": "weather"}\n```')).calls] == ["weather"]


def test_a_schema_is_enforced_once_there_is_output():
    step = next_step(replace(asked(*ran(stdout="Mean: 5")), output_schema={"type": "object"}))
    assert step.request.output_schema == {"type": "object"}


@pytest.mark.parametrize(
    ("code", "imports"),
    [
        ("plt.plot(stats.zscore(x))", "import matplotlib.pyplot as plt\nfrom scipy import stats\n\n"),
        ("stats = df.describe(); stats", ""),
        ("def factorial(np): return np\nfactorial(3)", ""),
        ("from sympy import sqrt\nsqrt(2)", ""),
        ("print(np.", ""),
    ],
)
def test_only_unbound_names_are_imported(code, imports):
    assert with_imports(code) == imports + code
    assert without_imports(with_imports(code)) == code


def test_an_import_never_replaces_a_variable_of_an_earlier_turn():
    step = next_step(asked(variables=[Variable("stats", "dict", "2 items")]))
    assert code_of(step.finish(ModelReply("```python\nprint(stats)\n```")).calls[0]) == "print(stats)"


def test_every_worked_example_runs(sandbox):
    tables = """import numpy, pandas
g = numpy.random.default_rng(0)
df = pandas.DataFrame({"crop": g.choice(["rice", "wheat"], 60), "team": g.choice(["Day", "Night"], 60)})
df["Farm Name"], df["herd"], df["age"] = "A", "12 (approx.)", range(60)
df[["organic", "queue"]] = g.integers(0, 2, (60, 2))
df[["Area", "rain_mm", "Yield", "Wait Time", "Score"]] = g.uniform(1, 900, (60, 5))
df.loc[:8, ["rain_mm", "Wait Time"]] = None
df.to_csv("calls.csv"); df.to_csv("farms.csv")
"""
    cells = [said.text.removeprefix("```python\n").removesuffix("```") for said in PRIMER if "```" in said.text]
    outcome = sandbox.run(Cell(tables + "\n".join(map(with_imports, cells))))
    assert outcome.error is None
    assert "Population standard deviation" in outcome.stdout
    assert "nan" not in outcome.stdout.lower().split()


@pytest.mark.parametrize(
    "written", ['df["Profit"]', 'df[["profit_margin", "AGE"]]', 'df.dropna().Age.corr(df["Profit Margin"])']
)
def test_code_runs_as_the_model_wrote_it(written):
    step = next_step(asked(profiles={"a.csv": table("Profit Margin", "Age", "note")}))
    (call,) = step.finish(ModelReply(f"{step.opening}{written}\n")).calls
    assert code_of(call) == f"{LOAD}\n{written}"


def test_a_result_of_nan_is_tried_again_and_in_the_end_reported():
    assert "Correlation: nan" in read_by(next_step(asked(*ran(stdout="Correlation: nan"))))
    reply = next_step(asked(*(entry for _ in range(MAX_FAILURES) for entry in ran(stdout="Correlation: nan"))))
    assert (reply.text, bool(reply.doubt)) == ("Correlation: nan", True)


def test_a_result_is_worked_out_again_unseen_and_the_same_code_need_not_run():
    code = f"{LOAD}\nprint('Mean:', df.x.mean())"
    step = next_step(asked(*failed(), *ran(code, stdout="Mean: 5")))
    assert read_by(step) == read_by(next_step(asked()))
    assert step.request.temperature > 0 == next_step(asked()).request.temperature
    assert step.finish(ModelReply(f"```python\n{code}\n")) == ModelReply("Mean: 5")
    assert code_of(step.finish(ModelReply("```python\nother\n")).calls[0]) == "other"
    assert step.finish(ModelReply("```python\nother", cut_short=True)).doubt == UNCONFIRMED


@pytest.mark.parametrize(
    ("result", "check", "agree"),
    [
        ("Mean: 5.13", "Rows: 9\nAverage: 5.1268", True),
        ("Largest: Oban", "The top town: Oban", True),
        ("Mean: 5.13", "Mean: 5.14", False),
        ("Count: 5", "Count: 5.2", False),
        ("Mean: 5.13\nMedian: 4", "Mean: 5.13", False),
        ("Largest: Oban", "Largest: Perth", False),
        ("Mean: 5.13", "", False),
    ],
)
def test_a_result_that_another_attempt_does_not_confirm_is_doubted(result, check, agree):
    work = [*failed(), *ran("first", stdout=result), *ran("second", stdout=check)]
    reply = next_step(asked(*work))
    if agree:
        assert reply == ModelReply(result)
    else:
        assert [code_of(call) for call in reply.calls] == ["first"]
        reply = next_step(asked(*work, *ran("first", stdout=result)))
        assert reply == ModelReply(f"{result}\n\n{UNCONFIRMED}", doubt=UNCONFIRMED)


@pytest.mark.parametrize(("doubt", "mode"), [("", "grounded_on_artifacts"), (UNCONFIRMED, "partial")])
def test_a_doubted_answer_is_not_grounded(doubt, mode):
    draft = Draft(answer="Mean: 5.13", executions=[execution(stdout="Mean: 5.13")], doubt=doubt)
    grounding = judge(draft, GuardLevel.STANDARD).grounding
    assert (grounding.mode, "".join(grounding.reasons)) == (mode, doubt)


def test_code_that_saves_files_or_builds_on_variables_runs_once():
    assert next_step(asked(*ran(stdout="Mean: 5", files=(file("x.png"),)))).text.startswith("Mean: 5")
    assert next_step(asked(*ran(stdout="Mean: 5"), variables=[Variable("df", "DataFrame", "")])).text == "Mean: 5"


def test_tracebacks_and_rows_that_the_model_never_reads_do_not_shorten_its_history():
    room = room_chars(CONTEXT_TOKENS) - len(instructions(None))
    told = asked(profiles={"a.csv": table("x", sample=[["777"]] * 900)}).entries[0]
    prompt = Prompt([Message(id="q", role="user", text="Why?")], told, 2000, read_chars)
    for _ in range(MAX_FAILURES):
        prompt.add(*ran(status=Status.ERROR, error=ExecutionError("KeyError", "'y'", TRACEBACK * 40)))
    assert sum(map(chars_of, prompt.entries(room))) > room
    assert not prompt.shortened
