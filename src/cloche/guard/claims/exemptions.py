"""Recognises a number that reports no result, once it is known to have no source.

These rules run last, so they never hide where a figure came from. They take only short or conventional numbers:
a precise figure needs a source wherever it stands.
"""

import re
from decimal import Decimal

from cloche.guard.claims.dates import MONTHS
from cloche.guard.claims.figure import Form
from cloche.guard.claims.numerals import is_year
from cloche.guard.claims.vocabulary import TENTATIVE
from cloche.guard.claims.windows import Stated


def _pattern(source: str) -> re.Pattern[str]:
    return re.compile(source, re.IGNORECASE)


def _numbers(listed: str) -> set[Decimal]:
    return set(map(Decimal, listed.split()))


_NUMBERED = _pattern(
    r"(?:\b(?:step|figure|fig\.|table|chart|plot|panel|section|part|option|method|approach|case|scenario|example|"
    r"question|note|phase|stage|appendix|page|item|point|rule|tip|task|cell|line|sheet|top|bottom|first|last|rank|"
    r"cluster|class|group|fold|component|segment|category|"
    r"quarter|tier|level|type|no\.|étape|paso|passo|schritt|шаг)[ *]{1,3}|#|第|前)$"
)
_PRODUCT = _pattern(
    r"\b(?:python|pandas|numpy|scipy|matplotlib|scikit-learn|sklearn|seaborn|statsmodels|excel|office|windows|ubuntu|"
    r"java|version|release|iso|ieee|rfc|pep|http|s&p|fortune|ftse|nasdaq|nikkei|russell|base|formula|web)[ *]{1,3}$"
)
_ORDINAL = re.compile(r"(?:st|nd|rd|th|er|ère|ème|e|º|ª|\^\{?(?:\\text\{)?th)\b|ᵗʰ")
_DISCOURSE = _pattern(
    r"[ *]+(?:[a-z-]+ ){0,2}(?:things?|ways?|steps?|options?|(?:key|main) points|reasons?|insights?|takeaways?|"
    r"findings?|notes?|caveats?|observations?|ideas?|suggestions?|tips?|approaches|methods?|parts?|questions?|examples?|kinds?|"
    r"recommendations?|patterns?|issues?|assumptions?|factors|choices|possibilities|sections?|trends|highlights)\b"
)
_PRECISION = _pattern(
    r"[ -](?:decimals?|d\.?p\b|significant|sig\b|s\.f|places|décimales|decimales|casas|nachkomma)|位小数"
)
_DEFINITE = _pattern(r"\b(?:the|these|those|both|all|other|next|your|its|their|any|every|each|in|into|by|or) \**$")
_PER = _pattern(
    r"(?:\b(?:per|each|every)(?: extra| additional| added)?|/|\bout of|\bnearest|\bpour|\bpor|\bpro|每) ?\**[$€£]?$"
)
_CONFIDENCE = _pattern(r"confiden|confian|konfidenz|\bCI\b|\bIC\b|credible|interval|signific|\balpha\b|α|\bVaR\b|置信")
_P_BOUND = _pattern(r"\bp(?:-values?)?[\s*$]*(?:is |was )?(?:[<>≤≥]|\\[lg]|below|less|above|greater)\D{0,8}$")
_ASSERTED_LEVEL = _pattern(r"\bp(?:[ -]values?)?[\s*$]*(?:=|≈|:|is|of|was)[\s*$]*$")
_SCALE_ENDS = _pattern(
    r"(?:\b(?:between|from|ranges?|scale(?: of)?|scaled to) \S{0,2}[01]%?\$? (?:and|to) \S{0,2}|\b[01] ?(?:[-–]|to) ?|"
    r"\b(?:close|closer|near|nearer|equal|sums?|summing|adds? up|normali[sz]ed|clos\w+|relative|compared) to \S{0,2}|"
    r"\b(?:near|above|below|than|from|between|around|non-?|towards?|includes?|contains?|crosses|excludes?) ?\S{0,2}|"
    r"[<>≤≥≠±(\[] ?-?|\[[01], ?)$"
)
_DEFINITION = _pattern(
    r"divisible|multiple of|modulo|\bmod\b|\bmeans\b|would (?:be|mean|indicate)|indicates? no|perfect"
)
_FORMULA = re.compile(r"(?:(?:[A-Za-z)²³}]|\^\d) ?[-+×*/·^]|\\times|\\cdot|\\frac\{|\}\{|√|\\sqrt\{?) ?$")
_FORMULA_AFTER = re.compile(r" ?(?:[-+×*/·]|\\times|\\cdot) ?[A-Za-zπσ(\\]|[πσ(]|\\pi|\}\{")
_CONSTANTS = {
    unit: _numbers(values)
    for units, values in {
        "day days": "7 28 29 30 31 360 365 365.25 365.2425 366",
        "hour hours": "24 168 8760",
        "minute minutes": "60 1440",
        "second seconds": "60 3600 86400",
        "month months": "12",
        "week weeks": "52",
        "quarters": "4",
        "bytes kb kib mb mib": "1024 1048576",
        "bits": "8",
    }.items()
    for unit in units.split()
}
_CALENDAR_CUE = _pattern(
    r"\b(?:per|an?|each|every|leap|one|all|full|calendar)\b.{0,12}\b(?:year|month|week|day|hour|minute|[kmg]i?b|byte)"
)
_LEVELS = _numbers("90 95 99 99.9 1 5 10 0.1 0.05 0.01 0.001 1.96 2.5 97.5")
_WHOLE = _pattern(r"total|\bsum|\badd|overall|together|out of|gesamt|合计")
_QUARTILES = _pattern(r"percentile|quartile|quantile|middle|\bIQR\b|interquartile|median|\bQ[13]\b")
_LOOKS_BACK = _pattern(r"\?|considered|rule|convention|would (?:help|be)")
_PERSONAL = re.compile(r"\b(?:I|[Ww]e|[Yy]ou|me|[Ll]et's)\b")
_CODING = _pattern(r"\s?(?:=|\(|for |if |being |indicates? |denotes? |represents? )\s?[a-z]")
_MILD = _pattern(r"could|might|should|if you|usually|generally|typically|commonly|say")
_INTRODUCES = re.compile(r"\b(?:I|[Ww]e|[Yy]ou|me|[Hh]ere)\b|:[\s*]*$", re.MULTILINE)
_REFERENCE = _pattern(
    r"\b(?:(?:normal|healthy|reference|acceptable|recommended|standard|conventional|usual|common)(?: \w+)? "
    r"(?:range|limit|threshold|cut-?off)|(?:band|category)(?= \())[\s(:*]*(?:of |is |from )?(?:[\d.]+ ?(?:[-–]|to) ?)?$"
)
_SYMBOL = _pattern(
    r"(?:π|\bpi|\b[ecg]|φ|\bphi|ratio|light|gravity|√2|sqrt\W2\W)[\s$*(]*(?:=|≈|\\approx|is|of|as)[\s$*]*$"
)
_NATURAL_CONSTANTS = _numbers(
    "3.14159265358979323846 2.71828182845904523536 1.61803398874989484820 1.41421356237309504880 9.80665 299792458 "
    "299792.458"
)
_SUPPOSING = _pattern(
    r"(?:^\W*|[.,;:(] ?)(?:so |then )?(?:assuming|supposing|suppose|(?P<mild>at|with|for an?|so an?|so)) [$€£]?$"
)
_FOLLOWS = _pattern(r"would|\bworth\b|\bthat is\b|\bthat['’]s\b")
_AHEAD = _pattern(r"forecast|project(?:ed|ion)|predict|extrapolat|expect")
SUPPOSED = "supposed by the answer"
_NORMAL_RULE = _pattern(r"normal|empirical rule|bell")


