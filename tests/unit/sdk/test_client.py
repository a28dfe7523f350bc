import socket
import threading
from datetime import UTC, datetime

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

import fanlog
from fanlog import Client, DeliveryPolicy, Draft, Offset, errors
from fanlog.signing import Signer
from fanlog.transport import Response

PUBLISH = "POST /v1/topics/top_1/messages"
PUBLISHED = {"messageId": "msg_1"}


def test_every_exported_name_loads():
    assert all(getattr(fanlog, name).__name__ == name for name in fanlog.__all__)


def test_signature_is_the_one_botocore_makes():
    url, body = "https://stack.example:8443/v1/dlqs/a%20b/messages?a=x%2By&b=%C3%A9", b'{"a":1}'
    theirs = AWSRequest("POST", url, {"Content-Type": "application/json"}, body)
    SigV4Auth(Credentials("key", "secret"), "fanlog", "eu-west-1").add_auth(theirs)
    at = datetime.strptime(theirs.headers["X-Amz-Date"], "%Y%m%dT%H%M%S%z").timestamp()

    ours = Signer("key", "secret", "eu-west-1").sign(
        "POST", url, {"Content-Type": "application/json"}, body, at
    )

    assert ours["Authorization"] == theirs.headers["Authorization"]


@pytest.mark.parametrize("failure", [500, 503, errors.NoReply("lost"), ConnectionResetError()])
def test_standard_publish_that_may_have_been_written_is_not_repeated(script, failure):
    script.on(
        PUBLISH, script.error(failure, Retry_After="1") if isinstance(failure, int) else failure, PUBLISHED
    )

    with pytest.raises(errors.FanlogError) as raised:
        script.client.publish("top_1", "order")

    assert raised.value.may_have_applied
    assert len(script.calls) == 1


def test_throttled_publish_waits_as_told_and_is_signed_afresh(script):
    script.on(PUBLISH, script.error(429, retry_after="7"), PUBLISHED)

    assert script.client.publish("top_1", "order").id == "msg_1"
    assert script.slept == [7]
    assert len({call.headers["X-Amz-Date"] for call in script.calls}) == 2


def test_publish_that_never_connected_is_repeated(script):
    script.on(PUBLISH, errors.Unreachable("refused"), PUBLISHED)
    assert script.client.publish("top_1", "order").id == "msg_1"


def test_batch_is_repeated_only_if_every_message_is_deduplicated(script):
    route = PUBLISH + "/batch"
    safe, unsafe = Draft("a", group_id="g", deduplication_id="1"), Draft("b", group_id="g")
    script.on(route, script.error(500), {"messages": [PUBLISHED]})
    assert len(script.client.publish_batch("top_1", [safe])) == 1

    script.on(route, script.error(500), {"messages": [PUBLISHED] * 2})
    with pytest.raises(errors.ServerError):
        script.client.publish_batch("top_1", [safe, unsafe])


def test_doubt_from_a_lost_reply_outlasts_later_refusals(script):
    script.on(PUBLISH, errors.NoReply("lost"), script.error(429))
    with pytest.raises(errors.Throttled) as raised:
        script.client.publish("top_1", "order", group_id="g", deduplication_id="1")
    assert raised.value.may_have_applied
    assert len(script.calls) == 4


def test_very_long_retry_after_is_left_to_the_caller(script):
    script.on(PUBLISH, script.error(429, Retry_After="3600"))
    with pytest.raises(errors.Throttled) as raised:
        script.client.publish("top_1", "order")
    assert (raised.value.retry_after, script.slept) == (3600, [])


def test_delete_whose_reply_was_lost_succeeds_but_a_wrong_id_does_not(script):
    script.on("DELETE /v1/topics/top_1", errors.NoReply("lost"), script.error(404))
    script.client.delete_topic("top_1")
    with pytest.raises(errors.NotFound):
        script.client.delete_topic("top_1")


@pytest.mark.parametrize(
    ("status", "kind"),
    [
        (400, errors.Invalid),
        (401, errors.Unauthenticated),
        (403, errors.Forbidden),
        (404, errors.NotFound),
        (409, errors.Conflict),
        (413, errors.TooLarge),
    ],
)
def test_refusals_are_typed_and_final(script, status, kind):
    script.on("GET /v1/topics/top_1", script.error(status, "name: too long"))
    with pytest.raises(kind, match=r"name: too long.*req_1"):
        script.client.get_topic("top_1")
    assert len(script.calls) == 1


def test_gateways_own_throttle_is_typed_too(script):
    script.on("GET /v1/topics/top_1", Response(429, {}, b'{"message":"Too Many Requests"}'))
    with pytest.raises(errors.Throttled, match="Too Many Requests"):
        script.client.get_topic("top_1")


