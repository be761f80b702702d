from types import SimpleNamespace

from hypothesis import given
from hypothesis import strategies as st

from cloche.api.kit.paging import gathered
from cloche.core.paging import Page, Window
from cloche.core.sizes import MIB


def pages_of(rows, limit, show):
    def read(window):
        start = int(window.after) + 1 if window.after else 0
        return Page(rows[start : start + window.limit], start + window.limit < len(rows))

    pages, after = [], ""
    while after is not None:
        page, after = gathered(read, Window(after, limit), show)
        pages.append(page)
    return pages


@given(st.lists(st.booleans(), max_size=250), st.integers(1, 10_000))
def test_each_row_that_is_kept_comes_once_and_in_order(wanted, limit):
    rows = [SimpleNamespace(id=str(index), wanted=each) for index, each in enumerate(wanted)]
    pages = pages_of(rows, limit, lambda row: row.id if row.wanted else None)
    assert [each for page in pages for each in page] == [row.id for row in rows if row.wanted]
    assert all(len(page) == min(limit, 100) for page in pages[:-1])


def test_a_page_of_large_rows_ends_early():
    rows = [SimpleNamespace(id=str(index)) for index in range(45)]
    assert [len(page) for page in pages_of(rows, 100, lambda _: "x" * MIB)] == [20, 20, 5]


def test_items_come_a_hundred_at_a_time_whatever_is_asked(server, sdk):
    conversation = sdk.conversations.create(items=[{"role": "user", "content": str(n)} for n in range(130)])
    page = sdk.conversations.items.list(conversation.id, limit=10_000, order="asc")
    assert (len(page.data), [item.content[0].text for item in page]) == (100, [str(n) for n in range(130)])
