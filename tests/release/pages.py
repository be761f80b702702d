"""The manual's pages, and the code blocks in them."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("deploy/**/*.md")])
_BLOCK = re.compile(r"^( *)```(\w*)\n(.*?)^\1```", re.S | re.M)


def name_of(page):
    return str(page.relative_to(ROOT))


def blocks(page, *languages):
    found = _BLOCK.findall(page.read_text())
    return [re.sub(rf"(?m)^{indent}", "", code) for indent, language, code in found if language in languages]


def block(name, language, holding):
    """The one block of that page that holds these words."""
    (found,) = (code for code in blocks(ROOT / name, language) if holding in code)
    return found


def prose(page):
    return _BLOCK.sub("", page.read_text())