def test_reply_from_something_else_is_named_as_such(script):
    script.on("GET /v1/topics/top_1", Response(200, {}, b"<html>"))
    with pytest.raises(errors.UnexpectedReply):
        script.client.get_topic("top_1")


def test_listing_follows_tokens_through_empty_pages_and_ignores_new_fields(script):
    script.on(
        "GET /v1/topics",
        {"topics": [{**script.topic, "addedLater": 1}], "nextPageToken": "a"},
        {"topics": [], "nextPageToken": "b"},
        {"topics": [{**script.topic, "topicId": "top_2"}], "nextPageToken": None},
    )
    assert [topic.id for topic in script.client.list_topics()] == ["top_1", "top_2"]
    assert [call.query.get("pageToken") for call in script.calls] == [None, "a", "b"]


def test_id_cannot_reach_another_resource(script):
    with pytest.raises(errors.NotFound):
        script.client.get_topic("../subscriptions/sub_1?x")
    assert script.calls[0].route == "GET /v1/topics/..%2Fsubscriptions%2Fsub_1%3Fx"
    with pytest.raises(errors.NotFound):
        script.client.delete_dead_letter("..")
    assert len(script.calls) == 1


@pytest.mark.parametrize(
    ("endpoint", "protocol"),
    [
        ("https://a.example", "https"),
        ("http://127.0.0.1:1", "http"),
        ("arn:aws:sqs:us-east-1:1:q", "sqs"),
        ("+15555550100", "sms"),
        (None, "pull"),
    ],
)
def test_protocol_follows_from_the_endpoint(script, endpoint, protocol):
    script.on("POST /v1/topics/top_1/subscriptions", {**script.subscription, "signingSecret": "whsec_x"})
    subscribed = script.client.subscribe("top_1", endpoint)
    assert script.calls[0].json["protocol"] == protocol
    assert "whsec_x" not in repr(subscribed)


def test_patch_sends_only_what_was_stated_and_none_clears(script):
    script.on("PATCH /v1/subscriptions/sub_1", script.subscription)
    script.client.update_subscription(
        "sub_1", filter_policy=None, delivery_policy=DeliveryPolicy(retry_delays_seconds=[])
    )
    assert script.calls[0].json == {"filterPolicy": None, "deliveryPolicy": {"retryDelaysSeconds": []}}


def test_positions_are_spelt_as_the_api_spells_them(script):
    script.on("POST /v1/subscriptions/sub_1/replay", {"jobId": "job_1"})
    script.client.replay("sub_1", Offset(0, 0), datetime(2026, 1, 2, tzinfo=UTC))
    assert script.calls[0].json == {
        "from": {"partition": 0, "offset": 0},
        "until": {"time": "2026-01-02T00:00:00Z"},
    }
    with pytest.raises(ValueError, match="time zone"):
        script.client.seek("sub_1", datetime(2026, 1, 2))  # noqa: DTZ001


def test_long_poll_is_given_time_beyond_its_wait(script):
    script.on("POST /v1/subscriptions/sub_1/pull", {"messages": [], "ackToken": None, "skipped": 0})
    script.client.pull("sub_1", wait_seconds=20)
    assert script.calls[0].timeout == 50


def test_waiting_for_a_job_ends_in_its_result_its_error_or_the_timeout(script):
    running = {"jobId": "job_1", "kind": "replay", "status": "running", "processed": 1}
    script.on("GET /v1/jobs/job_1", running, {**running, "status": "done", "processed": 5})
    assert script.client.wait_for_job("job_1").processed == 5

    script.on("GET /v1/jobs/job_1", {**running, "status": "failed", "error": "topic deleted"})
    with pytest.raises(errors.JobFailed, match="topic deleted"):
        script.client.wait_for_job("job_1")

    script.on("GET /v1/jobs/job_1", running)
    with pytest.raises(errors.JobStillRunning):
        script.client.wait_for_job("job_1", timeout=10)


def test_real_transport_tells_a_refused_connection_from_a_lost_reply():
    with socket.socket() as server:
        server.bind(("127.0.0.1", 0))
        client = Client(f"http://127.0.0.1:{server.getsockname()[1]}", "key", "secret", sleep=lambda _: None)
        with pytest.raises(errors.Unreachable):
            client.publish("top_1", "order")

        def hang_up():
            with server.accept()[0] as connection:
                connection.recv(65536)

        server.listen()
        thread = threading.Thread(target=hang_up)
        thread.start()
        with pytest.raises(errors.NoReply):
            client.publish("top_1", "order")
        thread.join()


def test_a_count_adds_up_its_parts(script):
    parts = [{"count": 2000, "nextPageToken": "more"}, {"count": 7, "nextPageToken": None}]
    script.on("GET /v1/dlqs/default/count", *parts)
    assert script.client.count_dead_letters() == 2007
    assert script.calls[-1].query == {"pageToken": "more"}
