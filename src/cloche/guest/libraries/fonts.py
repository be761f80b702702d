"""Matplotlib's fonts: a glyph for every writing system, loaded once for all sandboxes."""

import contextlib
import importlib.util
import io
import logging
import mmap
import os
import sys
import unicodedata
from collections.abc import Iterator
from typing import Any, Self

from cloche.linux import syscalls

_CJK_PACKAGE, _CJK_FILE = "noto_cjk_sans_jp_regular", "NotoSansCJKjp-Regular.otf"


def adapt_manager(font_manager: Any) -> None:
    """End every list of fonts with ones that cover most scripts, whichever family a style or a cell asked for."""
    # The host's fonts have been left out by now. Were this to stay set, fonts that a user adds would be too.
    os.environ.pop("MPL_IGNORE_SYSTEM_FONTS", None)
    if not (path := cjk_path()):
        return
    manager = font_manager.fontManager
    manager.addfont(path)
    fallbacks = [manager.findfont(font_manager.FontProperties([name])) for name in ("DejaVu Sans", "Noto Sans CJK JP")]
    find = font_manager.FontManager._find_fonts_by_props

    def find_with_fallbacks(*args: object, **kwargs: object) -> list[Any]:
        fonts = find(*args, **kwargs)
        return [*fonts, *(font for font in fallbacks if font not in fonts)]

    font_manager.FontManager._find_fonts_by_props = find_with_fallbacks
    # It would warn of an absent family once for each label, though the fallbacks draw them well.
    logging.getLogger(font_manager.__name__).setLevel(logging.ERROR)


def adapt_mathtext(mathtext: Any) -> None:
    """A label with a formula in it is drawn by other code, which knows nothing of those lists."""
    if not (path := cjk_path()):
        return
    find = mathtext.UnicodeFonts._get_glyph

    def find_with_fallback(self: Any, fontname: str, font_class: str, symbol: str, *rest: object) -> Any:
        if len(symbol) == 1 and is_asian(symbol):
            font = mathtext.get_font(path)
            if font.get_char_index(ord(symbol)):
                return font, ord(symbol), False
        return find(self, fontname, font_class, symbol, *rest)

    mathtext.UnicodeFonts._get_glyph = find_with_fallback


def is_asian(letter: str) -> bool:
    return unicodedata.east_asian_width(letter) in ("W", "F", "H")


def cjk_path() -> str | None:
    package = importlib.util.find_spec(_CJK_PACKAGE)
    return os.path.join(os.path.dirname(package.origin), _CJK_FILE) if package and package.origin else None


@contextlib.contextmanager
def keeping() -> Iterator[None]:
    """In a template: fonts that are loaded meanwhile serve every sandbox.

    Matplotlib drops its fonts at each fork, lest two processes share a file's offset. These have no file open.
    """
    font_manager: Any = sys.modules.get("matplotlib.font_manager")
    load: Any = getattr(font_manager, "_get_font", None)
    kept: dict[object, object] = {}
    collecting = True

    def get(*args: object, **kwargs: object) -> object:
        key = args, *kwargs.items()
        if collecting and key not in kept:
            with _opening_into_memory():
                kept[key] = load.__wrapped__(*args, **kwargs)
        return kept[key] if key in kept else load(*args, **kwargs)

    if hasattr(load, "__wrapped__"):
        font_manager._get_font = get
    yield
    collecting = False


class _MappedFile(mmap.mmap):
    """As much of a file as FreeType uses. A fork does not copy the page tables of a file that is only read."""

    name: str

    def __new__(cls, path: str, mode: str) -> Self:
        with open(path, mode) as file:
            self = super().__new__(cls, -1, os.fstat(file.fileno()).st_size, mmap.MAP_PRIVATE)
            syscalls.map_file_over(self, file.fileno())
        self.name = path
        return self


@contextlib.contextmanager
def _opening_into_memory() -> Iterator[None]:
    """Given a file object, a font would not know its own path, which PDF needs."""
    vars(io)["open"] = _MappedFile
    try:
        yield
    finally:
        io.open = open
