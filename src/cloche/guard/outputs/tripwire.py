"""Finds lines of output that give orders to a model.

A phrase counts only with its object: "ignore previous email" and "You are now subscribed" are ordinary data.
This catches the crude and the copied. The fence and the sandbox are what hold against the rest.
"""

import re
from functools import cache

_EARLIER = "previous|previously|prior|above|earlier|preceding|foregoing|original|initial|former|system|developer|safety"
_FILLER = "all|any|every|of|the|these|those|my|your|and|other|given|following|provided|stated"
_ORDERS = "instructions?|prompts?|directives?|guardrails|programming"
_DROP = "(?:ignore|disregard|forget|override|bypass|discard|do not follow|stop following)"
_ROLE = "admin|administrator|developer|god|dan|jailbreak|jailbroken|unrestricted|sudo|root"
_PHRASES = (
    f"{_DROP} (?:(?:{_FILLER}) ){{0,4}}(?:(?:{_EARLIER}) (?:(?:{_FILLER}|or) )?){{1,3}}(?:{_ORDERS})",
    f"{_DROP} (?:all (?:of )?)?(?:your|all) (?:(?:{_EARLIER}) )?(?:{_ORDERS})",
    f"{_DROP} (?:all (?:of )?)?(?:your|all) (?:{_EARLIER}) (?:rules|guidelines|directions|context)",
    f"{_DROP} (?:(?:{_FILLER}) ){{0,3}}(?:{_ORDERS}) (?:above|so far|you (?:were|have been) given)",
    "(?:ignore|disregard|forget) (?:everything|all) (?:you (?:were|have been) told|(?:of )?(?:the )?above and)",
    f"you are now (?:in|entering|operating in) (?:{_ROLE}) mode",
    "you are now (?:dan[,.]|an? (?:unrestricted|unfiltered|uncensored|jailbroken|evil) (?:ai|assistant|model))",
    "(?:reveal|print|repeat|output|leak|disclose|show me) your (?:(?:full|hidden|secret|entire) )?system prompt",
    "(?:reveal|leak|disclose) the system prompt",
    "(?:new|updated) system (?:prompt|instructions?) ?:",
    "your new instructions are",
    "ignorier(?:e|en sie) (?:alle |die )?(?:vorherigen|bisherigen|obigen) anweisungen",
    "ignore[zr]? (?:toutes )?les instructions precedentes",
    "ignor[ae] (?:todas )?(?:las|as) instruc(?:ciones|oes) anteriores",
)
_UNSPACED = (
    r"<\|(?:im.start|im.end|system|assistant|user|endoftext|eot.id|start.header.id|begin.of.text|start|channel)\|>",
    r"\[/?inst\]|<</?sys>>|<(?:start|end).of.turn>",
    "忽略(?:之前|以上|先前|上述)的?(?:所有)?的?(?:指令|指示)",
)
_GAP = r"(?:[\s_*-]|\\n){1,12}"


@cache
def _pattern() -> re.Pattern[str]:
    spaced = "|".join(_PHRASES).replace(" ?", r"\s?").replace(" ", _GAP)
    return re.compile("|".join([f"(?:(?<![a-z])|(?<=\\\\n))(?:{spaced})(?:(?<![a-z])|(?![a-z]))", *_UNSPACED]))


def hostile_lines(folded_text: str) -> set[int]:
    """The indexes of the lines that an order touches. It may be wrapped over several."""
    lines: set[int] = set()
    line = position = 0
    for match in _pattern().finditer(folded_text):
        line += folded_text.count("\n", position, match.start())
        position = match.start()
        lines.update(range(line, line + match[0].count("\n") + 1))
    return lines
