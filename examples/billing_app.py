"""A billing product that offers its customers webhooks. See docs/customers.md.

With `make dev` running: python examples/billing_app.py [PORT]
"""

import json
import random
import sys
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from fanlog import Client

# Take this from your own sign-in, and never from the request: whoever gets the link sees this topic.
CUSTOMER = "customer-acme"

PAGE = """<!doctype html>
<html lang="en">
<meta name="viewport" content="width=device-width">
<meta name="color-scheme" content="light dark">
<title>Example Billing</title>
<body style="font-family: system-ui; max-width: 70rem; margin: auto; padding: 1rem">
<p>Add <code>{origin}/inbox</code> as an endpoint below, then
<button onclick="fetch('/invoices', {{method: 'POST'}}).then(r => r.text()).then(t => paid.value = t)">
pay an invoice</button> <output id="paid"></output></p>
<iframe src="/webhooks" title="Webhooks" allow="clipboard-write" style="width: 100%; height: 85vh; border: 0">
</iframe>
"""

fanlog = Client.from_environment()


def set_up(origin: str) -> None:
    """Each of these calls can be repeated, so they run at every start."""
    fanlog.put_event_type("invoice.paid", "An invoice was paid in full.", example=invoice(123))
    fanlog.put_event_type("invoice.overdue", "An invoice passed its due date.", example=invoice(124))
    fanlog.set_portal(name="Example Billing", color="#0f766e", frame_origins=[origin])
    fanlog.create_topic(CUSTOMER)


def invoice(number: int) -> dict[str, int]:
    return {"invoice": number, "cents": 4200}


def pay_invoice(customer: str) -> str:
    number = random.randrange(1000, 10_000)
    reference = f"invoice-{number}"
    fanlog.publish(customer, json.dumps(invoice(number)), event_type="invoice.paid", client_ref=reference)
    return reference


class Handler(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        if self.path == "/":
            self.answer(200, PAGE.format(origin=origin))
        elif self.path == "/webhooks":
            # A new link for every visit, so that none has to be stored.
            self.answer(303, location=fanlog.create_portal_session(CUSTOMER).url)
        else:
            self.answer(404)

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        if self.path == "/invoices":
            self.answer(200, f"Paid {pay_invoice(CUSTOMER)}")
        elif self.path == "/inbox":
            # In place of the customer's own server, which would verify the signature first.
            call = json.loads(body)
            shown = {name: call[name] for name in ("type", "eventType", "clientRef", "body") if name in call}
            print(f"The inbox got {json.dumps(shown)}", flush=True)
            self.answer(200)
        else:
            self.answer(404)

    def answer(self, status: int, html: str = "", **headers: str) -> None:
        self.send_response(status)
        usual = {"content-type": "text/html; charset=utf-8", "cache-control": "no-store"}
        for name, value in (usual | headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(html.encode())


if __name__ == "__main__":
    port = int(sys.argv[1]) if len(sys.argv) > 1 else 8000
    with ThreadingHTTPServer(("127.0.0.1", port), Handler) as server:
        origin = f"http://127.0.0.1:{server.server_port}"
        set_up(origin)
        print(f"Open {origin}", flush=True)
        server.serve_forever()
