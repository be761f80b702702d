"""The page's files and their headers."""

import tomllib
from pathlib import Path

from cloche.console.assets import assets

ROOT = Path(__file__).parents[2]


def test_the_page_needs_no_key_and_allows_no_inline_script(server):
    with server.client(None) as http:
        page = http.get("/")
        policy = dict(rule.strip().partition(" ")[::2] for rule in page.headers["content-security-policy"].split(";"))
        assert policy["script-src"] == policy["style-src"] == policy["connect-src"] == "'self'"
        assert policy["default-src"] == policy["frame-ancestors"] == policy["trusted-types"] == "'none'"
        assert http.get("/", headers={"if-none-match": page.headers["etag"]}).status_code == 304
        assert http.get("/console/%2e%2e/assets.py").status_code == 404


def test_each_vendored_file_is_pinned_and_has_its_licence():
    pins = tomllib.loads((ROOT / "scripts/vendor_console.toml").read_text())
    pinned = {f"vendor/{name}" for pin in pins.values() for name in pin["files"]}
    assert {name for name in assets() if name.startswith("vendor/")} == pinned | {"vendor/LICENSES.txt"}
    licences = assets()["vendor/LICENSES.txt"].content.decode()
    assert [name for name, pin in pins.items() if f"{name} {pin['version']}:" not in licences] == []


def test_the_example_is_the_one_in_the_repository():
    assert assets()["sales.csv"].content == (ROOT / "examples/sales.csv").read_bytes()
