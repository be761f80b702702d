import pytest

from tests.guard.claims.turns import flagged, judged, ran, verdicts

OUTPUT = "region\nEast     4065\nNorth    3502\nSouth    2334\nWest     1769\n"


@pytest.mark.parametrize(
    "remark",
    [
        "7. Check it\n8) Ship it",
        "### Step 6: results",
        "## 2.1 Overview",
        "In Q3, the p95 and F1 of the COVID-19 data are float32 in UTF-8.",
        "It ran on Python 3.11 with pandas 2.2.1 (v2.2).",
        "It follows the S&P 500 and ISO 8601.",
        "That is the 90th percentile.",
        "There are four regions.",
        "All 4 regions grew.",
        "One of the two-sided tests is a 3D plot.",
        "You could try an 80/20 split, or a 30-day window.",
        "Would you like the top 50 for 2025?",
        "Values above 0.7 are usually considered strong.",
        "A correlation runs from -1 to 1.",
        "A year has 365 days and a day has 24 hours.",
        "I used a 95% confidence interval and a significance level of 0.05.",
        "Outliers lie beyond 1.5 × IQR.",
        "The rate is given per 100,000 people, on a 0-10 scale.",
        "The shares add up to 100%.",
        r"I used $s^2 = \frac{1}{n-1}\sum_{i=1}^{n}(x_i - \bar{x})^2$.",
        "Growth is (new - old) / old × 100.",
        "See https://example.org/2024/report?id=7781 and note[^1].",
        "```python\nframe.head(25)\n```",
        "Call `frame.rolling(30).mean()` to smooth it.",
        "The chart uses #1f77b4.",
        "| Rank | Region |\n|---|---|\n| 1 | East |\n| 2 | North |",
        "Note: 1 = yes, 0 = no.",
        "It is a B2B store, open 24/7.",
        "East is #1.",
        "It is listed above (Table 1).",
        "I'd start with 5-fold cross-validation.",
    ],
)
def test_a_number_that_reports_no_result_is_not_flagged(remark):
    assert flagged(f"East leads with 4,065 orders.\n\n{remark}", ran(OUTPUT)) == []


@pytest.mark.parametrize(
    ("remark", "figure"),
    [
        ("There are seven regions.", "seven"),
        ("There are 9 regions.", "9"),
        ("You could expect $48,213 next month.", "48,213"),
        ("Returns are 12%, so you should look into it.", "12%"),
        ("```\nmean 188.40\n```", "188.40"),
        ("The mean is `188.40`.", "188.40"),
        ("It peaked in 2019.", "2019"),
        ("The result is significant (p = 0.05).", "0.05"),
        ("It costs USD450.", "450"),
        ("It is 12x faster.", "12"),
    ],
)
def test_a_result_is_flagged_wherever_it_stands(remark, figure):
    assert flagged(f"East leads with 4,065 orders.\n\n{remark}", ran(OUTPUT)) == [figure]


@pytest.mark.parametrize("remark", ["Try a discount of 20%.", "Testen Sie 20% Rabatt.", "可以尝试20%的折扣。"])
def test_a_round_number_in_a_sentence_with_no_result_is_weak_in_any_language(remark):
    assert verdicts(f"East: 4,065.\n\n{remark}", ran(OUTPUT)) == {"4,065": "supported", "20%": "weak"}


@pytest.mark.parametrize("remark", ["West returned 20%.", "Of the 3,502, 20% came back.", "By channel:\n- Web 9,412"])
def test_a_number_beside_a_row_or_a_result_is_no_aside(remark):
    assert len(flagged(f"East: 4,065.\n\n{remark}", ran(OUTPUT))) == 1


def test_numbering_is_no_figure_before_a_month_or_in_any_script():
    answer = "## 6.1 价格\n\n3. East leads.\n4. December had 4,065."
    assert verdicts(answer, ran("4065")) == {"4,065": "supported"}


@pytest.mark.parametrize("answer", ["You should have 340 left.", "It takes 9 steps."])
def test_an_answers_only_figure_is_not_taken_for_advice_or_a_name(answer):
    assert flagged(answer, ran("430"))


@pytest.mark.parametrize(
    "answer",
    [
        "Hello! Send me a file.",
        "I can do three things:\n\n1. Read tables\n2. Draw charts\n3. Run Python 3 code",
        "Upload a file such as sales.csv, and I will take a look.",
        "Sure, one moment.",
        "I need two files for that.",
        "Which of the two do you mean?",
    ],
)
def test_small_talk_is_conversational(answer):
    assert judged(answer, question="Hi").grounding.mode == "conversational"
