"""Messages through the deployed functions."""

from standardwebhooks import Webhook

from tests.e2e.deployment import eventually, subscribe

ORDER = '{"order": 84721, "note": "\u0000 \uffff 🚚"}'


def test_signed_publish_is_delivered_with_a_signature_that_verifies(client, endpoint):
    topic = client.create_topic("orders")
    subscription = subscribe(client, topic.id, endpoint, filter_policy={"region": ["eu"]})
    client.publish(topic.id, "filtered out", attributes={"region": "us"})
    published = client.publish(topic.id, ORDER, attributes={"region": "eu"})

    call = eventually(lambda: endpoint.notifications)[0]
    notification = Webhook(subscription.signing_secret).verify(call.body, call.headers)
    assert (notification["messageId"], notification["body"]) == (published.id, ORDER)
    (attempt,) = eventually(lambda: list(client.list_attempts(subscription.id)))
    assert attempt.outcome == "delivered"
    assert endpoint.bodies == [ORDER]


def test_failing_endpoint_ends_in_a_dead_letter_that_can_be_redriven(client, endpoint):
    topic = client.create_topic("refunds")
    subscription = subscribe(client, topic.id, endpoint, delivery_policy={"retryDelaysSeconds": [1]})
    endpoint.status = 500
    published = client.publish(topic.id, "refund 17")

    (letter,) = eventually(lambda: list(client.list_dead_letters(subscription_id=subscription.id)))
    assert (letter.message_id, letter.body, letter.attempts) == (published.id, "refund 17", 2)

    endpoint.status = 200
    client.redrive(subscription_id=subscription.id)
    eventually(lambda: list(client.list_attempts(subscription.id, outcome="delivered")))
    assert endpoint.bodies == ["refund 17"] * 3


def test_pull_reads_a_batch_from_the_log_and_commits(client):
    topic = client.create_topic("clicks")
    subscription = client.subscribe(topic.id, protocol="pull")
    client.publish_batch(topic.id, ["a", "b", "c"])

    eventually(lambda: len(client.read_log(topic.id).messages) == 3)
    pulled = client.pull(subscription.id)
    assert [(message.offset, message.body) for message in pulled.messages] == [(0, "a"), (1, "b"), (2, "c")]
    client.ack(subscription.id, pulled.ack_token)
    assert not client.pull(subscription.id, wait_seconds=0).messages


def test_fifo_group_arrives_in_order_without_its_duplicate(client, endpoint):
    topic = client.create_topic("ledger", type="fifo", partitions=2)
    subscribe(client, topic.id, endpoint)
    for entry in "011234":
        client.publish(topic.id, entry, group_id="account-7", deduplication_id=entry)

    eventually(lambda: "4" in endpoint.bodies)
    assert endpoint.bodies == list("01234")


def test_a_sleeping_and_an_active_subscription_are_both_delivered_to(deployment, client, endpoints):
    sleeping, active = endpoints(), endpoints()
    topic = client.create_topic("mixed")
    asleep = subscribe(client, topic.id, sleeping, filter_policy={"all": [True]})
    awake = subscribe(client, topic.id, active)
    deployment.earn_mapping(client, awake)

    client.publish(topic.id, "for both", attributes={"all": True})
    eventually(lambda: "for both" in active.bodies and sleeping.bodies == ["for both"])
    assert (deployment.is_mapped(asleep.id), deployment.mapping_state(awake)) == (False, "enabled")
