"""examples/billing_app.py, run as its reader would run it."""

import json
import os
import subprocess
import sys
import time
from pathlib import Path

import pytest
import urllib3

APP = Path(__file__).parents[2] / "examples" / "billing_app.py"


@pytest.fixture
def start(fanlog_stack, fanlog_client, tmp_path):
    """Starts the app, and returns its origin and a function that waits for a line of its output."""
    environ = {name: value for name, value in os.environ.items() if not name.startswith("FANLOG_")}
    environ["FANLOG_DATA"] = str(fanlog_stack.folder)
    started = []

    def start():
        output = tmp_path / f"output-{len(started)}"
        with output.open("w") as file:
            started.append(
                subprocess.Popen([sys.executable, APP, "0"], env=environ, stdout=file, stderr=file)
            )

        def line_with(text):
            def find():
                *lines, _ = output.read_text().split("\n")
                assert started[-1].poll() is None, lines
                return next((line for line in lines if text in line), None)

            return eventually(find)

        return line_with("Open ").removeprefix("Open "), line_with

    yield start
    for process in started:
        process.kill()
        process.wait()


def eventually(look):
    deadline = time.monotonic() + 60
    while not (found := look()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.05)
    return found


def test_a_customer_adds_an_endpoint_with_the_apps_link_and_gets_the_paid_invoice(start, fanlog_stack):
    origin, line_with = start()
    assert f"{origin}/inbox" in urllib3.request("GET", origin).data.decode()
    link = urllib3.request("GET", f"{origin}/webhooks", redirect=False).headers["location"]
    page, _, token = link.partition("#token=")
    assert origin in urllib3.request("GET", page).headers["content-security-policy"]

    def as_customer(method, path, body=None):
        headers = {"authorization": f"Bearer {token}"}
        reply = urllib3.request(method, f"{fanlog_stack.url}/v1/{path}", json=body, headers=headers)
        assert reply.status < 300, reply.data
        return reply.json()

    topic_id = as_customer("GET", "portal")["session"]["topicId"]
    offered = [each["name"] for each in as_customer("GET", "event-types")["eventTypes"]]
    assert offered == ["invoice.overdue", "invoice.paid"]
    inbox = {"protocol": "http", "endpoint": f"{origin}/inbox", "eventTypes": offered, "confirmBy": "reply"}
    added = as_customer("POST", f"topics/{topic_id}/subscriptions", inbox)
    eventually(
        lambda: as_customer("GET", f"subscriptions/{added['subscriptionId']}")["status"] == "Confirmed"
    )

    paid = urllib3.request("POST", f"{origin}/invoices").data.decode()

    event = json.loads(line_with('"Notification"').removeprefix("The inbox got "))
    assert (event["eventType"], f"Paid {event['clientRef']}") == ("invoice.paid", paid)
    assert f"invoice-{json.loads(event['body'])['invoice']}" == event["clientRef"]


def test_a_second_start_keeps_the_customer_and_moves_the_frame_to_its_own_origin(start, fanlog_client):
    start()
    topics = list(fanlog_client.list_topics())
    origin, _ = start()
    assert list(fanlog_client.list_topics()) == topics
    assert fanlog_client.get_portal().frame_origins == (origin,)
