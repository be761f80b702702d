"""Script in every place that a user, a model or a sandbox can write to. Nothing runs, and nothing is fetched."""

import select
import socket

import pytest
from playwright.sync_api import expect

from tests.console.visitor import Visitor
from tests.support.scripted import Run, Say
from tests.support.server import Server

pytestmark = pytest.mark.slow
TAG = "<img src=x onerror=alert(name)>"


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as listening:
        yield listening


def test_script_in_a_name_a_cell_an_answer_and_an_output_stays_inert(browser, listener, tmp_path):
    away = f"http://127.0.0.1:{listener.getsockname()[1]}"
    markup = f"""<b>shown</b><script>alert(1); fetch("{away}")</script><img src="{away}/a" onerror="alert(2)">
        <link rel="preconnect" href="{away}"><meta http-equiv="refresh" content="0; url={away}">
        <iframe src="{away}"></iframe><a href="{away}">away</a><form action="{away}"><button>go</button></form>
        <style>@import "{away}/b"; b {{ background: url({away}/c) }}</style>"""
    svg = f'<svg onload="alert(3)"><text y="20">drawn</text><image href="{away}"/></svg>'
    code = f"from IPython.display import display\nvalue = {TAG!r}; print(value)\n"
    code += f"display({{'text/html': {markup!r}}}, {{'image/svg+xml': {svg!r}}}, raw=True)"
    answer = f"{TAG} ![pic]({away}/d) [click](javascript:alert(name)) &#xE000;7&#xE001;\n\n<script>alert(name)</script>"

    # At this level the guard leaves the answer as the model wrote it, so only the console stands in the way.
    with Server(tmp_path, guard="report") as server, Visitor(browser, server) as visitor:
        page = visitor.page
        visitor.sign_in(server.key)
        visitor.upload(f"{TAG}.csv", f"{TAG},n\n{TAG},1\n".encode())
        expect(page.locator(".upload h2")).to_contain_text(TAG)
        expect(page.locator(".profile td").first).to_contain_text("<img")
        turn = visitor.ask(TAG, Run(code), Say(answer))
        turn.get_by_role("button", name="Show the work").click()
        for place in (".question", ".prose", ".code", ".stdout", ".recent", ".variables", ".files"):
            expect(page.locator(place)).to_contain_text(TAG)
        expect(page.locator("#app img, #app script, a[href^=javascript]")).to_have_count(0)

        shown, drawn = (page.locator("iframe").nth(index).content_frame for index in range(2))
        expect(drawn.get_by_text("drawn")).to_be_visible()
        for text in ("away", "go", "shown"):
            shown.get_by_text(text, exact=True).click()
        assert shown.get_by_text("shown").evaluate("() => origin") == "null"
        for frame in (shown, drawn):
            expect(frame.locator("#output :is(script, iframe, [onerror], [onload], [src], [href])")).to_have_count(0)

        for name in ("Containers", "Audit log"):
            visitor.link(name).click()
            expect(page.get_by_role("heading", name=name)).to_be_visible()
            expect(page.locator(".listing")).to_contain_text(TAG)
    # The frame's policy reports the style sheet's two addresses, and the two handlers as the sanitiser parses them.
    stopped = (f"{away}/b", f"{away}/c", "inline event handler violates")
    assert [fault for fault in visitor.faults if not any(report in fault for report in stopped)] == []
    assert select.select([listener], [], [], 0)[0] == []
