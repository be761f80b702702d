"""To show a figure, matplotlib finds and measures each label's fonts several times over. Here it does so once."""

import contextlib
import functools
from collections.abc import Callable, Hashable, Iterator
from typing import Any

# Only while one figure is being shown, so that no answer outlives a change of style or a new font.
_answers: dict[Hashable, object] | None = None


@contextlib.contextmanager
def remembering() -> Iterator[None]:
    global _answers
    _answers = {}
    try:
        yield
    finally:
        _answers = None


def adapt_agg(agg: Any) -> None:
    from matplotlib import font_manager, ft2font

    # Font properties can change, and are equal when their hashes are.
    _remember(
        font_manager.FontManager, "_find_fonts_by_props", lambda manager, font, *rest: (manager, hash(font), rest)
    )
    _remember(ft2font.FT2Font, "get_sfnt_table", lambda *arguments: arguments)
    _remember(
        agg.RendererAgg,
        "get_text_width_height_descent",
        lambda renderer, text, font, *rest: (type(renderer), renderer.dpi, text, hash(font), rest),
    )


def _remember(owner: type, name: str, question: Callable[..., object]) -> None:
    method: Any = getattr(owner, name, None)

    @functools.wraps(method)
    def remembered(*args: object, **kwargs: object) -> object:
        if (answers := _answers) is None or kwargs:
            return method(*args, **kwargs)
        if (key := (name, question(*args))) not in answers:
            answers[key] = method(*args)
        return answers[key]

    if method:
        with contextlib.suppress(TypeError):  # an older matplotlib's class in C
            setattr(owner, name, remembered)
