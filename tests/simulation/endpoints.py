"""Subscribers' servers, queues and carriers, as `push` finds them. They check each call as it comes."""

import asyncio
import hmac
import json
from base64 import b64decode, b64encode
from math import inf
from urllib.parse import parse_qs

from fanlog_service.delivery.http import HttpReply, NoReply
from tests.simulation.history import Arrival, require
from tests.simulation.users import texters
from tests.support.strict.refusal import Refusal

SECRET = "whsec_" + b64encode(b"a secret for the simulation only").decode()

_OUTCOMES = {
    "well": [200],
    "flaky": [200, 200, 200, 200, 500, 429, 302, "refuse", "hang"],
    "dead": [503, "refuse"],
    "hanging": ["hang"],
    "gone": [410],
}
# What a carrier that answers so has certainly not sent.
_CARRIER_REFUSALS = (410, 429, "refuse")
HEALTHS = tuple(_OUTCOMES)
# For which `push` may go on using the settings that it has read: its cache, and then an invocation.
STALE_SECONDS = 150


def url_of(name):
    """Never connected to."""
    return f"http://127.0.0.1/{name}"


def queue_name_of(name):
    return f"inbox-{name}"


def signature(name, timestamp, body):
    signed = hmac.digest(b64decode(SECRET[6:]), f"{name}.{timestamp}.".encode() + body, "sha256")
    return f"v1,{b64encode(signed).decode()}"


def as_published(topic, view):
    """The message that a notification, a pull, a dead letter or the log shows."""
    message = topic.messages.get(view["subject"])
    require(message, "P7", f"{view['messageId']} was never published to {topic.id}")
    for name in ("body", "bodyEncoding", "attributes", "groupId"):
        same = json.dumps(view.get(name)) == json.dumps(message.draft.get(name))
        require(same, "P8", f"the {name} of {message.subject} became {view.get(name)!r}")
    return message


