"""P4 when many endpoints of one account hang at once, and Lambda's concurrency is limited."""

import json
from contextlib import closing
from functools import partial
from math import inf

import pytest
from msgspec.structs import replace

from fanlog_service.accounts.store import AccountStore
from fanlog_service.delivery.http import HttpReply, NoReply
from fanlog_service.lambdas import push
from fanlog_service.provisioning.resources import QueueResources
from fanlog_service.subscriptions.model import new_subscription_id
from fanlog_service.subscriptions.secrets import SubscriptionSecrets
from fanlog_service.subscriptions.store import SubscriptionStore
from tests.simulation.world import World

TIMEOUT_SECONDS = 30
PER_TOPIC = 50


class Endpoints:
    def __init__(self, world):
        self.hung, self.hanging, self.peak, self.delays = set(), 0, 0, []
        self._world = world

    async def post(self, url, headers, body, timeout):
        if url.endswith("healthy"):
            self.delays.append(self._world.clock.now() - float(json.loads(body)["body"]))
            return HttpReply(200, {}, b"")
        self.hung.add(url)
        self.hanging += 1
        self.peak = max(self.peak, self.hanging)
        self._world.storm.pass_time(timeout)
        self.hanging -= 1
        raise NoReply("timeout", sent=True)

    async def close(self):
        pass


def subscribe_all(world, client, topic_id, names):
    """Confirmed at once, as copies of one. Thousands of handshakes would take minutes."""
    platform = world.platform()
    store, account = SubscriptionStore(platform), AccountStore(platform).account(client.account_id)
    policy = {"timeoutSeconds": TIMEOUT_SECONDS, "retryDelaysSeconds": [3600]}
    made = []

    def subscribe():
        made.append(client.subscribe(topic_id, "http://127.0.0.1/first", delivery_policy=policy))

    world.stop("provision")
    world.run(subscribe)
    first = store.get(made[0].id)
    store.delete(first.id)
    secrets = SubscriptionSecrets.open(platform.vault, first)
    for name in names:
        url, id = f"http://127.0.0.1/{name}", new_subscription_id(topic_id, world.rng)
        copy = replace(first, id=id, endpoint=url, status="Confirmed")
        copy = secrets.sealed_into(copy, platform.vault, account.sealed_token_key, world.rng)
        store.create(copy, account, lambda draft, topic: draft, lambda _: [])
        QueueResources(platform).provide_queue(id)


def hang(world, count, concurrency, **quotas):
    """Wake them all at one moment, while another account publishes for longer than they hang."""
    endpoints, topics = Endpoints(world), []
    world.replace("push", partial(push.build, poster=endpoints))
    noisy, quiet = world.new_client("noisy", **quotas), world.new_client("quiet")
    world.run(lambda: topics.extend(noisy.create_topic(f"t{n}") for n in range(count // PER_TOPIC)))
    world.run(lambda: topics.append(quiet.create_topic("orders")))
    *theirs, own = topics
    for topic in theirs:
        subscribe_all(world, noisy, topic.id, [f"{topic.name}/{n}" for n in range(PER_TOPIC)])
    subscribe_all(world, quiet, own.id, ["healthy"])
    wake_ups, statuses = world.runtime.events["push"], []

    def publish_to_all():
        for topic in theirs:
            noisy.publish(topic.id, "x")
        while len(wake_ups.waiting) < count:
            world.clock.sleep(0.1)

    def keep_publishing():
        stop_at = world.clock.now() + 1.5 * TIMEOUT_SECONDS
        while world.clock.now() < stop_at:
            body = {"body": str(world.clock.now())}
            statuses.append(world.signed("POST", f"/v1/topics/{own.id}/messages", body, client=quiet).status)
            world.clock.sleep(0.1 if len(statuses) < 10 else 3)

    world.stop("push")
    world.run(publish_to_all)
    world.runtime.functions.concurrency, wake_ups.max_running = concurrency, inf
    world.start("push")
    world.run(keep_publishing)
    return endpoints, statuses


@pytest.fixture
def world():
    with closing(World(seed=0)) as made:
        yield made


@pytest.mark.parametrize(
    ("count", "concurrency", "quotas"),
    [(100, 50, {"workers": 10}), pytest.param(2000, 1000, {}, marks=pytest.mark.slow)],
)
def test_another_account_publishes_and_is_delivered_to_at_once(world, count, concurrency, quotas):
    endpoints, statuses = hang(world, count, concurrency, **quotas)
    workers = quotas.get("workers", 200)
    assert (set(statuses), world.runtime.functions.throttles["publish"]) == ({202}, 0)
    assert len(endpoints.delays) == len(statuses)
    assert max(endpoints.delays) < TIMEOUT_SECONDS / 10
    assert 0.9 * workers <= endpoints.peak <= workers < len(endpoints.hung)
    assert len(world.aws.calls_by("push", "Invoke")) < 15 * count, "those that wait ask too often"


def test_without_the_quota_of_workers_publishing_is_throttled(world):
    hang(world, 100, 50, workers=10_000)
    assert world.runtime.functions.throttles["publish"] > 0
