"""Every route in the OpenAPI document, with a portal token. A new route fails here until it is listed."""

import pytest

from tests.support.portal import portal_client, with_token
from tests.support.world import OPERATIONS, everything, populate, request_for

PUBLIC = """
    confirm_subscription unsubscribe_by_token get_health get_openapi
    receive_receipts receive_receipts_1 receive_receipts_2 receive_receipts_3
"""
CLOSED = """
    create_topic list_topics update_topic delete_topic publish publish_batch publish_batch_1
    find_messages list_subscriptions
    seek pull ack nack extend test_filter list_dlqs delete_dead_letter cancel_job
    put_event_type delete_event_type get_account set_portal
    create_portal_session revoke_portal_session revoke_portal_sessions
    create_route list_routes get_route update_route delete_route
    list_quarantine count_quarantine retry_quarantine get_route_quality
    register_outbound list_outbound get_outbound update_outbound delete_outbound get_route_report
    send_sms list_suppressions put_suppression get_suppression delete_suppression list_inbound delete_inbound
"""
OF_THE_ACCOUNT = "list_event_types get_event_type get_portal"
OF_A_TOPIC = "get_topic read_log search_messages get_message subscribe list_topic_subscriptions"
OF_A_SUBSCRIPTION = """
    get_subscription update_subscription unsubscribe request_confirmation get_secret rotate_secret
    list_attempts get_message_state get_message_states send_test resend count_failures recover replay
"""
OF_A_QUEUE = "list_dead_letters count_dead_letters redrive"
OF_A_JOB = "get_job"
OPEN = " ".join([OF_THE_ACCOUNT, OF_A_TOPIC, OF_A_SUBSCRIPTION, OF_A_QUEUE, OF_A_JOB])


def every(names):
    chosen = [operation for operation in OPERATIONS if operation[2]["operationId"] in names.split()]
    return pytest.mark.parametrize("operation", chosen, ids=[spec["operationId"] for *_, spec in chosen])


def call(stack, client, operation, ids):
    method, template, spec = operation
    return with_token(stack, client.token, method, *request_for(template, spec, ids))


def as_if_absent(stack, client, operation, ids, hidden):
    """The reply for what is `hidden`, which must change nothing and read as that for an id that is unused."""
    unused = ids[hidden][:-4] + "0000"
    before = everything(stack)
    reply = call(stack, client, operation, ids)
    assert everything(stack) == before
    absent = call(stack, client, operation, {**ids, hidden: unused})
    assert (reply.status, absent.status) == (404, 404)
    assert reply.json()["error"]["message"] == absent.json()["error"]["message"].replace(unused, ids[hidden])


def test_every_route_is_known_and_documented_as_it_is_listed():
    listed = f"{PUBLIC} {CLOSED} {OPEN}".split()
    specs = [spec for *_, spec in OPERATIONS]
    assert sorted(listed) == sorted(spec["operationId"] for spec in specs)
    assert {spec["operationId"] for *_, spec in OPERATIONS if spec["x-portal"]} == set(OPEN.split())
    assert {spec["operationId"] for spec in specs if spec["x-access"] == "public"} == set(PUBLIC.split())


@every(PUBLIC)
def test_p7_a_token_gains_nothing_on_a_public_route(stack, endpoint, operation):
    ids = populate(stack, endpoint, portal=True)
    method, template, spec = operation
    without = stack.request(method, request_for(template, spec, ids)[0])
    assert call(stack, portal_client(stack, ids["topicId"]), operation, ids).status == without.status


@every(CLOSED)
def test_p7_a_closed_route_refuses_a_token_even_on_its_own_topic(stack, endpoint, operation):
    ids = populate(stack, endpoint, portal=True)
    customer = portal_client(stack, ids["topicId"])
    before = everything(stack)
    assert call(stack, customer, operation, ids).status == 403
    assert everything(stack) == before


@every(OPEN)
def test_an_open_route_serves_its_own_topic_and_a_read_only_token_only_reads(stack, endpoint, operation):
    ids = populate(stack, endpoint, portal=True)
    customer, viewer = (portal_client(stack, ids["topicId"], read_only=each) for each in (False, True))
    customer.update_subscription(ids["subscriptionId"], endpoint=endpoint.url + "?moved")
    ids["jobId"] = customer.replay(ids["subscriptionId"], "latest").id
    method, _, spec = operation
    reading = {"get_secret": 403, "get_job": 404}.get(spec["operationId"], 200)

    before = everything(stack)
    assert call(stack, viewer, operation, ids).status == (reading if method == "GET" else 403)
    assert everything(stack) == before
    assert str(call(stack, customer, operation, ids).status) in [s for s in spec["responses"] if s < "3"]


@every(f"{OF_A_TOPIC} {OF_A_SUBSCRIPTION} {OF_A_JOB}")
def test_p7_nothing_of_another_topic_exists(stack, endpoint, operation):
    ids = populate(stack, endpoint, portal=True)
    ids["jobId"] = portal_client(stack, ids["topicId"]).replay(ids["subscriptionId"], "latest").id
    customer = portal_client(stack, stack.client.create_topic("other").id)
    hidden = next(name for name in ("topicId", "subscriptionId", "jobId") if name in operation[1])
    as_if_absent(stack, customer, operation, ids, hidden)
    if hidden == "topicId":
        as_if_absent(stack, customer, operation, {**ids, "topicId": "orders"}, hidden)


@every(f"{OF_A_SUBSCRIPTION} {OF_A_JOB}")
def test_p7_a_subscription_without_portal_does_not_exist(stack, endpoint, operation):
    ids = populate(stack, endpoint)
    customer = portal_client(stack, ids["topicId"])
    as_if_absent(stack, customer, operation, ids, "jobId" if "jobId" in operation[1] else "subscriptionId")


@every(f"{OF_THE_ACCOUNT} {OF_A_TOPIC}")
def test_p7_no_reply_names_a_subscription_without_portal(stack, endpoint, operation):
    ids = populate(stack, endpoint)
    reply = call(stack, portal_client(stack, ids["topicId"]), operation, ids)
    assert reply.status < 300
    assert ids["subscriptionId"].encode() not in reply.body
    assert ids["pullId"].encode() not in reply.body


@every(OF_A_QUEUE)
@pytest.mark.parametrize("hidden_by", ["topic", "setting"])
def test_p7_a_shared_queue_shows_only_the_tokens_own_letters(
    stack, endpoint, endpoints, operation, hidden_by
):
    ids = populate(stack, endpoint, portal=hidden_by == "topic")
    topic_id = stack.client.create_topic("other").id if hidden_by == "topic" else ids["topicId"]
    customer = portal_client(stack, topic_id)
    as_if_absent(stack, customer, operation, ids, "name")

    stack.subscribe(topic_id, endpoints(), portal=True, redrive_policy={"dlq": "own"})
    attempts = len(endpoint.notifications)
    reply = call(stack, customer, operation, ids)
    stack.settle()
    assert reply.status < 300
    assert reply.json().get("messages", []) == []
    assert len(endpoint.notifications) == attempts
    assert [letter.id for letter in stack.client.list_dead_letters("own")] == [ids["deadLetterId"]]
