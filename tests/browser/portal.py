"""The portal as a tenant's customer works it, and the page of the tenant's app that frames it."""

import re
from html import escape

from playwright.sync_api import expect

from tests.browser.console import Console, eventually

JARGON = re.compile(r"topic|subscri|dead.?letter|redrive|\bmessages?\b|fanlog", re.IGNORECASE)


class Portal(Console):
    def visit(self, link, heading="Endpoints"):
        self.page.goto(link)
        expect(self.heading).to_have_text(heading)

    def submit(self, name):
        self.dialog.get_by_role("button", name=name, exact=True).click()

    def tick(self, label):
        self.page.get_by_label(label, exact=True).check()

    def card(self, name):
        return self.page.get_by_role("region", name=name, exact=True)

    @property
    def status(self):
        return self.page.locator(".page-header .badge")

    def calls(self, part):
        return [each.url for each in self.requests if part in each.url]

    def jargon(self):
        return JARGON.findall(self.page.locator("body").inner_text())


def add_endpoint(client, customer, endpoint, **options):
    added = client.subscribe(customer.id, endpoint.url, portal=True, confirm_by="reply", **options)
    eventually(lambda: client.get_subscription(added.id).status == "Confirmed")
    return added


def frame(app, *links):
    """Make `app`, an endpoint, serve a page that frames the links."""
    frames = "".join(f'<iframe src="{escape(link)}" width="900" height="600"></iframe>' for link in links)
    listener = "<script>addEventListener('message', (event) => document.title = event.data.type)</script>"
    page = f"<!doctype html>{listener}{frames}".encode()
    app.respond = lambda call: call.reply(200, {"content-type": "text/html"}, page)
