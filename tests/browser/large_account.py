"""An account with thousands of things, written straight into a stack's tables: the API would take minutes.

To look around in one, run `python -m tests.browser.large_account`.
"""

import threading
from dataclasses import dataclass, replace
from typing import NamedTuple

import msgspec

from fanlog import Client
from fanlog.local import LocalStack
from fanlog_service.accounts.model import Usage
from fanlog_service.accounts.store import AccountStore
from fanlog_service.clock import DAY
from fanlog_service.deadletters.store import DeadLetter, DeadLetterQueue, dead_letter_id
from fanlog_service.ids import shard
from fanlog_service.log.model import Entry, Head
from fanlog_service.log.store import LogStore
from fanlog_service.messages.model import Content, Message, Place, Publication, message_id, new_publication_id
from fanlog_service.messages.store import MessageStore
from fanlog_service.queues.counters import CounterStore, Counts
from fanlog_service.queues.envelope import Delivery
from fanlog_service.subscriptions.lookups import SubscriptionLookups
from fanlog_service.subscriptions.model import Subscription, new_subscription_id
from fanlog_service.subscriptions.reconcile_requests import ReconcileRequestStore
from fanlog_service.subscriptions.store import SubscriptionStore, _listing_key
from fanlog_service.topics.store import TopicStore
from fanlog_service.topology import CONTROL_TABLE, DELIVERIES_TABLE, LOG_TABLE, MESSAGES_TABLE
from tests.support.endpoint import Endpoint

SUBSCRIPTIONS = 2000
LETTERS = 2000
MESSAGES = 500
PARTITIONS = 8
# Only these have webhooks. The rest pull, and so need no queue.
FAILING = range(70, SUBSCRIPTIONS, 90)
DISABLED = (333, 1333)
PENDING = (444,)
PAUSED = (555, 1555, 1955)


class LargeAccount(NamedTuple):
    key: object
    subscriptions: list[Subscription]
    """`customer-0000` and so on, of the topic `invoices`."""
    letters: list[DeadLetter]
    """Those of the failing subscriptions, oldest first. Their messages are no longer in the log."""
    orders_id: str
    orders: list[str]
    """The ids of the topic's messages, a second apart, with the references `ORD-000` and so on."""


def seed(stack, endpoint_url):
    """A new account in a running `LocalStack`. Its webhooks are paths under `endpoint_url`."""
    platform = stack._runtime.platform("local")
    accounts = AccountStore(platform)
    account = accounts.create_account("large")
    key = accounts.create_key(account.id)
    client = Client(stack.url, key.access_key_id, key.secret_access_key, stack.region)
    orders = client.create_topic("orders", type="fifo", partitions=PARTITIONS)
    subscriptions = _add_subscriptions(platform, client, endpoint_url)
    letters = _add_letters(platform, [subscriptions[number] for number in FAILING])
    return LargeAccount(key, subscriptions, letters, orders.id, _add_messages(platform, orders.id))


def _add_subscriptions(platform, client, endpoint_url):
    """Copies of two that the API has made, so that they hold whatever a real one does."""
    store, topic = SubscriptionStore(platform), client.create_topic("invoices")
    pull, webhook = (store.get(client.subscribe(topic.id, url).id) for url in (None, endpoint_url))
    for model in (pull, webhook):
        client.unsubscribe(model.id)
    since = platform.clock.now() - 3600

    def copy(number):
        name = f"customer-{number:04}"
        own = {"id": new_subscription_id(topic.id, platform.rng), "external_id": name}
        hook = msgspec.structs.replace(webhook, endpoint=f"{endpoint_url}/{name}", **own)
        if number in FAILING:
            return msgspec.structs.replace(hook, status="Confirmed").with_health(failing_since=since)
        if number in DISABLED:
            reason = "the endpoint answered 410"
            return msgspec.structs.replace(hook, status="Disabled", status_reason=reason, stopped_at=since)
        if number in PAUSED:
            return msgspec.structs.replace(pull, status="Paused", stopped_at=since, **own)
        return hook if number in PENDING else msgspec.structs.replace(pull, **own)

    made = [copy(number) for number in range(SUBSCRIPTIONS)]
    control, lookups = platform.table(CONTROL_TABLE), SubscriptionLookups(platform)
    control.write_each(store._put(each, 0) for each in made)
    control.write_each(control.put(_listing_key(each), {"subscription": each.id}) for each in made)
    platform.table(DELIVERIES_TABLE).write_each(
        write for each in made for write in lookups.changing(None, each, listed=False)
    )
    usage = Usage(0, len(made), sum(each.usage.concurrency for each in made))
    control.write(*AccountStore(platform).adjust(pull.account_id, usage))
    for each in made:
        if not each.pull:
            ReconcileRequestStore(platform).add(each.queue_name)
    return made


def _add_letters(platform, subscriptions):
    start = platform.clock.now() - 10 * DAY

    def letter(number):
        subscription, at = subscriptions[number % len(subscriptions)], start + 60 * number
        content = Content(f'{{"invoice": {number}, "total": "19.90"}}', client_ref=f"INV-{number:04}")
        name = message_id(new_publication_id(at, platform.rng), 0)
        delivery = Delivery(Message(name, subscription.topic_id, content, None))
        letter_id = dead_letter_id(subscription.id, delivery, fifo=False)
        return DeadLetter(letter_id, subscription.id, delivery, "retriesExhausted", 9, "HTTP 503", at + DAY)

    letters = [letter(number) for number in range(LETTERS)]
    DeadLetterQueue(platform, subscriptions[0].account_id, "default").add(letters)
    for each in subscriptions:
        count = sum(letter.subscription_id == each.id for letter in letters)
        CounterStore(platform).add(each.id, Counts(failed=9 * count, dead_lettered=count))
    return letters


@dataclass
class _SetClock:
    time: float

    def now(self):
        return self.time


def _add_messages(platform, topic_id):
    """What FIFO publishes would have written, in batches rather than a transaction each."""
    topic = TopicStore(platform).get(topic_id)
    clock = _SetClock(int(platform.clock.now()) - MESSAGES - 600.5)
    log, store = LogStore(replace(platform, clock=clock)), MessageStore(platform)
    heads, ids, bodies, segments = [Head()] * PARTITIONS, [], [], []
    for number in range(MESSAGES):
        clock.time += 1
        content = Content(f"order {number:03}", group_id=f"shop-{number % 40}", client_ref=f"ORD-{number:03}")
        publication_id = new_publication_id(clock.time, platform.rng)
        partition = shard(content.group_id, PARTITIONS)
        head = heads[partition]
        ids.append(message_id(publication_id, 0))
        publication = Publication(topic_id, (content,), (Place(partition, head.end),))
        bodies.append(store.adding(publication_id, publication, topic))
        segments += log.appending(topic, partition, head, [Entry(ids[-1], content.size)])
        heads[partition] = Head(head.end + 1, head.total_bytes + content.size, clock.time)
    platform.table(LOG_TABLE).write_each(segments)
    platform.table(MESSAGES_TABLE).write_each(bodies)
    return ids


if __name__ == "__main__":
    with LocalStack() as running:
        receiver = Endpoint()
        large = seed(running, receiver.url)
        print(f"{running.url}/console", large.key.access_key_id, large.key.secret_access_key, flush=True)
        threading.Event().wait()
