"""One contract for the Broker's two backends, on a fake clock. `tests/live` has its handlers."""

from random import Random

import pytest

from fanlog import (
    Broker,
    Conflict,
    DeliveryPolicy,
    Draft,
    FanlogError,
    Invalid,
    NotFound,
    Offset,
    Retention,
    TooLarge,
)
from fanlog.broker.embedded import EmbeddedBackend
from fanlog_service.clock import as_datetime


def on_service(stack):
    def settling(*request):
        reply = stack.transport(*request)
        stack.settle()
        return reply

    key = stack.client.credentials
    return Broker(stack.client_for(key.access_key, key.secret_key, transport=settling))


def embedded(stack):
    return Broker(EmbeddedBackend(None, stack.clock.now))


@pytest.fixture(params=[on_service, embedded])
def broker(request, stack):
    with request.param(stack) as broker:
        yield broker


def start(broker, *payloads, retention=None, **settings):
    broker.create_topic("t", type="fifo", partitions=1, retention=retention)
    broker.create_subscription("t", "s", **settings)
    publish(broker, *payloads)


def publish(broker, *payloads, **options):
    return [broker.publish("t", payload, group_id="g", **options) for payload in payloads]


def text(batch):
    return "".join(message.payload.decode() for message in batch)


def take(broker, name="s"):
    """Pull and acknowledge all that there is."""
    taken = ""
    while batch := broker.pull("t", name):
        taken += text(batch)
        batch.ack()
    return taken


def retained(broker):
    broker.create_subscription("t", "reader", start_from="earliest")
    found = text(broker.pull("t", "reader", max_messages=100))
    broker.unsubscribe("t", "reader")
    return found


def test_a_message_arrives_whole(broker, stack):
    broker.create_topic("t", partitions=3)
    broker.create_subscription("t", "s")
    stack.clock.sleep(1)
    headers = {"n": 2**70, "tags": ("a", None), "é": 1.5}
    labels = {"subject": "é\x00", "event_type": "a.b", "client_ref": "7"}
    published = broker.publish("t", b"\xff\x00", headers=headers, **labels)
    (message,) = broker.pull("t", "s")
    assert (message.id, message.topic, message.payload, message.headers) == (
        published.id,
        "t",
        b"\xff\x00",
        headers,
    )
    assert (message.offset, message.deliveries, message.timestamp.timestamp()) == (
        0,
        1,
        pytest.approx(stack.clock.now(), abs=0.002),
    )
    assert {name: getattr(message, name) for name in labels} == labels


def test_each_subscriber_has_its_own_place_and_a_late_one_chooses_it(broker, stack):
    start(broker, "a", "b")
    stack.clock.sleep(5)
    between = as_datetime(stack.clock.now() - 1)
    publish(broker, "c")
    assert take(broker) == "abc"
    positions = {"earliest": "earliest", "latest": None, "time": between, "offset": Offset(0, 1)}
    for name, position in positions.items():
        broker.create_subscription("t", name, start_from=position)
    broker.create_subscription("t", "s", start_from="earliest")
    publish(broker, "d")
    assert [take(broker, name) for name in (*positions, "s")] == ["abcd", "d", "cd", "bcd", "d"]


def test_a_lease_holds_its_partition_until_it_is_settled_or_runs_out(broker, stack):
    start(broker, *"abcd")
    first = broker.pull("t", "s", max_messages=3, ack_deadline_seconds=10)
    first.extend(20)
    stack.clock.sleep(15)
    assert not broker.pull("t", "s")
    stack.clock.sleep(6)
    second = broker.pull("t", "s")
    assert [message.deliveries for message in second] == [2, 2, 2, 1]
    with pytest.raises(Conflict):
        first.ack()
    second.ack(through=second.messages[0])
    third = broker.pull("t", "s")
    third.nack(5, through=third.messages[0])
    assert not broker.pull("t", "s")
    stack.clock.sleep(5)
    last = broker.pull("t", "s")
    assert (text(last), [message.deliveries for message in last]) == ("bcd", [4, 3, 2])
    last.ack()
    last.ack()
    assert (broker.progress("t", "s").delivered, broker.progress("t", "s").backlog) == (4, 0)


def test_a_seek_moves_the_subscription_and_voids_its_lease(broker):
    start(broker, *"abc")
    held = broker.pull("t", "s")
    broker.seek("t", "s", Offset(0, 2))
    with pytest.raises(Conflict):
        held.ack()
    assert take(broker) == "c"
    broker.seek("t", "s", "earliest")
    assert take(broker) == "abc"


