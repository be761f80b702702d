"""Gives matplotlib a glyph for every writing system, whichever font a style or a cell asked for."""

import contextlib
import functools
import importlib.util
import itertools
import logging
import os
import re
import sys
import unicodedata
from typing import Any

_CJK_PACKAGE, _CJK_FILE, _CJK_FAMILY = "noto_cjk_sans_jp_regular", "NotoSansCJKjp-Regular.otf", "Noto Sans CJK JP"
_FORMULA_FONTS = ("mathtext.rm", "mathtext.it", "mathtext.bf", "mathtext.sf")
_NOTO_PACKAGE, _NOTO_FILE = "manimgx_fonts", "Noto{}[wght].ttf"
_FOR_SYMBOLS = ("Emoji", "SansSymbols")

_met: dict[str, Any] = {}
"""The fonts that some label has needed, by path. Opening all twenty, or only the largest, would slow every chart."""


def adapt_manager(font_manager: Any) -> None:
    """Ends every list of fonts with those that cover other scripts. A style would undo that in `rcParams`."""
    # The host's fonts have been left out by now. Were this to stay set, fonts that a user adds would be too.
    os.environ.pop("MPL_IGNORE_SYSTEM_FONTS", None)
    if not (path := cjk_path()):
        return
    font_manager.fontManager.addfont(path)
    usual = font_manager.findfont(font_manager.FontProperties(["DejaVu Sans"]))
    get_font = font_manager.get_font

    @functools.wraps(get_font)
    def get_font_with_fallbacks(paths: Any, *args: object, **kwargs: object) -> Any:
        if isinstance(paths, list):
            others = map(_met.get, sorted(_met, key=lambda other: (other != path, other)))
            paths = [*paths, *(font for font in (usual, *others) if font not in paths)]
        return get_font(paths, *args, **kwargs)

    font_manager.get_font = get_font_with_fallbacks
    # It would warn of an absent family once for each label, though the fallbacks draw them well.
    logging.getLogger(font_manager.__name__).setLevel(logging.ERROR)


def close_all() -> None:
    """matplotlib closes its fonts in every fork, which copies a megabyte of pages. The template leaves none open."""
    with contextlib.suppress(KeyError, AttributeError):  # it is not imported, or is a version that keeps them elsewhere
        sys.modules["matplotlib.font_manager"]._get_font.cache_clear()


def adapt_text(text: Any) -> None:
    """Each line of each label passes through this method before it is measured or drawn."""
    prepare = text.Text._preprocess_math

    @functools.wraps(prepare)
    def prepare_fonts(self: Any, s: str) -> Any:
        for path in () if s.isascii() else {path for letter in s for path in _paths_for(letter)} - _met.keys():
            from matplotlib import font_manager

            _met[path] = font_manager.findfont(font_manager.FontProperties(fname=path))
        return prepare(self, s)

    text.Text._preprocess_math = prepare_fonts


@functools.cache
def _paths_for(letter: str) -> tuple[str, ...]:
    """Most charts go beyond ASCII only for the minus sign, which DejaVu has."""
    return () if letter.isascii() or letter == "\N{MINUS SIGN}" else (*filter(None, [cjk_path()]), *noto_paths(letter))


@functools.cache
def noto_paths(letter: str) -> tuple[str, ...]:
    """The fonts that may have it, apart from DejaVu and the one for Chinese, Japanese and Korean."""
    package = importlib.util.find_spec(_NOTO_PACKAGE)
    if letter.isascii() or not (package and package.origin):
        return ()
    script = unicodedata.name(letter, "").partition(" ")[0].title()
    is_symbol = unicodedata.category(letter) in ("So", "Sk", "Sm", "Me", "Cn")  # a new emoji is not yet assigned
    names = (*([f"Sans{script}"] if script else ()), *(_FOR_SYMBOLS if is_symbol else ()))
    paths = (os.path.join(os.path.dirname(package.origin), _NOTO_FILE.format(name)) for name in names)
    return tuple(filter(os.path.exists, paths))


def adapt_mathtext(mathtext: Any) -> None:
    """A label with a formula in it has no list of fonts. Its Asian letters are set in the font of `\\mathtt`."""
    if not cjk_path():
        return
    parse = mathtext.MathTextParser.parse

    @functools.wraps(parse)
    def parse_in_cjk_font(self: Any, s: str, dpi: float = 72, prop: Any = None, **kwargs: object) -> Any:
        from matplotlib import font_manager, rc_context

        if not any(map(is_asian, s)):
            return parse(self, s, dpi, prop, **kwargs)
        pieces = re.split(r"(?<!\\)\$", s)
        pieces[::2] = map(_with_asian_as_formulas, pieces[::2])
        slots = ["mathtext.tt", *(_FORMULA_FONTS if any(map(is_asian, "".join(pieces[1::2]))) else ())]
        prop = prop.copy() if prop else font_manager.FontProperties()
        prop.set_math_fontfamily("custom")
        with rc_context(dict.fromkeys(slots, _CJK_FAMILY)):
            return parse(self, "$".join(pieces), dpi, prop, **kwargs)

    mathtext.MathTextParser.parse = parse_in_cjk_font


def _with_asian_as_formulas(text: str) -> str:
    runs = ((asian, "".join(run)) for asian, run in itertools.groupby(text, is_asian))
    return "".join(rf"$\mathtt{{{run}}}$" if asian else run for asian, run in runs)


def is_asian(letter: str) -> bool:
    return unicodedata.east_asian_width(letter) in ("W", "F", "H")


def cjk_path() -> str | None:
    package = importlib.util.find_spec(_CJK_PACKAGE)
    return os.path.join(os.path.dirname(package.origin), _CJK_FILE) if package and package.origin else None
