"""How many dead letters are there now, as against how many there have ever been."""

import pytest
from msgspec.structs import replace

from fanlog_service.clock import DAY
from fanlog_service.deadletters import counting
from fanlog_service.deadletters.store import SHARDS
from fanlog_service.subscriptions.store import SubscriptionStore
from tests.support.publishing import publish_all

NO_RETRIES = {"retryDelaysSeconds": []}


@pytest.fixture
def failing(stack, topic, endpoint):
    endpoint.status = 500
    return lambda **options: stack.subscribe(topic.id, endpoint, delivery_policy=NO_RETRIES, **options).id


def of_subscription(client, subscription_id):
    progress = client.get_subscription(subscription_id).progress
    return progress.dead_letters_waiting, progress.dead_letters_waiting_capped


def of_queues(client):
    return {dlq.name: (dlq.waiting, dlq.waiting_capped) for dlq in client.list_dlqs()}


def test_redrives_and_deletes_lower_what_waits_but_not_the_lifetime_count(
    stack, client, topic, endpoint, failing
):
    first, second = failing(external_id="a"), failing(external_id="b")
    publish_all(client, topic.id, range(5))
    stack.settle()
    assert (of_subscription(client, first), of_queues(client)) == ((5, False), {"default": (10, False)})

    endpoint.status = 200
    stack.aws.dynamodb.freeze_indexes()
    deleted, *redriven, _ = (letter.id for letter in client.list_dead_letters(subscription_id=first))
    client.delete_dead_letter(deleted)
    client.redrive(dead_letter_ids=redriven)
    client.unsubscribe(second)
    stack.settle()
    assert (of_subscription(client, first), of_queues(client)) == ((1, False), {"default": (6, False)})
    assert client.get_subscription(first).progress.dead_lettered == 5


def test_a_letter_stops_waiting_when_it_expires_although_it_is_still_stored(stack, client, topic, failing):
    stack.configure(FANLOG_DEAD_LETTER_DAYS="2")
    subscription = failing()
    for _ in range(2):
        client.publish(topic.id, "x")
        stack.advance(DAY + 1, max_ticks=2)
    assert (of_subscription(client, subscription), of_queues(client)) == ((1, False), {"default": (1, False)})


def test_a_subscription_counts_what_it_left_in_an_earlier_queue(stack, client, topic, failing):
    subscription = failing(redrive_policy={"dlq": "old"})
    client.publish(topic.id, "x")
    stack.settle()
    client.update_subscription(subscription, redrive_policy={"dlq": "new"})
    publish_all(client, topic.id, "yz")
    stack.settle()
    assert of_subscription(client, subscription) == (3, False)
    assert of_queues(client) == {"default": (0, False), "new": (2, False), "old": (1, False)}


def test_with_too_many_queues_to_search_the_count_says_that_it_may_be_short(stack, client, topic, failing):
    subscription = failing(redrive_policy={"dlq": "old"})
    client.publish(topic.id, "x")
    stack.settle()
    counts = []
    for number in range(11):
        client.update_subscription(subscription, redrive_policy={"dlq": f"new{number}"})
        counts.append(of_subscription(client, subscription))
    assert counts == [(1, False)] * 10 + [(1, True)]


def as_first_released(stack, subscription_id):
    SubscriptionStore(stack.platform()).change(
        subscription_id, lambda stored, _: replace(stored, earlier_dlqs=(), earlier_dlqs_known=False)
    )


@pytest.mark.parametrize("released", [False, True])
def test_the_queues_of_other_subscriptions_neither_cap_a_count_nor_add_to_its_cost(
    stack, client, topic, endpoint, failing, released
):
    kept, moved, *_ = (failing(external_id=name, redrive_policy={"dlq": name}) for name in "abcdefghijk")
    client.publish(topic.id, "x")
    stack.settle()
    endpoint.status = 200
    client.redrive("a")
    client.update_subscription(moved, redrive_policy={"dlq": "new"})
    stack.settle()
    if released:
        as_first_released(stack, kept)
        as_first_released(stack, moved)
    assert [of_subscription(client, each) for each in (kept, moved)] == [(0, False), (1, False)]
    stack.aws.calls.clear()
    assert [of_subscription(client, each) for each in (kept, moved)] == [(0, False), (1, False)]
    assert len(stack.aws.calls_by("control", "Query")) == 3 * SHARDS


def test_a_released_subscription_among_too_many_queues_says_that_its_count_may_be_short(
    stack, client, topic, failing, monkeypatch
):
    monkeypatch.setattr("fanlog_service.usecases.progress.MAX_QUEUES_SEARCHED", 2)
    subscription = failing(redrive_policy={"dlq": "old"})
    client.publish(topic.id, "x")
    stack.settle()
    for name in "ab":
        client.update_subscription(subscription, redrive_policy={"dlq": name})
    as_first_released(stack, subscription)
    assert of_subscription(client, subscription) == (0, True)


def test_reading_a_subscription_with_many_letters_takes_few_calls(stack, client, topic, failing):
    subscription = failing()
    publish_all(client, topic.id, range(150))
    stack.advance(5)
    stack.aws.calls.clear()
    assert of_subscription(client, subscription) == (100, True)
    assert len(stack.aws.calls) <= 12
    assert of_queues(client) == {"default": (150, False)}


@pytest.mark.parametrize(
    ("letters", "body", "counted"), [(8, "x", (8, False)), (90, "x", (8, True)), (5, "x" * 25_000, (2, True))]
)
def test_counting_stops_at_a_number_of_letters_or_bytes_and_says_so(
    stack, client, topic, failing, monkeypatch, letters, body, counted
):
    monkeypatch.setattr(counting, "MAX_COUNTED", 8)
    monkeypatch.setattr(counting, "MAX_COUNTED_OF_SUBSCRIPTION", 8)
    subscription = failing()
    publish_all(client, topic.id, [body] * letters)
    stack.settle()
    stack.aws.calls.clear()
    assert (of_subscription(client, subscription), of_queues(client)) == (counted, {"default": counted})
    fetched = [c.params["RequestItems"] for c in stack.aws.calls_by("control", "BatchGetItem")]
    assert sum(len(table["Keys"]) for request in fetched for table in request.values()) < 60


def test_one_page_of_queues_shares_an_allowance(stack, client, topic, failing, monkeypatch):
    monkeypatch.setattr(counting, "MAX_COUNTED", 3)
    for name in "abcdefg":
        failing(external_id=name, redrive_policy={"dlq": name})
    publish_all(client, topic.id, range(3))
    stack.settle()
    counts = of_queues(client)
    assert [counts[name] for name in "abcdefg"] == [(3, False)] * 5 + [(1, True)] * 2
    assert [dlq.name for dlq in client.list_dlqs() if dlq.empty] == ["default"]
