"""Finding things among 2,000 subscriptions, 2,000 dead letters and 500 messages on 8 partitions."""

import re
from contextlib import contextmanager
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect

from fanlog.local import LocalStack
from fanlog_service.messages.model import published_at
from tests.browser.console import OVERFLOW, PATIENCE_SECONDS, Console
from tests.browser.large_account import FAILING, seed
from tests.support.endpoint import Endpoint

# A click, a choice, filling a field and Enter are each one action.
COUNT_ACTIONS = """
window.actions = 0;
addEventListener("input", () => actions++, true);
addEventListener("pointerdown", () => actions++, true);
addEventListener("keydown", (event) => event.key === "Enter" && actions++, true);
"""


@pytest.fixture(scope="module")
def own_stack():
    """The shared stack's audit and scans would have to read all of this account."""
    with LocalStack() as stack:
        yield stack


@pytest.fixture(scope="module")
def large(own_stack):
    endpoint = Endpoint()
    yield seed(own_stack, endpoint.url)
    endpoint.close()


@pytest.fixture
def console(browser, own_stack, large):
    with browser.new_context(locale="en-US") as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        context.add_init_script(COUNT_ACTIONS)
        console = Console(context.new_page(), own_stack.url)
        console.sign_in(large.key)
        yield console
        assert console.faults() == []


@contextmanager
def within_three_actions(console):
    console.page.evaluate("actions = 0")
    yield
    assert 1 <= console.page.evaluate("actions") <= 3


def names(numbers):
    return [f"customer-{number:04}" for number in numbers]


def test_each_thing_is_found_in_three_actions(console, large):
    with within_three_actions(console):
        console.search("customer-1234")
        expect(console.heading).to_have_text("customer-1234")

    with within_three_actions(console):
        console.follow("Overview")
        console.follow("Failing: 22")
        expect(console.rows("Subscriptions")).to_contain_text(names(FAILING[:20]))
        console.press("Next")
        expect(console.rows("Subscriptions")).to_contain_text(names(FAILING[20:]))

    letter = large.letters[987]
    with within_three_actions(console):
        console.search(letter.delivery.message.id)
        row = re.compile(f"{letter.delivery.message.id}.*{names(FAILING)[987 % len(FAILING)]}invoices")
        expect(console.rows("Dead letters")).to_have_text([row])

    console.search("orders")
    expect(console.rows("Messages")).to_contain_text([f"order {n}" for n in range(499, 479, -1)])
    with within_three_actions(console):
        second = datetime.fromtimestamp(published_at(large.orders[123]), UTC)
        console.enter("Jump to time", f"{second:%Y-%m-%dT%H:%M:%SZ}")
        expect(console.main.locator("tr[aria-current]")).to_have_text([re.compile("order 123")])
        console.follow(large.orders[123])
        expect(console.heading).to_have_text("Message")
    console.page.go_back()
    expect(console.rows("Messages")).to_contain_text([f"order {n}" for n in range(123, 103, -1)])


def test_no_list_makes_a_request_per_row_and_row_actions_are_in_view(console, large):
    invoices = f"/topics/{large.subscriptions[0].topic_id}"
    orders = f"/topics/{large.orders_id}"
    message = f"{invoices}/messages/{large.letters[0].delivery.message.id}"
    console.page.set_viewport_size({"width": 900, "height": 700})
    for address, table, rows, paths in [
        ("/overview", "Failing", 5, {"/subscriptions", "/dlqs"}),
        ("/subscriptions", "Subscriptions", 20, {"/subscriptions"}),
        (invoices, "Subscriptions", 5, {invoices, f"{invoices}/subscriptions", f"{invoices}/search"}),
        (orders, "Messages", 20, {orders, f"{orders}/subscriptions", f"{orders}/search"}),
        (message, "Deliveries", 20, {invoices, message, f"{invoices}/subscriptions"}),
        ("/dead-letters", "Dead letters", 20, {"/dlqs", "/dlqs/default/messages"}),
    ]:
        console.page.goto("about:blank")
        console.requests.clear()
        console.open(address)
        expect(console.rows(table)).to_have_count(rows)
        # A poll repeats a URL, whereas a request for a row would have one of its own.
        calls = {each.url for each in console.requests if "/v1/" in each.url}
        assert {urlsplit(url).path.removeprefix("/v1") for url in calls} == {"/account", *paths}
        assert len(calls) <= 6, address
        assert console.page.evaluate(OVERFLOW) <= 0, address

    newest = [each.delivery.message.id for each in large.letters[:-21:-1]]
    expect(console.rows("Dead letters")).to_contain_text(newest)
    expect(console.button(f"Delete {newest[0]}")).to_be_in_viewport(ratio=1)
    expect(console.page.get_by_role("link", name="default 1,000+")).to_be_visible()
    console.press("Redrive all")
    expect(console.dialog).to_contain_text("Redrive 2,000 dead letters?")


def test_filters_and_pages_survive_back_reload_and_a_shared_link(console):
    page, rows = console.page, console.rows("Subscriptions")
    console.follow("Subscriptions")
    console.enter("Name, host, URL or id", " CUSTOMER-12 ")
    for first in names([1200, 1220]):
        expect(rows.first).to_contain_text(first)
        console.press("Next")
    console.follow("customer-1240")
    expect(console.heading).to_have_text("customer-1240")
    page.go_back()
    page.reload()
    expect(rows.first).to_contain_text("customer-1240")
    expect(page.get_by_label("Name, host, URL or id")).to_have_value("CUSTOMER-12")
    shared = urlsplit(page.url).fragment
    console.press("Previous")
    expect(rows.first).to_contain_text("customer-1220")
    console.choose("Health", "Failing")
    expect(rows).to_have_text([re.compile("^customer-1240.*Failing")])

    console.open(shared)
    expect(rows.first).to_contain_text("customer-1240")
    expect(console.button("First")).to_be_enabled()
    console.open(shared[:-8])
    expect(rows.first).to_contain_text("customer-1200")