def is_exempt(stated: Stated, *, beside_results: bool = True, stands_alone: bool = False) -> bool:
    """`beside_results` when the answer has computed figures; `stands_alone` when a small word may be all its point."""
    figure = stated.figure
    if figure.form is Form.VERBATIM:
        return stated.prose.text.count(".", figure.start, figure.end) == 2  # a version
    if not figure.readings:
        return figure.form is Form.DATE and _is_example(stated)
    if figure.form is Form.WORD and _is_only_a_word(stated, stands_alone):
        return True
    if figure.is_integer and 0 <= figure.value <= 10 and _DISCOURSE.match(stated.after):
        return beside_results or stated.says(_INTRODUCES)
    rules = (_is_a_name, _is_conventional, _is_a_scale, _is_common_knowledge)
    return any(rule(stated) for rule in rules) or _is_advice(stated, beside_results)


def is_supposed(stated: Stated) -> bool:
    """The round input of an illustration: "at 5,000 users a day, that would take". What follows from it must trace."""
    figure = stated.figure
    if not figure.is_integer or figure.parts or figure.digits > 2 or figure.value % 10:
        return False
    cue = _SUPPOSING.search(stated.before)
    return cue is not None and (not cue["mild"] or stated.says(_FOLLOWS))


def _is_example(stated: Stated) -> bool:
    return bool(re.search(r"(?i)(?:e\.g\.,?|for example,?|such as|like|format) \W{0,2}$", stated.before))


def _is_only_a_word(stated: Stated, stands_alone: bool) -> bool:
    figure = stated.figure
    if figure.percent or figure.scaled:
        return False
    if stated.after.startswith("-") or _DEFINITE.search(stated.before) or stated.after.startswith(" or "):
        return True
    if stated.unit == "times":
        return False
    return figure.value <= 1 or (figure.value <= 3 and (not stands_alone or bool(_PERSONAL.search(stated.context))))


