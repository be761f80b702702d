import json
import unicodedata

from hypothesis import given
from hypothesis import strategies as st

from cloche.cli.terminal import harmless, one_line, say_json

HOSTILE = st.text(st.sampled_from("\x1b[]0;m\x07\x9b\x08\r\n\ta") | st.characters())


@given(HOSTILE)
def test_no_control_but_layout_reaches_a_terminal(text):
    assert {c for c in harmless(text) if unicodedata.category(c) == "Cc"} <= set("\t\n\r")
    assert not [c for c in one_line(text) if unicodedata.category(c) == "Cc"]


def test_ordinary_text_is_unchanged():
    text = "größe\t売上 👩‍🔬 שלום\r\n"
    assert harmless(text) == text


def test_json_is_exact_and_still_inert(capsys):
    say_json({"text": "é\x1b\x9b\x7f"})
    printed = capsys.readouterr().out
    assert json.loads(printed) == {"text": "é\x1b\x9b\x7f"}
    assert printed.replace("\n", "").isprintable()
