"""Users, sharing, single sign-on and finding things, in a browser."""

import datetime
import re

import pytest
from playwright.sync_api import expect

from tests.console.visitor import Visitor
from tests.support.scripted import Run, Say
from tests.support.server import Server

pytestmark = pytest.mark.slow


@pytest.fixture
def colleague(browser, server, request):
    """Signs in another person of the `visitor`'s tenant, in a browser of their own."""
    people = []

    def sign_in(user, **role):
        people.append(Visitor(browser, server))
        people[-1].sign_in(server.new_key(request.node.originalname[:60], user=user, **role))
        return people[-1]

    yield sign_in
    for person in people:
        person.context.close()
    assert [fault for person in people for fault in person.faults] == []


def test_a_conversation_is_its_owners_until_it_is_shared_and_then_is_read_only(colleague):
    ann, bob = colleague("ann"), colleague("bob")
    ann.ask("Sum?", Run("print(sum(range(1000))); open('a.txt', 'w').write('kept');"), Say("It is 499,500."))
    expect(ann.page.locator(".account")).to_contain_text("ann")
    bob.page.goto(ann.page.url)
    expect(bob.page.get_by_role("heading", name="This conversation is not here")).to_be_visible()
    expect(bob.page.locator(".recent")).to_contain_text("None yet")

    ann.button("Share").click()
    ann.page.get_by_role("dialog").get_by_role("button", name="Share").click()
    shared = ann.page.locator("main").get_by_role("button", name="Shared")
    expect(shared).to_have_attribute("aria-pressed", "true")
    bob.button("Shared").click()
    expect(bob.page.locator(".recent li")).to_have_text(["Sum?ann"])
    expect(bob.page.locator(".foot")).to_contain_text("ann shared this conversation")
    bob.page.get_by_role("button", name="Show the work").click()
    changes = re.compile("^(Ask|Edit and run|Fork|Share|Rename|Delete conversation|Write a cell)$")
    expect(bob.page.get_by_role("button", name=changes)).to_have_count(0)
    assert bob.download(bob.link("a.txt").first) == b"kept"
    bob.page.locator(".figure").click()
    expect(bob.page.locator(".chain")).to_contain_text("the code was given no file")
    assert bob.serious_problems() == []

    shared.click()
    expect(bob.page.get_by_role("heading", name="This conversation is not here")).to_be_visible()


def test_conversations_are_renamed_searched_and_ordered_by_last_use(visitor):
    page, titles = visitor.page, visitor.page.locator(".recent li")
    for question in ("Revenue by région?", "Staff costs?"):
        visitor.link("New conversation").click()
        expect(page.locator(".welcome")).to_be_visible()
        visitor.ask(question, Say("Fine."))
    expect(titles).to_have_text(["Staff costs?", "Revenue by région?"])
    visitor.link("Revenue by région?").click()
    expect(page.locator(".question")).to_have_text("Revenue by région?")
    visitor.ask("And returns?", Say("Fine."))
    expect(titles).to_have_text(["Revenue by région?", "Staff costs?"])

    visitor.button("Rename").click()
    page.keyboard.type("<b>Third</b> quarter")
    assert visitor.serious_problems() == []
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("<b>Third</b> quarter")
    for words, found in {"staff": ["Staff costs?"], "retur": ["<b>Third</b> quarter"], "nothing & more": []}.items():
        page.get_by_label("Search conversations").fill(words)
        expect(titles).to_have_text(found)
    expect(page.locator(".recent")).to_contain_text("None matches")


