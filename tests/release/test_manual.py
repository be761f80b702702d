"""Whatever the manual names exists: pages, headings, tests, commands, options and settings."""

import ast
import re
import shlex
import tomllib

import click
import pytest

from cloche.cli.group import cloche
from cloche.core.policy import Policy
from cloche.core.settings import ModelSettings, Settings, load_settings
from cloche.runtimes.description import Description, read_description
from tests.release.pages import PAGES, ROOT, blocks, name_of, prose
from tests.release.surface import settings_of

every_page = pytest.mark.parametrize("page", PAGES, ids=name_of)
REFERENCE = (ROOT / "docs/settings.md").read_text()
ROWS = re.findall(r"(?m)^\| `(CLOCHE_\w+)` \| (.*?) \|", REFERENCE)
FIELDS = {f"CLOCHE_{field.name.upper()}": field for field in (*settings_of(Settings), *settings_of(Policy))}


def anchors(page):
    titles = (re.sub(r"\]\(.*?\)", "", title) for title in re.findall(r"(?m)^#+ (.*)", prose(page)))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


@every_page
def test_links_lead_somewhere(page):
    dead = []
    for link in re.findall(r"\]\((?!\w+:)([^)\s]+)\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        path, _, anchor = link.partition("#")
        target = page.parent / path if path else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            dead.append(link)
    assert dead == []


@every_page
def test_named_tests_and_files_exist(page):
    text, tests = page.read_text(), list(ROOT.glob("tests/**/test_*.py"))
    missing = []
    for path, name in re.findall(r"((?:[\w.]+/)*test_\w+\.py)(?:::(\w+))?", text):
        files = [each for each in tests if each.as_posix().endswith("/" + path.removeprefix("../"))]
        if not any(not name or f"def {name}(" in each.read_text() for each in files):
            missing.append(f"{path}::{name}")
    paths = re.findall(r"(?<![\w/.-])(?:examples|benchmarks|fuzz|tests|src|deploy)/[\w/.-]+\.\w+", text)
    assert missing + [path for path in paths if "NAME" not in path and not (ROOT / path).exists()] == []


def unknown_words(words):
    command = cloche
    while isinstance(command, click.Group) and words and re.fullmatch("[a-z]+", words[0]):
        word, *words = words
        if (command := command.get_command(click.Context(command), word)) is None:
            return [word]
    flags = {"--help", *(flag for each in command.params for flag in each.opts)}
    return [word for word in words if re.match("--?[a-z]", word) and word.partition("=")[0] not in flags]


@every_page
def test_commands_and_options_exist(page):
    shell = "\n".join(blocks(page, "sh", "console")).replace("\\\n", " ")
    lines = re.findall(r"(?m)(?:^|\$ |\| |\$\(|bin/)cloche ((?:\"[^\"]*\"|[^#|>)\n\"])*)", shell)
    lines += re.findall(r"`cloche ([^`]*)`", prose(page))
    assert {line: unknown for line in lines if (unknown := unknown_words(shlex.split(line)))} == {}


@every_page
def test_python_and_toml_blocks_are_valid(page, tmp_path):
    for code in blocks(page, "python"):
        compile(code, name_of(page), "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT)
    for text in blocks(page, "toml"):
        (path := tmp_path / "example.toml").write_text(text)
        keys = tomllib.loads(text).keys()
        if keys <= set(Description.__struct_fields__):
            read_description(path)
        elif "mcp_servers" not in keys:
            load_settings(path, {})


def test_design_lists_the_layers_that_are_enforced():
    contracts = tomllib.loads((ROOT / "pyproject.toml").read_text())["tool"]["importlinter"]["contracts"]
    table = (ROOT / "docs/design.md").read_text().partition("## Layers")[2].partition("##")[0]
    listed = re.findall(r"\w+", " ".join(re.findall(r"(?m)^\| (`.*?) \|", table)))
    assert listed == re.findall(r"\w+", " ".join(contracts[0]["layers"]))


def test_readme_leads_to_every_page():
    linked = set(re.findall(r"\]\((docs/[\w-]+\.md)", (ROOT / "README.md").read_text()))
    assert linked == {name_of(page) for page in ROOT.glob("docs/*.md")}


def test_every_setting_has_one_row():
    assert sorted(name for name, _ in ROWS) == sorted([*FIELDS, "CLOCHE_URL"])
    assert [field.name for field in settings_of(ModelSettings) if f"`{field.name}`" not in REFERENCE] == []


def test_stated_defaults_are_the_real_ones(tmp_path):
    stated = {name: text.strip("`") for name, text in ROWS if name in FIELDS and re.fullmatch("`[^`]+`", text)}
    plain = {name for name, field in FIELDS.items() if isinstance(field.default, str | int | float)}
    assert stated.keys() == {name for name in plain if FIELDS[name].default != ""}
    assert load_settings(environ=stated, home=tmp_path) == load_settings(environ={}, home=tmp_path)


def test_only_real_settings_are_named_and_nothing_installs_by_bare_name():
    texts = {
        name_of(path): path.read_text() for path in (*PAGES, *ROOT.glob("src/**/*.py"), *ROOT.glob("examples/*.py"))
    }
    named = {(name, word) for name, text in texts.items() for word in re.findall(r"\bCLOCHE_[A-Z_]*[A-Z]\b", text)}
    assert {(name, word) for name, word in named if word not in dict(ROWS)} == set()
    bare = re.compile(r"""(?:(?:pipx?|tool) install ['"]?cloche|\bcloche(?=\[))(?:\[[^\]]*\]|\b)(?!\[| @)""")
    assert [name for name, text in texts.items() if bare.search(text)] == []