class Endpoints:
    def __init__(self, world):
        self._world = world
        self._history = world.history
        self.broken = []
        """Kept for later, because `push` would take an exception for a failed delivery."""

    async def post(self, url, headers, body, timeout):
        if url.startswith(texters.HOST):
            self._world.storm.pass_time(0)
            return self._world.texting.take_submit(url, body, timeout, self._checked)
        subscription, invocation = self._named(url.split("/")[3]), self._world.storm.invocation
        self._world.storm.pass_time(0)
        if headers.get("fanlog-type") == "Notification":
            self._checked(self._check_is_in_use, subscription, subscription.urls[url])
            if _test_in(subscription, headers, body):
                # Like the request to a new URL, it is sent past the queue and outside its limits.
                return self._answer(subscription, headers, body, timeout)
        elif subscription.changed_endpoint:
            return self._answer_a_change(subscription, subscription.urls[url], headers, body)
        subscription.open_requests.append(invocation)
        self._checked(self._keep_limits, subscription)
        try:
            await asyncio.sleep(0)
            return self._answer(subscription, headers, body, timeout)
        finally:
            subscription.open_requests.remove(invocation)

    def _answer_a_change(self, subscription, url, headers, body):
        """It is slow at times, so that a 2xx can come after the change was superseded or cancelled."""
        self._checked(_check_signature, subscription, headers, body)
        url.confirm_url = json.loads(body)["confirmUrl"]
        self._world.storm.pass_time(self._world.dice.choice([0.01, 0.9]))
        if url.accepts and url.by_reply:
            url.consent(self._history.tick())
        return HttpReply(200 if url.accepts else 503, {}, b"")

    def _check_is_in_use(self, subscription, url):
        require(url.consented < inf, "P3", f"{url.address} of {subscription} got a message while unconfirmed")
        in_use = self._world.clock.now() < url.replaced_at + STALE_SECONDS
        require(in_use, "P2", f"{subscription} still sends to {url.address}, long after it was replaced")

    def _keep_limits(self, subscription):
        policy, starts = subscription.policy, subscription.starts
        at_once = sum(not invocation.dead for invocation in subscription.open_requests)
        require(
            at_once <= policy["maxConcurrency"], "limits", f"{subscription} had {at_once} requests at once"
        )
        starts.append(self._world.clock.now())
        # A text's own AWS calls, which may stall here, lie between its start and its request.
        if (rate := policy["maxPerSecond"]) and subscription.protocol == "http" and len(starts) > rate:
            require(
                starts[-1] - starts[-1 - rate] >= 1, "limits", f"{subscription} had over {rate} in a second"
            )

    def _answer(self, subscription, headers, body, timeout):
        self._world.storm.pass_time(self._world.dice.uniform(0.001, 0.05))
        sms = subscription.protocol == "sms"
        arrival = self._checked(self._receive_text if sms else self._receive, subscription, headers, body)
        outcome = self._outcome(subscription, arrival)
        if arrival:
            subscription.tried.add(arrival.message)
        if arrival and outcome not in (_CARRIER_REFUSALS if sms else ["refuse"]):
            subscription.arrivals.append(arrival)
            if outcome == 200 or sms:
                arrival.taken = arrival.at
        if outcome == "refuse":
            raise NoReply("could not connect", sent=False)
        if outcome == "hang":
            self._world.storm.pass_time(timeout)
            raise NoReply("timeout", sent=True)
        accepted = (
            json.dumps({"sid": f"SM{self._history.tick()}"}).encode() if sms and outcome == 200 else b""
        )
        return HttpReply(outcome, {"retry-after": "3"} if outcome == 429 else {}, accepted)

    def around_aws_call(self, call, proceed):
        """Be the subscribers' queues. SQS still checks each message, which is then read at once."""
        queue = call.operation == "SendMessage" and call.params["QueueUrl"].rpartition("/")[2]
        if not (queue and queue.startswith(queue_name_of(""))):
            return proceed(call)
        subscription = self._named(queue.removeprefix(queue_name_of("")).removesuffix(".fifo"))
        headers = {name: value["StringValue"] for name, value in call.params["MessageAttributes"].items()}
        arrival = self._checked(self._receive, subscription, headers, call.params["MessageBody"].encode())
        if self._outcome(subscription, arrival) != 200:
            raise Refusal("AccessDenied", "The queue's policy does not allow it", 403)
        reply = proceed(call)
        messages = self._world.aws.sqs.queues[queue].messages
        if messages.pop(reply["MessageId"], None) and arrival:
            arrival.taken = arrival.at
            subscription.arrivals.append(arrival)
        return reply

    async def close(self):
        pass

    def _named(self, name):
        (subscription,) = (each for each in self._history.subscriptions if each.name == name)
        return subscription

    def _outcome(self, subscription, arrival):
        return self._world.dice.choice(_OUTCOMES[subscription.health]) if arrival else 200

    def _checked(self, receive, *request):
        try:
            return receive(*request)
        except AssertionError as error:
            self.broken.append(error)
            return None

    def _receive_text(self, subscription, headers, body):
        (text,) = parse_qs(body.decode())["Body"]
        message = next((m for m in subscription.topic.messages.values() if f"<{m.subject}>" in text), None)
        require(message, "P7", f"{subscription} got a message of another topic")
        require(text == message.draft["body"], "P8", f"the text of {message.subject} became {text!r}")
        return Arrival(message, self._history.tick(), self._world.clock.now(), None)

    def _receive(self, subscription, headers, body):
        _check_signature(subscription, headers, body)
        if headers["fanlog-type"] == "SubscriptionConfirmation":
            subscription.confirm_url = json.loads(body)["confirmUrl"]
            return None
        now = self._history.tick()
        require(subscription.confirmed.began < now, "P3", f"{subscription} got a message while unconfirmed")
        if test := _test_in(subscription, headers, body):
            require(test in subscription.tests, "P7", f"{subscription} got {test!r}, which is not its test")
            subscription.tests[test] += 1
            return None
        if subscription.policy.get("raw"):
            message = subscription.topic.messages.get(json.loads(headers["fanlog-subject"]))
            require(message, "P7", f"{subscription} got a message of another topic")
            require(body == message.payload, "P8", f"the raw body of {message.subject} became {body!r}")
            replay_id = headers.get("fanlog-replay-id")
        else:
            view = json.loads(body)
            message, replay_id = as_published(subscription.topic, view), view.get("replayId")
        if replay_id and replay_id.startswith("resend_"):
            # It has one only to give it a new webhook-id.
            replay_id = None
        return Arrival(message, now, self._world.clock.now(), None, replay_id, headers["webhook-id"])


def _check_signature(subscription, headers, body):
    signed = signature(headers["webhook-id"], headers["webhook-timestamp"], body)
    require(signed in headers["webhook-signature"].split(), "P7", f"{subscription} got a bad signature")


def _test_in(subscription, headers, body):
    """The body, if this is a test."""
    if subscription.policy.get("raw"):
        return headers.get("fanlog-test") and body.decode()
    view = json.loads(body)
    return view.get("test") and view["body"]
