"""A team that sends texts through two carriers, and the people who get them and opt out."""

import json
from dataclasses import dataclass, field
from functools import partial
from math import inf
from urllib.parse import parse_qsl, urlencode

from twilio.request_validator import RequestValidator

from fanlog_service.delivery.http import HttpReply, NoReply
from fanlog_service.topology import PUSH
from tests.simulation.history import require

STEPS = 14
DEADLINE_SECONDS = 30
HOST = "http://127.0.0.1/carrier-"
_SECRET = "the carrier's secret"
_OUTCOMES = {"well": [201], "flaky": [201, 201, 429, 401, 503, "refuse", "hang"], "dead": [503, "refuse"]}


@dataclass(eq=False)
class Carrier:
    route_id: str
    url: str
    health: str = "well"


@dataclass(eq=False)
class Person:
    number: str
    stopped: bool = False
    """What they last asked for."""
    settled: bool = True
    """Whether the list has been seen to agree."""
    listed_at: float = inf
    blocked_by: Carrier | None = None
    old_replies: list = field(default_factory=list)


@dataclass(eq=False)
class Text:
    person: Person
    request: dict
    id: str | None = None
    accepted_at: float = inf
    unrefused: list = field(default_factory=list)
    """The carrier of each submit that was not certainly refused."""
    sent: dict = field(default_factory=dict)
    """How each message that really went out ended, by its reference."""


class Texting:
    def __init__(self, world):
        self.account = world.accounts[0]
        self.carriers, self.texts, self.reports = [], {}, []
        self.people = [Person(f"+1415555010{n}") for n in range(3)]
        self._world = world

    def set_up(self):
        world = self._world
        for n in range(2):
            send = {"accountSid": "user", "authToken": "hunter2", "from": "Shop", "baseUrl": f"{HOST}{n}"}
            send["maxPerSecond"] = world.dice.choice([None, None, 2])
            route = {"name": f"carrier-{n}", "provider": "twilio", "secret": _SECRET, "send": send}
            made = world.call(
                self.account, "POST", "/v1/routes", route | {"receiptDeadlineSeconds": DEADLINE_SECONDS}
            )
            self.carriers.append(Carrier(made["routeId"], made["receiptUrl"].partition("#")[0]))

    def act(self):
        dice = self._world.dice
        actions = {self.send: 6, self.change_mind: 3, self.replay_a_reply: 1, self.change_health: 1}
        for action in dice.choices(list(actions), list(actions.values()), k=STEPS):
            action(dice.choice(self.people))
            self._world.clock.sleep(dice.uniform(0, 1))

    def send(self, person):
        world, name = self._world, f"code {len(self.texts)}"
        self.look_at_list(person)
        request = {
            "to": person.number,
            "body": name,
            "routeIds": [
                each.route_id for each in world.dice.sample(self.carriers, world.dice.choice([1, 2, 2]))
            ],
            "idempotencyKey": name,
            "ttlSeconds": world.dice.choice([20, 300]),
            "failoverOn": world.dice.choice([[], [], ["uncertain"]]),
        }
        text = self.texts[name] = Text(person, request)
        text.id = world.call(self.account, "POST", "/v1/sms", request)["outboundId"]
        text.accepted_at = world.clock.now()

    def change_mind(self, person):
        if not self.look_at_list(person):
            return
        carrier = self._world.dice.choice(self.carriers)
        person.stopped, person.settled, person.listed_at = not person.stopped, False, inf
        person.blocked_by = carrier if person.stopped else None
        word, reference = "STOP" if person.stopped else "START", f"IN{self._world.history.tick()}"
        fields = {"MessageSid": reference, "SmsStatus": "received", "From": person.number, "Body": word}
        person.old_replies.append(partial(self._call_back, carrier.url, fields))
        person.old_replies[-1]()

    def replay_a_reply(self, person):
        if person.old_replies and self.look_at_list(person):
            self._world.dice.choice(person.old_replies)()

    def change_health(self, person):
        self._world.dice.choice(self.carriers).health = self._world.dice.choice(list(_OUTCOMES))

    def look_at_list(self, person):
        """Whether it agrees with what the person last asked for."""
        path = f"/v1/suppressions/{person.number[1:]}"
        listed = self._world.call(self.account, "GET", path, refusals=(404,)) is not None
        agrees = listed == person.stopped
        require(agrees or not person.settled, "P10", f"the list changed by itself for {person.number}")
        if agrees and listed:
            person.listed_at = min(person.listed_at, self._world.clock.now())
        person.settled = agrees
        return agrees

    def take_submit(self, url, body, timeout, checked):
        """As a carrier. It blocks only those who said STOP to itself, so the other relies on our list."""
        world, fields = self._world, dict(parse_qsl(body.decode()))
        carrier, text = self.carriers[int(url.removeprefix(HOST)[0])], self.texts[fields["Body"]]
        checked(self._check_submit, carrier, text, fields)
        world.storm.pass_time(world.dice.uniform(0.001, 0.05))
        if text.person.blocked_by is carrier:
            return HttpReply(400, {}, b'{"code": 21610}')
        outcome, reference = world.dice.choice(_OUTCOMES[carrier.health]), f"SM{world.history.tick()}"
        if outcome == "refuse":
            raise NoReply("could not connect", sent=False)
        if outcome not in (429, 401):
            text.unrefused.append(carrier)
            if outcome == 201 or world.dice.random() < 0.5:
                text.sent[reference] = world.dice.choice(["delivered", "delivered", "failed"])
                receipt = {"MessageSid": reference, "MessageStatus": text.sent[reference]}
                report = partial(self._call_back, fields["StatusCallback"].partition("#")[0], receipt)
                self.reports.append(world.scheduler.spawn(report, world.dice.choice([0, 0.5, 5])))
        if outcome == "hang":
            world.storm.pass_time(timeout)
            raise NoReply("timeout", sent=True, timed_out=True)
        return HttpReply(outcome, {}, json.dumps({"sid": reference} if outcome == 201 else {}).encode())

    def _check_submit(self, carrier, text, fields):
        # Whatever an invocation reads, it reads after it began.
        began, name = self._world.storm.invocation.deadline - PUSH.timeout_seconds, text.request["body"]
        require(fields["To"] == text.person.number, "P7", f"{name} went to {fields['To']}")
        require(began < text.person.listed_at, "P10", f"{name} was submitted for a suppressed number")
        require(began < text.accepted_at + text.request["ttlSeconds"], "limits", f"{name} outlived its TTL")
        repeated = carrier in text.unrefused if text.request["failoverOn"] else text.unrefused
        require(not repeated, "atMostOnce", f"{name} was submitted again")

    def _call_back(self, url, fields):
        headers = {"x-twilio-signature": RequestValidator(_SECRET).compute_signature(url, fields)}

        def attempt():
            reply = self._world.request("POST", url, urlencode(fields), headers)
            return reply if reply.status < 500 else None

        assert self._world.insist(attempt).status == 200
