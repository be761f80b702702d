import pytest

from tests.guard.claims.turns import flagged, judged, ran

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
        "That is the 90th percentile, rounded to 2 decimal places.",
        "There are four regions.",
        "All 4 regions grew.",
        "One of the two-sided tests is a 3D plot.",
        "Here are 7 things to check.",
        "You could try an 80/20 split, or a 30-day window.",
        "Would you like the top 50 for 2025?",
        "Values above 0.7 are usually considered strong.",
        "A correlation runs from -1 to 1, and 0 means none.",
        "A year has 365 days and a day has 24 hours.",
        "A year divisible by 100 must also be divisible by 400.",
        "I used a 95% confidence interval and a significance level of 0.05.",
        "Outliers lie beyond 1.5 × IQR.",
        "The rate is given per 100,000 people, on a 0-10 scale.",
        "The shares add up to 100%.",
        r"I used $s^2 = \frac{1}{n-1}\sum_{i=1}^{n}(x_i - \bar{x})^2$.",
        "Growth is (new - old) / old × 100.",
        "See https://example.org/2024/report?id=7781 and note[^1].",
        "```python\nframe.head(25)\n```",
        "Call `frame.rolling(30).mean()` to smooth it.",
        "Dates should look like 2024-01-31.",
        "I can redo this for a different year (e.g., 2022) if that helps.",
        "The chart has 2 axes and uses #1f77b4.",
        "| Rank | Region |\n|---|---|\n| 1 | East |\n| 2 | North |",
        "Note: 1 = yes, 0 = no.",
        "It is a B2B store, open 24/7.",
        "East is #1.",
        "It falls in cluster 0, and West in class 7.",
        "I'd start with 5-fold cross-validation.",
        "I took π ≈ 3.14159.",
        "The normal range is 18.5–24.9.",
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
        ("Delivery takes 30 days.", "30"),
        ("It costs USD450.", "450"),
        ("It is 12x faster.", "12"),
        ("95% of orders shipped on time.", "95%"),
    ],
)
def test_a_result_is_flagged_wherever_it_stands(remark, figure):
    assert flagged(f"East leads with 4,065 orders.\n\n{remark}", ran(OUTPUT)) == [figure]


@pytest.mark.parametrize("answer", ["You should have 340 left.", "It takes 9 steps.", "It peaked on the 19th."])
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
