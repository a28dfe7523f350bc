"""The console as a user works it: by the roles and labels that a screen reader would announce."""

import json
import time
from urllib.request import Request, urlopen

from playwright.sync_api import expect

PATIENCE_SECONDS = 30
HOSTILE = "<img src=x onerror=alert(1)><script>alert(2)</script><b id=injected>&amp;"
UNLABELLED = """() => [...document.querySelectorAll("input, select, textarea, button, a")]
    .filter((control) => !control.labels?.length && !control.ariaLabel)
    .filter((control) => !(control.matches("a, button") && control.innerText))
    .map((control) => control.outerHTML)"""
OVERFLOW = "() => document.documentElement.scrollWidth - innerWidth"

_GO = """(address) => new Promise((moved) => {
    if (location.hash === `#${address}`) moved();
    addEventListener("hashchange", () => moved(), { once: true });
    location.hash = address;
})"""
_REPORT_VIOLATIONS = """
addEventListener("securitypolicyviolation", (event) => console.error(`CSP: ${event.violatedDirective}`))
"""


class Console:
    def __init__(self, page, origin):
        self.page = page
        self.origin = origin
        self.requests = []
        self._faults = []
        page.add_init_script(_REPORT_VIOLATIONS)
        page.on("request", lambda request: self.requests.append(request))
        page.on("console", self._note)
        page.on("pageerror", lambda error: self._faults.append(f"uncaught: {error}"))
        page.on("dialog", self._answer)

    def faults(self):
        """What must never happen in any test: script errors, policy violations and foreign requests."""
        foreign = [each.url for each in self.requests if not each.url.startswith(f"{self.origin}/")]
        return self._faults + foreign

    @property
    def main(self):
        return self.page.get_by_role("main")

    @property
    def dialog(self):
        return self.page.get_by_role("dialog")

    @property
    def toasts(self):
        return self.page.locator("#toasts")

    def sign_in(self, key):
        self.page.goto(f"{self.origin}/console")
        self.fill({"Access key id": key.access_key_id, "Secret access key": key.secret_access_key})
        self.press("Sign in")
        expect(self.heading).to_have_text("Overview")

    @property
    def heading(self):
        return self.page.get_by_role("heading", level=1)

    def open(self, address):
        """Load a page afresh, and wait until all of it is there."""
        self.page.goto("about:blank")
        self.page.goto(f"{self.origin}/console#{address}")
        expect(self.heading).to_be_visible()
        expect(self.page.locator(".loading")).to_have_count(0)

    def go(self, address):
        """Move to another page, and wait until all of it is there."""
        self.page.evaluate(_GO, address)
        expect(self.heading).to_be_visible()
        expect(self.page.locator(".loading")).to_have_count(0)

    def follow(self, name):
        self.page.get_by_role("link", name=name, exact=True).first.click()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def press(self, name):
        self.button(name).click()

    def fill(self, values):
        for label, value in values.items():
            self.page.get_by_label(label, exact=True).fill(value)

    def enter(self, label, text):
        self.fill({label: text})
        self.page.get_by_label(label, exact=True).press("Enter")

    def search(self, text):
        self.enter("Search everything", text)

    def poll(self):
        """Have the page poll now, as it does when its tab comes back into view."""
        self.page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")

    def poll_until(self, part, text, times=1):
        """Poll until the text is in that many of the elements that `part` locates."""

        def look():
            self.poll()
            return sum(text in each for each in part.all_text_contents()) >= times

        eventually(look)

    def choose(self, label, option):
        self.page.get_by_label(label, exact=True).select_option(option)

    def rows(self, table):
        return self.page.get_by_role("table", name=table, exact=True).locator("tbody tr")

    def figure(self, name):
        return self.page.locator(".figures div", has_text=name).get_by_role("definition")

    def hold(self, method, pattern):
        """Keep such calls from the stack. What it returns waits for the next one, and gives its route."""
        held = []
        self.page.route(
            pattern, lambda route: held.append(route) if route.request.method == method else route.fallback()
        )
        # Playwright hands over a route only while it is being asked something.
        return lambda: eventually(lambda: self.page.title() and held).pop(0)

    def _answer(self, dialog):
        if dialog.type == "beforeunload":
            dialog.accept()
        else:
            self._faults.append("a script opened an alert")
            dialog.dismiss()

    def _note(self, message):
        # Chromium logs each 4xx from the API, which tests provoke on purpose.
        provoked = message.text.startswith("Failed to load resource") and "/v1/" in message.location["url"]
        if message.type == "error" and not provoked:
            self._faults.append(message.text)


def eventually(look):
    """Wait for the stack to have done something, and return what `look` then finds."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not (found := look()):
        assert time.monotonic() < deadline, "the stack did not get there in time"
        time.sleep(0.1)
    return found


def confirm(client, endpoint):
    client.confirm(eventually(lambda: endpoint.confirmations)[0].json["confirmUrl"])


def send_receipt(route, **receipt):
    urlopen(
        Request(route.receipt_url, json.dumps(receipt).encode(), {"content-type": "application/json"})
    ).close()
