"""ReportLab's standard fonts hold only Western letters, and it draws the rest as black squares without a word.

Here each run of other letters is measured and drawn in a font that has them.
"""

import functools
import importlib.util
import io
import itertools
import os
from typing import Any

from cloche.guest.libraries import fonts

_DEJAVU = {(0, 0): "", (1, 0): "-Bold", (0, 1): "-Oblique", (1, 1): "-BoldOblique"}

_asian: dict[str, Any] = {}


def adapt_widths(pdfmetrics: Any) -> None:
    measure = pdfmetrics.Font.stringWidth

    def width(self: Any, text: str, size: float, encoding: str = "utf8") -> float:
        runs = _runs(self, text)
        return sum(font.stringWidth(run, size) if font else measure(self, run, size, encoding) for font, run in runs)

    pdfmetrics.Font.stringWidth = width


def adapt_text(textobject: Any) -> None:
    draw = textobject.PDFTextObject._formatText

    def draw_runs(self: Any, text: str) -> str:
        from reportlab.pdfbase import pdfmetrics

        name, operators = self._fontname, []
        for font, run in _runs(pdfmetrics.getFont(name), text):
            if font:
                self._fontname, self._curSubset = font.fontName, -1
            operators.append(draw(self, run))
            if font:
                self._fontname, own = name, self._canvas._doc.getInternalFontName(name)
                operators.append(f"{own} {self._fontsize:f} Tf")
        return " ".join(operators)

    textobject.PDFTextObject._formatText = draw_runs


def _runs(font: Any, text: str) -> list[tuple[Any, str]]:
    """Each with the font that stands in, or None."""
    if not isinstance(text, str) or text.isascii() or getattr(font, "encName", "") != "WinAnsiEncoding":
        return [(None, text)]
    _convert(text)
    style = int("Bold" in font.fontName), int("Oblique" in font.fontName or "Italic" in font.fontName)
    return [(other, "".join(run)) for other, run in itertools.groupby(text, lambda letter: _stand_in(letter, style))]


def _stand_in(letter: str, style: tuple[int, int]) -> Any:
    if letter.encode("cp1252", "ignore"):
        return None
    if (dejavu := _dejavu(f"DejaVuSans{_DEJAVU[style]}")) and ord(letter) in dejavu.face.charToGlyph:
        return dejavu
    return _asian.get(letter)


@functools.cache
def _dejavu(name: str) -> Any:
    if not ((matplotlib := importlib.util.find_spec("matplotlib")) and matplotlib.origin):
        return None
    return _register(name, os.path.join(os.path.dirname(matplotlib.origin), "mpl-data/fonts/ttf", f"{name}.ttf"))


def _convert(text: str) -> None:
    """ReportLab embeds only TrueType, and converting all of Noto would take minutes. So each new letter is, as met."""
    wanted = {letter for letter in text if fonts.is_asian(letter) and letter not in _asian}
    if not (wanted and (noto := _noto())):
        return
    from fontTools.fontBuilder import FontBuilder
    from fontTools.pens.cu2quPen import Cu2QuPen
    from fontTools.pens.ttGlyphPen import TTGlyphPen

    known, outlines = noto
    letters = {ord(letter): known[ord(letter)] for letter in sorted(wanted) if ord(letter) in known}
    glyphs, name, file = {}, f"NotoSansCJK-{len(_asian)}", io.BytesIO()
    for glyph in (".notdef", *letters.values()):
        outlines[glyph].draw(Cu2QuPen(pen := TTGlyphPen(None), max_err=1, reverse_direction=True))
        glyphs[glyph] = pen.glyph()
    builder = FontBuilder(unitsPerEm=1000)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(letters)
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics({key: (outlines[key].width, getattr(glyphs[key], "xMin", 0)) for key in glyphs})
    builder.setupHorizontalHeader(ascent=880, descent=-120)
    builder.setupNameTable({"familyName": name, "styleName": "Regular", "psName": name})
    builder.setupPost()
    builder.save(file)
    _asian.update(dict.fromkeys(wanted))
    if letters:
        file.seek(0)
        _asian.update(dict.fromkeys(map(chr, letters), _register(name, file)))


@functools.cache
def _noto() -> tuple[dict[int, str], Any] | None:
    if not ((path := fonts.cjk_path()) and importlib.util.find_spec("fontTools")):
        return None
    from fontTools.ttLib import TTFont

    font = TTFont(path)
    return font.getBestCmap(), font.getGlyphSet()


def _register(name: str, file: str | io.BytesIO) -> Any:
    from reportlab.pdfbase import pdfmetrics, ttfonts

    pdfmetrics.registerFont(ttfonts.TTFont(name, file))
    return pdfmetrics.getFont(name)
