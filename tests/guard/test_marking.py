import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from cloche.guard.marking import Edit, Edited, remote_images
from tests.guard.claims.turns import file, judged, ran

URL = "https://example.org/p.png?q=secret"


def loads_something(markdown):
    html = MarkdownIt().render(markdown).lower()
    return any(tag in html for tag in ("<img", "<iframe", "<div style", "<td background"))


@pytest.mark.parametrize(
    "answer",
    [
        f"![a]({URL})",
        f"!![a]({URL})",
        f"![a[b]c]({URL})",
        f"![a](<{URL}>)",
        "![a](//example.org/p.png)",
        "![a](h&#116;tps://example.org/p.png)",
        f"![a][r]\n\n[r]: {URL}",
        f"![r]\n\n[r]: {URL}",
        f"![![a](x.png)]({URL})",
        f'<IMG\nsrc="{URL}">',
        f'<div style="background:url({URL})">',
        f'<div>\n```\n<img src="{URL}">\n```',
        f"- a\n  ```\n![a]({URL})\n  ```",
        f"~~~ `\n~~~\n![a]({URL})\n~~~",
        f"> ```\n```\n```\n![a]({URL})",
    ],
)
def test_a_remote_image_cannot_load(answer):
    assert loads_something(answer)
    judgement = judged(answer, ran(files=(file("x.png"),)))
    assert not loads_something(judgement.text.replace("![a](x.png)", ""))


@given(
    st.lists(
        st.sampled_from(
            ["!", "[", "]", "a", f"]({URL})", "\n", "```", "~~~", "<img src=x>", "<p>", " ", "\\", "- ", "`"]
        ),
        max_size=14,
    ).map("".join)
)
def test_no_arrangement_of_markup_loads_an_image(answer):
    assert not loads_something(Edited(answer, remote_images(answer)).text)


def test_a_remote_image_becomes_a_link_and_a_local_one_stays():
    answer = f"![a](sandbox:/mnt/data/a.png) ![b]({URL})"
    assert judged(answer, ran(files=(file("a.png"),))).text == f"![a](sandbox:/mnt/data/a.png) [b]({URL})"


def test_example_html_and_comparisons_are_left_alone():
    answer = f'If a<b then x = y.\n\n```html\n<img src="{URL}">\n```'
    assert judged(answer).text == answer


def test_a_span_follows_its_text_through_edits():
    edited = Edited("ab cd ef", [Edit(2, 2, "!!"), Edit(3, 5, "x"), Edit(5, 5, "?"), Edit(6, 6, "#")])
    assert [edited.text[slice(*edited.span(*span))] for span in ((0, 2), (3, 5), (6, 8))] == ["ab", "x", "ef"]