def _is_a_name(stated: Stated) -> bool:
    """Step 2, Python 3.11, the 90th percentile, 2 decimal places, a table's row number."""
    figure = stated.figure
    if _PRODUCT.search(stated.before) and not figure.percent:
        return True
    if not figure.is_integer:
        return False
    is_a_day = stated.before.endswith("on the ") and not re.match(r"\w+ (?!of\b|at\b|with\b)\w", stated.after)
    if (_ORDINAL.match(stated.after) and not is_a_day) or _PRECISION.match(stated.after):
        return True
    cell = stated.prose.cell(figure.start)
    if cell and cell.column == 0 and figure.value in (cell.row, cell.row - 1):
        return True
    return 0 <= figure.value <= 25 and bool(_NUMBERED.search(stated.before))


def _is_conventional(stated: Stated) -> bool:
    """95% confidence, 1.5 × IQR, 365 days in a year, divisible by 400."""
    figure, context = stated.figure, stated.context
    value = abs(figure.value)
    near = f"{stated.before[-30:]} {stated.after[:30]}"
    if value in _LEVELS and (figure.percent or not figure.is_integer) and _CONFIDENCE.search(near):
        return not (_P_BOUND.search(stated.before) or _ASSERTED_LEVEL.search(stated.before))
    if value in _CONSTANTS.get(stated.unit, ()) and (_CALENDAR_CUE.search(context) or _DEFINITE.search(stated.before)):
        return True
    if figure.percent:
        return (
            (value == 100 and bool(_WHOLE.search(context)))
            or (value in (25, 50, 75) and bool(_QUARTILES.search(near)))
            or (value in (68, 95, Decimal("99.7")) and bool(_NORMAL_RULE.search(context)))
        )
    if value in (Decimal("1.5"), 2, 3) and re.match(
        r"\W{0,3}(?:x|times|\\times)?\W{0,3}(?:the )?(?:IQR|interq|σ|sigma)", stated.after
    ):
        return True
    return (figure.digits <= 1 or value % 100 == 0) and bool(_DEFINITION.search(near))


def _is_a_scale(stated: Stated) -> bool:
    """Per 1,000; out of 5; from -1 to 1; the 2 and the 100 of a formula."""
    figure = stated.figure
    value = abs(figure.value)
    is_power_of_ten = value > 0 and value.normalize().as_tuple().digits == (1,)
    if (is_power_of_ten or value == 5) and not figure.percent and _PER.search(stated.before):
        return True
    if value in (0, 1) and not figure.percent and (_SCALE_ENDS.search(stated.before) or _CODING.match(stated.after)):
        return True
    if value in (5, 10, 100) and re.search(r"\b[01]%? ?(?:[-–]|to|and) ?$", stated.before):
        return True
    if value in (0, 1) and re.match(r"%? ?(?:[-–]|to) ?\+?(?:1|5|10|100)\b(?![.,]\d)", stated.after):
        return True
    return value in (1, 2, 4, 100) and bool(_FORMULA.search(stated.before) or _FORMULA_AFTER.match(stated.after))


def _is_advice(stated: Stated, beside_results: bool) -> bool:
    """A round number after the words that make it a suggestion or an example: "try an 80/20 split".

    "Should", "could" and "typically" also introduce results, so they count only in an answer that has real ones.
    """
    figure = stated.figure
    if any(not part.readings or part.digits > 2 for part in figure.parts or (figure,)):
        return is_year(figure.value) and (stated.says(TENTATIVE) or _is_a_forecasts_year(stated))
    start, end = stated.prose.sentence_span(figure.start)
    mild_counts = beside_results and not stated.before.endswith(tuple("$€£¥₹"))
    return any(
        (cue.start() < figure.start or _LOOKS_BACK.match(cue[0])) and (mild_counts or not _MILD.fullmatch(cue[0]))
        for cue in TENTATIVE.finditer(stated.prose.text, start, end)
    )


def _is_a_forecasts_year(stated: Stated) -> bool:
    dated = stated.before.rstrip().rpartition(" ")[2].lower() in (*MONTHS, "in", "for", "by")
    return dated and stated.figure.end - stated.figure.start == 4 and stated.says(_AHEAD)


def _is_common_knowledge(stated: Stated) -> bool:
    """π, the speed of light, a reference range."""
    figure = stated.figure
    if figure.digits < 3:
        return bool(_REFERENCE.search(stated.before))
    is_constant = any(w.low <= constant <= w.high for w in stated.rounded for constant in _NATURAL_CONSTANTS)
    return (is_constant and bool(_SYMBOL.search(stated.before))) or (
        figure.digits == 3 and bool(_REFERENCE.search(stated.before))
    )
