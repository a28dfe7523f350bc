"""Headless Chromium against the live stack. Each test has a tab and an account of its own."""

import os
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from fanlog import Client
from fanlog.local import LocalStack
from fanlog.local.deployment import LocalDeployment
from tests.browser.console import PATIENCE_SECONDS, Console
from tests.browser.portal import Portal

BROWSERS = ("chromium", "chromium-browser", "google-chrome")
NO_BACKGROUND_NETWORKING = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
    "--no-first-run",
    "--disable-quic",
]
# This list replaces Playwright's own, so it repeats that one first.
DISABLED_FEATURES = [
    "AimEnabled",
    "AvoidCorsURLLoaderRestartOnRedirect",
    "AvoidUnnecessaryBeforeUnloadCheckSync",
    "DestroyProfileOnBrowserClose",
    "HttpsFirstBalancedModeAutoEnable",
    "HttpsUpgrades",
    "LensOverlay",
    "MediaRouter",
    "NetworkTimeServiceQuerying",
    "OptimizationHints",
    "PaintHolding",
    "PreconnectToSearch",
    "ThirdPartyStoragePartitioning",
    # Each test has a new window, for which Chromium would render its address bar and start a spare process.
    "InitialWebUI",
    "SpareRendererForSitePerProcess",
    "WebUIOmniboxAimPopup",
    "WebUIOmniboxFullPopup",
    "WebUIOmniboxPopup",
    "WebUIReloadButton",
]
NO_NEEDLESS_WORK = ["--disable-gpu", f"--disable-features={','.join(DISABLED_FEATURES)}"]

expect.set_options(timeout=PATIENCE_SECONDS * 1000)


@pytest.fixture(scope="session")
def browser():
    names = [os.environ["FANLOG_CHROMIUM"]] if os.environ.get("FANLOG_CHROMIUM") else BROWSERS
    executable = next(filter(None, map(shutil.which, names)), None)
    if executable is None:
        pytest.exit(f"Found no {' or '.join(names)}. Install Chromium, or set FANLOG_CHROMIUM to it.", 1)
    with sync_playwright() as playwright:
        args = NO_BACKGROUND_NETWORKING + NO_NEEDLESS_WORK
        yield playwright.chromium.launch(executable_path=executable, args=args)


@pytest.fixture(scope="session")
def live():
    with LocalStack() as stack:
        yield stack


@pytest.fixture(scope="session")
def accounts(live):
    """The accounts and keys, as `fanlog admin --local` reaches them."""
    return LocalDeployment(live.folder).accounts


@pytest.fixture
def account(accounts):
    return accounts.create_account("shop")


@pytest.fixture
def key(accounts, account):
    return accounts.create_key(account.id)


@pytest.fixture
def client(live, key):
    client = Client(live.url, key.access_key_id, key.secret_access_key, live.region)
    yield client
    # The stack would go on polling their subscriptions' queues.
    for topic in list(client.list_topics()):
        client.delete_topic(topic.id)


@pytest.fixture
def timezone():
    """The browser's. None is the machine's own, and a test may parametrize another."""


@pytest.fixture
def tab(browser, timezone):
    with browser.new_context(locale="en-US", timezone_id=timezone) as context:
        context.set_default_timeout(PATIENCE_SECONDS * 1000)
        yield context.new_page()


@pytest.fixture
def signed_out(tab, live):
    console = Console(tab, live.url)
    yield console
    assert console.faults() == []


@pytest.fixture
def console(signed_out, key):
    signed_out.sign_in(key)
    return signed_out


@pytest.fixture
def portal(tab, live):
    portal = Portal(tab, live.url)
    yield portal
    assert portal.faults() == []


@pytest.fixture
def customer(client):
    """A topic, in an account that has a name for its portal and a catalogue."""
    client.set_portal(name="Acme Billing")
    client.put_event_type("invoice.paid", "An invoice was paid.", example={"invoice": "INV-1"})
    client.put_event_type("invoice.voided", "An invoice was cancelled.")
    client.put_event_type("order.shipped", "An order left the warehouse.")
    return client.create_topic("customer-42")


@pytest.fixture
def link(client, customer):
    return client.create_portal_session(customer.id).url
