"""The live local stack. These are an emulator's figures, and say nothing of AWS's speed."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import count
from statistics import median, quantiles
from urllib.parse import urlencode

import urllib3
from twilio.request_validator import RequestValidator

from fanlog.local import LocalStack
from tests.benchmarks.figures import Figure
from tests.benchmarks.traffic import order, twilio_receipt
from tests.integration.receipts.carriers import FORM, SECRET
from tests.support.endpoint import Endpoint

NEIGHBOURS = 20
PROBES = 15
# Long enough for one probe to reach every subscriber before the next.
PROBE_SECONDS, LONE_PROBE_SECONDS = 0.8, 0.2
SOAK_SECONDS = 60
SOAK_IN_FLIGHT = 20
RECEIPT_SECONDS = 0.2
PATIENCE_SECONDS = 60


def measure(rig):
    with LocalStack() as stack, closing(Endpoint()) as healthy, closing(Endpoint()) as neighbours:
        yield from _isolation(stack.client(), healthy, neighbours)
    with LocalStack() as stack, closing(Endpoint()) as endpoint:
        yield from _soak(stack.client(), endpoint)


class _Feed:
    """A topic with one healthy subscriber, timed from the start of a publish to the message's arrival."""

    def __init__(self, client, endpoint):
        self.topic_id = client.create_topic("orders").id
        self.sent = {}
        self.arrived = {}
        self._client = client
        endpoint.respond = self._receive
        _subscribe(client, self.topic_id, endpoint, 1)

    @property
    def in_flight(self):
        return len(self.sent.keys() - self.arrived.copy().keys())

    def publish(self):
        started = time.perf_counter()
        self.sent[self._client.publish(self.topic_id, order()).id] = started

    def drain(self):
        """The latencies so far, in milliseconds, and how many messages never came."""
        _wait(lambda: not self.in_flight)
        lost, sent, self.sent = self.in_flight, self.sent, {}
        return [1000 * (self.arrived[name] - at) for name, at in sent.items() if name in self.arrived], lost

    def _receive(self, call):
        self.arrived.setdefault(call.json["messageId"], time.perf_counter())


def _isolation(client, healthy, neighbours):
    """Neighbours that answer come first, to tell the cost of a wider topic from that of their hanging."""
    feed = _Feed(client, healthy)
    yield from _probe(feed, "alone", "as the topic's only subscriber", LONE_PROBE_SECONDS)
    _subscribe(client, feed.topic_id, neighbours, NEIGHBOURS)
    yield from _probe(feed, "beside_healthy", f"beside {NEIGHBOURS} that answer")
    assert _wait(lambda: len(neighbours.notifications) >= NEIGHBOURS * (PROBES + 1))
    neighbours.calls.clear()
    neighbours.respond = lambda call: call.hang()
    yield from _probe(feed, "beside_hanging", f"beside {NEIGHBOURS} that hang")
    assert len({call.path for call in neighbours.notifications}) == NEIGHBOURS


def _probe(feed, name, company, seconds=PROBE_SECONDS):
    feed.publish()
    feed.drain()
    for _ in range(PROBES):
        feed.publish()
        time.sleep(seconds)
    latencies, lost = feed.drain()
    assert not lost, f"{lost} messages never reached the healthy subscriber"
    yield Figure(f"latency_{name}_median_ms", median(latencies), f"Emulator: publish to delivery, {company}")
    yield Figure(f"latency_{name}_worst_ms", max(latencies), f"Emulator: the worst of those {PROBES}")


def _soak(client, endpoint):
    feed, over = _Feed(client, endpoint), threading.Event()
    with ThreadPoolExecutor(1) as pool:
        acks = pool.submit(_send_receipts, client, over)
        end = time.perf_counter() + SOAK_SECONDS
        try:
            while time.perf_counter() < end:
                if feed.in_flight < SOAK_IN_FLIGHT:
                    feed.publish()
                else:
                    time.sleep(0.01)
        finally:
            over.set()
    latencies, lost = feed.drain()
    detail = f"Emulator: {SOAK_SECONDS} s of single publishes, at most {SOAK_IN_FLIGHT} undelivered"
    yield Figure("soak_messages_per_second", len(latencies) / SOAK_SECONDS, detail)
    yield Figure("soak_delivery_p50_ms", median(latencies), "Emulator")
    yield Figure("soak_delivery_p99_ms", _p99(latencies), "Emulator")
    yield Figure("soak_receipt_ack_p99_ms", _p99(acks.result()), f"Emulator: {len(acks.result())} receipts")
    yield Figure("soak_lost", lost, "Emulator", at_most=0)
    assert not lost, "the soak lost messages"


def _send_receipts(client, over):
    route = client.create_route("carrier", "twilio", settings={"secret": SECRET})
    url, acks = route.receipt_url.partition("#")[0], []
    for number in count():
        fields = twilio_receipt(number)
        client.register_outbound(route.id, provider_refs=[fields["MessageSid"]])
        headers = FORM | {"x-twilio-signature": RequestValidator(SECRET).compute_signature(url, fields)}
        started = time.perf_counter()
        reply = urllib3.request("POST", url, body=urlencode(fields), headers=headers)
        acks.append(1000 * (time.perf_counter() - started))
        assert reply.status == 200, reply.data
        if over.wait(RECEIPT_SECONDS):
            break
    return acks


def _subscribe(client, topic_id, endpoint, how_many):
    for number in range(how_many):
        client.subscribe(topic_id, f"{endpoint.url}/{number}")
    assert _wait(lambda: len(endpoint.confirmations) >= how_many), "a confirmation never came"
    for url in {call.json["confirmUrl"] for call in endpoint.confirmations}:
        client.confirm(url)


def _wait(condition):
    end = time.monotonic() + PATIENCE_SECONDS
    while not condition() and time.monotonic() < end:
        time.sleep(0.05)
    return condition()


def _p99(values):
    return quantiles(values, n=100, method="inclusive")[-1]
