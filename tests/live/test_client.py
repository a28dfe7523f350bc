import msgspec
import pytest

from fanlog import Client, Draft, NotFound, TooLarge, Unauthenticated
from fanlog.client import (
    accounts,
    deliveries,
    event_types,
    jobs,
    log,
    portal,
    receipt_records,
    sms,
    subscriptions,
    topics,
)
from fanlog.client.publishing import MAX_CALL_BYTES

RECORDS = {
    "AccountView": accounts.Account,
    "TopicView": topics.Topic,
    "Retention": topics.Retention,
    "DeliveryPolicy": subscriptions.DeliveryPolicy,
    "Progress": subscriptions.Progress,
    "SubscriptionView": subscriptions.Subscription,
    "MessageState": deliveries.MessageState,
    "DeadLetterView": deliveries.DeadLetter,
    "DlqView": deliveries.Dlq,
    "EventType": event_types.EventType,
    "PortalView": portal.Portal,
    "SessionView": portal.PortalAccess,
    "PortalLink": portal.PortalSession,
    "Failures": deliveries.Failures,
    "JobView": jobs.Job,
    "LogPage": log.LogPage,
    "PulledMessage": log.LogMessage,
    "RouteView": receipt_records.Route,
    "OutboundRecord": receipt_records.Outbound,
    "FactView": receipt_records.LedgerEntry,
    "QuarantinedReceipt": receipt_records.QuarantinedReceipt,
    "QualityWindow": receipt_records.QualityWindow,
    "RouteQuality": receipt_records.RouteQuality,
    "BreakerView": receipt_records.Breaker,
    "RouteReport": receipt_records.RouteReport,
    "ReportDay": receipt_records.ReportDay,
    "AcceptedText": sms.AcceptedText,
    "SuppressionView": sms.Suppression,
    "InboundView": sms.InboundText,
}


def test_records_have_every_field_of_the_openapi_document(client):
    """Unknown fields are ignored, so only this shows that one was added to the service alone."""
    schemas = client.request("GET", "/v1/openapi.json")["components"]["schemas"]
    missing = {
        f"{name}.{field}"
        for name, record in RECORDS.items()
        for field in schemas[name]["properties"]
        if field not in {each.encode_name for each in msgspec.structs.fields(record)}
    }
    # Only the reply to subscribing has these, and `Subscribed` keeps the secret out of reprs.
    only_subscribing = {"signingSecret", "created", "confirmationRequested"}
    assert missing == {f"SubscriptionView.{field}" for field in only_subscribing}
    assert only_subscribing <= {each.encode_name for each in msgspec.structs.fields(subscriptions.Subscribed)}


def test_drafts_size_is_what_the_service_counts(client):
    topic = client.create_topic("orders")
    extras = {
        "subject": "é",
        "event_type": "a.b",
        "client_ref": "é",
        "attributes": {"n": [1.5, None, "😀\n"]},
    }
    room = MAX_CALL_BYTES - Draft(b"\xff", **extras).size

    assert len(client.publish_batch(topic.id, [Draft(b"\xff", **extras), "\x00" * room])) == 2
    with pytest.raises(TooLarge):
        client.publish_batch(topic.id, [Draft(b"\xff", **extras), "\x00" * (room + 1)])


def test_lists_are_paged_and_awkward_queries_are_signed(client):
    topic, name = client.create_topic("orders", type="fifo", partitions=1), "a b+c/é&=~"
    client.publish_batch(topic.id, [Draft(str(n), group_id="g") for n in range(5)])
    made = [client.subscribe(topic.id, external_id=each).id for each in (name, "b", "c")]

    assert [message.body for message in client.list_messages(topic.id, page_size=2)] == list("01234")
    assert sorted(each.id for each in client.list_subscriptions(topic.id, page_size=1)) == sorted(made)
    assert [each.id for each in client.list_subscriptions(external_id=name)] == made[:1]


def test_name_that_no_topic_could_have_is_not_found(client):
    with pytest.raises(NotFound, match="no topic"):
        client.resolve_topic("top_ no/such")


def test_wrong_secret_is_unauthenticated(fanlog_stack):
    with pytest.raises(Unauthenticated):
        Client(fanlog_stack.url, fanlog_stack.accounts[0].access_key_id, "wrong").get_account()