@pytest.mark.parametrize(
    ("retention", "kept"),
    [
        (Retention(max_messages=2), "ccd"),
        (Retention(max_bytes=4), "bccd"),
        (Retention(max_age_seconds=25), "ccd"),
        (Retention(max_bytes=4, max_messages=1), "d"),
    ],
)
def test_retention_evicts_the_oldest_and_tells_who_missed_them(broker, stack, retention, kept):
    start(broker, retention=retention)
    payloads = ["a", "b", "cc", "d"]
    for payload in payloads:
        publish(broker, payload)
        stack.clock.sleep(10)
    missed = 4 - len(set(kept))
    assert broker.progress("t", "s").dropped == missed
    batch = broker.pull("t", "s")
    assert (text(batch), batch.skipped, batch.messages[0].offset) == (kept, missed, missed)
    broker.update_topic("t", retention={"maxMessages": None, "maxBytes": None})
    assert retained(broker) == kept


def test_until_acked_keeps_what_anyone_has_not_acknowledged(broker):
    start(broker, *"ab", retention=Retention(until_acked=True))
    broker.create_subscription("t", "slow", start_from="earliest")
    take(broker)
    assert retained(broker) == "ab"
    broker.pull("t", "slow", max_messages=1).ack()
    assert retained(broker) == "b"


def test_a_group_stays_in_its_partition_and_a_repeat_is_not_stored(broker, stack):
    broker.create_topic("t", type="fifo")
    drafts = [Draft(f"{n}", group_id=f"g{n % 3}", deduplication_id=f"d{n % 8}") for n in range(10)]
    first = broker.publish_batch("t", drafts)
    assert [(each.partition, each.offset) for each in first[:4]] == [
        (first[0].partition, 0),
        (first[1].partition, 0),
        (first[2].partition, 0),
        (first[0].partition, 1),
    ]
    assert (first[8:], [each.duplicate for each in first[7:]]) == (first[:2], [False, True, True])
    assert broker.publish_batch("t", drafts) == first
    stack.clock.sleep(601)
    assert not publish(broker, "x", deduplication_id="d0")[0].duplicate


def test_filters_and_event_types_choose_and_an_edit_spares_what_waits(broker, stack):
    start(broker, filter_policy={"n": [{"numeric": [">", 1]}]}, event_types=["a.*"])
    for payload, number, kind in [("a", 2, "a.x"), ("b", 1, "a.x"), ("c", 2, "b")]:
        publish(broker, payload, headers={"n": number}, event_type=kind)
    stack.clock.sleep(1)
    broker.update_subscription("t", "s", filter_policy={"k": [1]}, filter_scope="body", event_types=None)
    stack.clock.sleep(1)
    publish(broker, '{"k": 1}', "e")
    assert (take(broker), broker.progress("t", "s").backlog) == ('a{"k": 1}', 0)
    broker.seek("t", "s", "earliest")
    assert take(broker) == '{"k": 1}'


def test_at_most_once_commits_at_the_pull_and_a_bound_drops_the_oldest(broker):
    start(broker, *"abcd", delivery_policy=DeliveryPolicy(guarantee="atMostOnce", max_backlog=2))
    batch = broker.pull("t", "s")
    batch.nack()
    progress = broker.progress("t", "s")
    assert (text(batch), batch.skipped, take(broker), progress.dropped, progress.delivered) == (
        "cd",
        2,
        "",
        2,
        2,
    )


def test_dead_letters_are_listed_redriven_and_deleted(broker):
    start(broker, *"abc", delivery_policy=DeliveryPolicy(max_deliveries=1), dlq="bad")
    publish(broker, b"\xff", headers={"n": 1})
    broker.pull("t", "s").nack()
    assert take(broker) == ""
    letters = list(broker.list_dead_letters("t", "s"))
    assert [(x.payload, x.offset, x.attributes, x.reason, x.attempts) for x in letters[2:]] == [
        (b"c", 2, {}, "maxDeliveries", 1),
        (b"\xff", 3, {"n": 1}, "maxDeliveries", 1),
    ]
    assert (list(broker.list_dead_letters(dlq="bad")), list(broker.list_dead_letters())) == (letters, [])
    broker.delete_dead_letter(letters[3].id, dlq="bad")
    publish(broker, "e")
    assert broker.redrive("t", "s", dead_letter_ids=[letters[0].id, letters[1].id]) == 2
    assert broker.progress("t", "s").backlog == 3
    broker.pull("t", "s").nack()
    assert take(broker) == "be"
    progress = broker.progress("t", "s")
    assert (progress.delivered, progress.dead_lettered, progress.dead_letters_waiting) == (2, 5, 2)
    broker.delete_topic("t")
    assert broker.redrive(dlq="bad") == 0
    assert sorted(letter.body for letter in broker.list_dead_letters(dlq="bad")) == ["a", "c"]


def test_a_name_can_be_used_again_after_deleting(broker):
    start(broker, "a")
    assert take(broker) == "a"
    broker.delete_topic("t")
    with pytest.raises(NotFound):
        broker.pull("t", "s")
    start(broker, "b")
    assert [(message.payload, message.offset) for message in broker.pull("t", "s")] == [(b"b", 0)]


