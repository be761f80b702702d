"""Removes what a model would read but a person would not see."""

import re
import unicodedata

_ESCAPES = re.compile(r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]|\][^\x07\x1b\n]{0,2048}(?:\x07|\x1b\\))")
# Controls, direction overrides, tag characters and spare variation selectors. Joiners stay, for Persian and emoji.
_HIDDEN = re.compile(
    "[\x00-\x08\x0e-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u202a-\u202e\u2060-\u206f\ud800-\udfff\ufeff"
    "\U000e0000-\U000e0fff]"
)
_LINE_ENDS = re.compile("\r\n?|[\x0b\x0c\x85\u2028\u2029]")
# Unicode's Default_Ignorable_Code_Point, less what `_HIDDEN` has taken, and the accents that decomposing splits off.
_IGNORABLE = re.compile(
    "[\u00ad\u0300-\u036f\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200c\u200d\u3164\ufe00-\ufe0f\uffa0\ufff0-\ufff8"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a]"
)
_LOOKALIKES = str.maketrans("аеорсухіјѕԁτοινυρακ‹〈⟨˂ᐸ", "aeopcyxijsdtoivupak<<<<<")


def visible(text: str) -> str:
    """The text as it is shown to a model, with every line ending in a line feed."""
    return _HIDDEN.sub("", _LINE_ENDS.sub("\n", _ESCAPES.sub("", text)))


def folded(shown: str) -> str:
    """A copy of visible text to search for disguised words. It has the same lines, and is never shown."""
    if shown.isascii():
        return shown.lower()
    return _IGNORABLE.sub("", unicodedata.normalize("NFKD", shown)).lower().translate(_LOOKALIKES)
