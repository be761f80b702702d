import pytest

from cloche.core.verdicts import ArtifactVerdict
from tests.guard.claims.turns import file, flagged, judged, ran, verdicts


@pytest.mark.parametrize(
    ("name", "mention"),
    [
        ("chart.png", "[the chart](sandbox:/mnt/data/chart.png)"),
        ("chart.png", "![chart](chart.png)"),
        ("chart.png", "/mnt/data/chart.png"),
        ("chart_2024.png", "chart_2024.png"),
        ("out/q3.csv", "q3.csv"),
        ("Umsatz März 2024.csv", "Umsatz März 2024.csv"),
        ("a b (1).csv", "[it](sandbox:/mnt/data/a%20b%20(1).csv)"),
        ("销售.xlsx", "销售.xlsx"),
    ],
)
def test_a_mention_of_a_file_is_bound_to_its_hash_and_cited(name, mention):
    made = file(name)
    cell = ran(files=(made,))
    judgement = judged(f"I saved {mention}.", cell)
    (claim,), (citation,) = judgement.grounding.claims, judgement.citations
    assert (claim.text, claim.verdict, claim.execution_id) == (mention, "supported", cell.id)
    assert claim.is_file
    assert made.sha256 in claim.note
    assert (citation.file, judgement.text[citation.start : citation.end]) == (made, mention)


@pytest.mark.parametrize(
    "mention",
    [
        "[it](sandbox:/mnt/data/other.png)",
        "[it](sandbox:/mnt/data/sub/chart.png)",
        "[it](sandbox:/mnt/data/../../etc/chart.png)",
        "/mnt/data/report",
        "oldchart.png",
        "report.xlsx",
    ],
)
def test_a_file_that_is_not_there_is_flagged(mention):
    assert flagged(f"I saved {mention}.", ran(files=(file("chart.png"),))) == [mention]


def test_asking_for_a_file_does_not_make_it_exist():
    assert flagged("I saved it as out.csv.", ran("done"), question="Save it as out.csv") == ["out.csv"]


@pytest.mark.parametrize(
    "answer",
    [
        "I could not find sales.csv.",
        "If you like, I can export it as summary.xlsx.",
        "The archive holds inner.csv.",
        "Everything is in /mnt/data.",
        "Use `frame.to_csv('out.csv')` for that.",
        "See [the manual](https://example.org/manual.pdf).",
    ],
)
def test_naming_a_file_is_not_claiming_it(answer):
    assert verdicts(answer, ran("inner.csv")) == {}


def test_an_attached_upload_is_known_by_the_users_name_for_it():
    upload = file("file-0a1b2c-sales.csv", source="user")
    assert verdicts("I read sales.csv.", ran("ok"), files=[upload]) == {"sales.csv": "given"}


@pytest.mark.parametrize("fields", [{"verdict": ArtifactVerdict.EXECUTABLE_REJECTED}, {"sha256": None}])
def test_a_link_to_a_blocked_or_unhashed_file_is_taken_out(fields):
    judgement = judged("Get [the tool](sandbox:/mnt/data/a.png).", ran(files=(file("a.png", **fields), file("b.png"))))
    assert judgement.text == "Get the tool [file not available]."
    assert [(citation.file.name, citation.end) for citation in judgement.citations] == [("b.png", 0)]


def test_a_digest_must_be_that_of_a_file_or_be_printed():
    made = file("out.csv")
    cell = ran(files=(made,))
    assert verdicts(f"Its hash is {made.sha256[:16]}.", cell) == {made.sha256[:16]: "supported"}
    assert flagged(f"Its hash is {made.sha256[::-1]}.", cell) == [made.sha256[::-1]]