MISUSES = [
    (Invalid, lambda b: b.create_topic("no spaces")),
    (Invalid, lambda b: b.create_topic("x", partitions=257)),
    (Invalid, lambda b: b.create_topic("x", retention=Retention(max_messages=0))),
    (Conflict, lambda b: b.create_topic("t", type="standard")),
    (Conflict, lambda b: b.create_topic("t", retention=Retention(max_bytes=1))),
    (NotFound, lambda b: b.publish("typo", "x")),
    (Invalid, lambda b: b.publish("t", "x")),
    (Invalid, lambda b: publish(b, "\ud800")),
    (Invalid, lambda b: publish(b, 7)),
    (Invalid, lambda b: publish(b, "x", headers={"n": float("nan")})),
    (Invalid, lambda b: publish(b, "x", headers={"n": {"deep": 1}})),
    (Invalid, lambda b: publish(b, "x", event_type="no spaces")),
    (TooLarge, lambda b: publish(b, "x" * 262_145)),
    (Invalid, lambda b: b.publish_batch("t", [])),
    (Invalid, lambda b: b.publish_batch("t", [Draft("x", group_id="g")] * 11)),
    (Invalid, lambda b: b.publish_batch("t", [Draft("x", group_id="g"), "no group"])),
    (Invalid, lambda b: b.create_subscription("t", "x", filter_policy={"a": 1})),
    (Invalid, lambda b: b.create_subscription("t", "x", delivery_policy={"overflow": "dropNewest"})),
    (Invalid, lambda b: b.create_subscription("t", "x", start_from=Offset(1, 0))),
    (Invalid, lambda b: b.create_subscription("t", "x" * 257)),
    (Conflict, lambda b: b.create_subscription("t", "s", filter_policy={"a": [1]})),
    (Conflict, lambda b: b.create_subscription("t", "s", delivery_policy=DeliveryPolicy(max_backlog=1))),
    (Invalid, lambda b: b.update_subscription("t", "s", delivery_policy={"maxDeliveries": 0})),
    (Invalid, lambda b: b.seek("t", "s", Offset(0, 1))),
    (Invalid, lambda b: b.seek("t", "s", "beginning")),
    (NotFound, lambda b: b.pull("t", "typo")),
    (NotFound, lambda b: b.redrive(dlq="typo")),
    (Invalid, lambda b: b.redrive(dead_letter_ids=[])),
    (NotFound, lambda b: b.delete_dead_letter("dl_1")),
]


def test_both_refuse_the_same_things_in_the_same_words_and_store_nothing(stack):
    def refusals(broker):
        start(broker)
        for kind, misuse in MISUSES:
            with pytest.raises(FanlogError) as caught:
                misuse(broker)
            assert type(caught.value) is kind, caught.value
            yield caught.value.code, caught.value.message
        assert broker.progress("t", "s").partitions[0].end_offset == 0

    with embedded(stack) as broker:
        assert list(refusals(broker)) == list(refusals(on_service(stack)))


def test_a_service_refuses_a_retention_policy_in_code(stack):
    class Never:
        def may_evict(self, candidate):
            return False

    with pytest.raises(Invalid, match=r"Never is code, which only Broker.embedded\(\) can run"):
        on_service(stack).create_topic("t", retention=Never())
    assert list(stack.client.list_topics()) == []


@pytest.mark.parametrize("seed", range(6))
def test_both_answer_alike_to_the_same_random_calls(stack, seed):
    def history(broker):
        rng, batches = Random(seed), []
        policy = DeliveryPolicy(max_deliveries=rng.choice([None, 2]), max_backlog=rng.choice([None, 6]))
        retention = Retention(max_messages=rng.choice([None, 9]), until_acked=seed % 3 == 0)
        start(broker, retention=retention, delivery_policy=policy, filter_policy={"n": [0, 1]})
        actions = [
            lambda: [each.offset for each in publish(broker, "x", "y", headers={"n": rng.randrange(3)})],
            lambda: batches.append(broker.pull("t", "s", max_messages=rng.randint(1, 4))),
            lambda: batches[-1].ack(rng.choice([None, *batches[-1]])),
            lambda: batches[-1].nack(rng.choice([0, 0, 10]), rng.choice([None, *batches[-1]])),
            lambda: stack.clock.sleep(rng.choice([1, 40])),
            lambda: broker.seek("t", "s", rng.choice(["earliest", "latest"])),
        ]
        actions[1]()
        for action in rng.choices(actions, [4, 6, 3, 3, 2, 0.4], k=100):
            try:
                yield action()
            except Conflict:
                yield "lost"
            yield (
                [(m.offset, m.deliveries) for m in batches[-1]],
                batches[-1].skipped,
                broker.progress("t", "s"),
            )

    with embedded(stack) as broker:
        assert list(history(broker)) == list(history(on_service(stack)))