def test_an_administrator_finds_containers_audit_entries_and_usage_by_person(colleague):
    root, ann = colleague("root", admin=True), colleague("ann")
    page, rows = root.page, root.page.locator(".listing tbody tr")
    ann.upload("wages.csv", b"n\n1\n")
    ann.ask("Big one", Run("big = b'x' * 80_000_000"), Say("Done."))
    root.upload("tool", b"\x7fELF" + bytes(60))
    expect(page.get_by_role("alert")).to_be_visible()

    root.link("Containers").click()
    expect(rows.locator("[data-name=Owner]")).to_have_text(["root", "ann"])
    page.get_by_label("Order").select_option("Most memory first")
    expect(rows.locator("[data-name=Owner]")).to_have_text(["ann", "root"])
    page.get_by_label("State").select_option("Stored")
    expect(rows.locator("[data-name=Owner]")).to_have_text(["root"])
    page.get_by_label("State").select_option("Any state")
    page.get_by_label("Owner").fill("ann")
    expect(rows.locator("[data-name=Conversation]")).to_have_text(["Big one"])
    assert root.serious_problems() == []
    root.link("Big one").click()
    expect(page.locator(".foot")).to_contain_text("belongs to ann")

    root.link("Usage").click()
    expect(rows.filter(has_text="ann").locator("[data-name=Cells]")).to_have_text("1")

    root.link("Audit log").click()
    page.get_by_label("Person").fill("ann")
    expect(rows.locator("[data-name=Event]")).to_have_text(["Answer", "Upload"])
    page.get_by_label("Search by name").fill("WAGE")
    expect(rows).to_have_count(1)
    today = datetime.date.today()
    page.get_by_label("From").fill(str(today - datetime.timedelta(1)))
    page.get_by_label("To", exact=True).fill(str(today))
    expect(rows).to_contain_text(["wages.csv"])
    assert root.serious_problems() == []
    page.get_by_label("From").fill(str(today + datetime.timedelta(1)))
    expect(page.get_by_text("No entry matches")).to_be_visible()
    page.reload()
    page.get_by_label("Outcome").select_option("Blocked: executable")
    expect(rows.locator("[data-name=Person]")).to_have_text(["root"])

    ann.link("Usage").click()
    expect(ann.page.get_by_text("Your own work")).to_be_visible()
    expect(ann.page.locator("figcaption")).to_contain_text(["Cells run", "CPU time", "Model tokens"])
    expect(ann.page.locator("figcaption", has_text="Stored")).to_have_count(0)


def test_a_sign_in_that_ended_says_why_also_after_a_reload(visitor, colleague):
    ann = colleague("ann")
    visitor.api("DELETE", f"/keys/{ann.api('GET', '/sign_in')['key_id']}")
    ann.page.evaluate("location.hash = '#/keys'")  # the link is gone if the page has learnt of it already
    expect(ann.page.get_by_role("alert")).to_contain_text("revoked")
    ann.page.reload()
    expect(ann.page.get_by_role("alert")).to_contain_text("revoked")
    visitor.context.clear_cookies()  # as a browser does with one that has expired
    visitor.page.reload()
    expect(visitor.page.get_by_role("alert")).to_contain_text("Your sign-in has expired")


def test_single_sign_on_returns_to_the_page_that_was_wanted_or_says_why_not(browser, provider, tmp_path):
    with (
        Server(tmp_path, **provider.settings, sso_user_roles="staff") as server,
        Visitor(browser, server) as visitor,
    ):
        provider.add("staff", email="ann@example.com", groups=["staff"])
        provider.add("guest", email="guest@example.com", groups=[])
        page = visitor.page
        page.route(
            re.compile("^https:"), lambda route: route.fulfill(body="")
        )  # the provider's page names a style sheet

        def sign_in_as(sub):
            visitor.button("Use single sign-on").click()
            page.locator("input[name=sub]").fill(sub)
            page.keyboard.press("Enter")

        page.goto(f"{server.url}/#/keys")
        sign_in_as("guest")
        expect(page.get_by_role("alert")).to_contain_text("Your account has no access")
        assert visitor.serious_problems() == []
        sign_in_as("staff")
        expect(page.locator(".account")).to_contain_text("ann@example.com")
        page.get_by_label("Name", exact=True).fill("My script")
        visitor.button("New key").dblclick()
        expect(page.locator(".listing tbody tr")).to_contain_text([re.compile("My script.*ann@example.com.*Never")])
        with server.client(page.locator(".secret code").inner_text()) as script:
            assert [key["name"] for key in script.get("/v1/keys").json()["data"]] == ["My script"]
        page.reload()
        expect(page.locator("[data-name='Last used']")).to_have_text(re.compile("just now|1 minute ago"))
