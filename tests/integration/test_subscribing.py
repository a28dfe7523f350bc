import pytest
from standardwebhooks import Webhook, WebhookVerificationError

from fanlog import Conflict, NotFound
from fanlog.receiver import new_secret
from fanlog_service.clock import DAY
from tests.support.queues import mapping_of, queue_names, queue_url


def confirm_url(endpoint):
    return endpoint.confirmations[-1].json["confirmUrl"]


def test_a_confirmation_is_signed_and_its_token_works_once(stack, client, topic, endpoint):
    subscription = client.subscribe(topic.id, endpoint.url)
    stack.settle()
    (call,) = endpoint.calls
    assert subscription.status == "PendingConfirmation"
    assert Webhook(subscription.signing_secret).verify(call.body, call.headers)["topicId"] == topic.id

    url = confirm_url(endpoint)
    wrong = url[:-1] + ("1" if url.endswith("0") else "0")
    replies = [stack.request("GET", tried) for tried in (wrong, url, url)]
    assert [reply.status for reply in replies] == [404, 200, 404]
    assert replies[1].json() == {"status": "Confirmed"}


def test_a_token_expires_after_two_days_and_subscribing_again_gives_a_new_one(stack, client, topic, endpoint):
    client.subscribe(topic.id, endpoint.url)
    stack.advance(2 * DAY)
    expired = confirm_url(endpoint)
    assert stack.request("GET", expired).status == 404
    client.subscribe(topic.id, endpoint.url)
    stack.settle()
    assert [stack.request("GET", url).status for url in (expired, confirm_url(endpoint))] == [404, 200]


def test_subscribing_in_a_loop_does_not_flood_the_endpoint(stack, client, topic, endpoint):
    replies = set()
    for _ in range(6):
        reply = client.subscribe(topic.id, endpoint.url)
        replies.add((reply.id, reply.signing_secret))
        stack.settle()
    assert (len(replies), len(endpoint.calls)) == (1, 2)
    stack.advance(60)
    client.subscribe(topic.id, endpoint.url)
    stack.settle()
    assert len(endpoint.calls) == 3


def test_a_failed_confirmation_request_is_explained_and_retried(stack, client, topic, endpoint):
    endpoint.confirmation_status = 503
    subscription = client.subscribe(topic.id, endpoint.url)
    stack.settle()
    assert "HTTP 503" in client.get_subscription(subscription.id).status_reason
    stack.advance(DAY)
    assert len(endpoint.confirmations) == 5


@pytest.mark.parametrize(
    "other",
    [
        {"filter_policy": {"a": [1], "b": [2]}},
        {"filter_policy": {"a": [True]}},
        {"delivery_policy": {"timeoutSeconds": 9}},
        {"headers": {"x": "2"}},
        {"signing_secret": new_secret()},
    ],
    ids=lambda other: next(iter(other)),
)
def test_subscribing_again_with_another_setting_is_a_conflict(client, topic, endpoint, other):
    settings = {"filter_policy": {"a": [1]}, "headers": {"x": "1"}}
    first = client.subscribe(topic.id, endpoint.url, **settings)
    assert client.subscribe(topic.id, endpoint.url, **settings).id == first.id
    assert client.subscribe(topic.id, endpoint.url, headers={"X": "1"}).id == first.id
    with pytest.raises(Conflict):
        client.subscribe(topic.id, endpoint.url, **other)


def test_subscribing_again_from_another_position_is_a_conflict(client, topic):
    def subscribe(**settings):
        return client.subscribe(topic.id, protocol="pull", external_id="audit", **settings).id

    first = subscribe(start_from={"time": "2026-03-01T09:00:00+01:00"})
    assert subscribe(start_from={"time": "2026-03-01T08:00:00Z"}) == subscribe() == first
    with pytest.raises(Conflict, match="startFrom"):
        subscribe(start_from="earliest")


def test_a_topics_owner_sees_a_guests_subscription_but_may_not_touch_it(stack, client, topic):
    client.update_topic(topic.id, access_policy={"subscribe": ["*"]})
    theirs = stack.new_client().subscribe(topic.id, protocol="pull")
    path = f"/v1/subscriptions/{theirs.id}"
    assert [each.id for each in client.list_subscriptions(topic.id)] == [theirs.id]
    assert [stack.signed(method, path).status for method in ("GET", "PATCH", "DELETE")] == [403] * 3
    assert stack.signed("DELETE", path, client=stack.new_client()).status == 404


def test_subscriptions_are_listed_by_topic_and_by_label(stack, client, topic, endpoint):
    guest = stack.new_client()
    client.update_topic(topic.id, access_policy={"subscribe": ["*"]})
    own = [client.subscribe(topic.id, endpoint.url, external_id=label).id for label in ("a", "ab", "é#")]
    theirs = guest.subscribe(topic.id, endpoint.url, external_id="a").id

    def ids(lister, **query):
        return sorted(subscription.id for subscription in lister.list_subscriptions(page_size=1, **query))

    assert ids(client, topic_id=topic.id) == sorted([*own, theirs])
    assert ids(guest, topic_id=topic.id) == [theirs]
    assert (ids(client, external_id="a"), ids(client, external_id="é#")) == ([own[0]], [own[2]])
    assert ids(client) == sorted(own)


def test_a_filter_edit_applies_to_the_next_publish(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, filter_policy={"on": [1], "region": ["eu"]})
    for policy, scope in [({"on": [True]}, "attributes"), ({"on": [1]}, "attributes"), ({"n": [2]}, "body")]:
        client.update_subscription(subscription.id, filter_policy=policy, filter_scope=scope)
        client.publish(topic.id, "true", attributes={"on": True})
        client.publish(topic.id, "one", attributes={"on": 1})
        client.publish(topic.id, '{"n": 2}')
        stack.settle()
    client.update_subscription(subscription.id, filter_policy=None)
    client.publish(topic.id, "all")
    stack.settle()
    assert endpoint.bodies == ["true", "one", '{"n": 2}', "all"]


def test_headers_are_sent_and_merged_but_never_shown(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, headers={"X-Keep": "1", "X-Drop": "2", "X-Swap": "3"})
    updated = client.update_subscription(subscription.id, headers={"x-drop": None, "X-SWAP": "4"})
    client.publish(topic.id, "x")
    stack.settle()
    sent = endpoint.notifications[0].headers
    assert endpoint.confirmations[0].headers["x-drop"] == "2"
    assert (sent["x-keep"], sent.get("x-drop"), sent["x-swap"]) == ("1", None, "4")
    assert list(updated.header_names) == ["X-Keep", "X-SWAP"]


def test_the_old_secret_also_signs_for_a_day(stack, client, topic, endpoint):
    old = new_secret()
    subscription = stack.subscribe(topic.id, endpoint, signing_secret=old)
    new = client.rotate_secret(subscription.id)
    client.publish(topic.id, "during")
    stack.settle()
    during = endpoint.notifications[0]
    assert all(Webhook(secret).verify(during.body, during.headers) for secret in (old, new))
    with pytest.raises(WebhookVerificationError):
        Webhook(new_secret()).verify(during.body, during.headers)

    stack.advance(DAY)
    client.publish(topic.id, "after")
    stack.settle()
    after = endpoint.notifications[1]
    at = client.get_message(topic.id, after.json["messageId"]).published_at
    assert after.headers["webhook-signature"] == Webhook(new).sign(
        after.json["messageId"], at, after.body.decode()
    )


def test_the_unsubscribe_url_disables_on_post_only(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    client.publish(topic.id, "first")
    stack.settle()
    url = endpoint.notifications[0].json["unsubscribeUrl"]
    opened = stack.request("GET", url)
    assert (opened.status, opened.headers["allow"]) == (405, "POST")
    assert stack.request("POST", url + "0").status == 404
    assert client.get_subscription(subscription.id).status == "Confirmed"
    assert stack.request("POST", url).status == 200
    assert client.get_subscription(subscription.id).status == "Disabled"


def test_deleting_a_subscription_with_queued_work_is_routine(stack, client, topic, endpoint):
    endpoint.status = 500
    subscription = stack.subscribe(topic.id, endpoint)
    client.publish(topic.id, "x")
    stack.settle()
    stack.stop("provision")
    client.unsubscribe(subscription.id)
    stack.advance(60)
    stack.start("provision")
    stack.advance(60)

    assert (len(endpoint.notifications), queue_names(stack)) == (1, [])
    assert "RecordFailures" not in stack.logs
    with pytest.raises(NotFound):
        client.unsubscribe(subscription.id)
    assert stack.subscribe(topic.id, endpoint).id != subscription.id


def test_a_change_while_the_mapping_is_busy_is_applied_later(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, active=True)

    def resume_meanwhile(call, proceed):
        reply = proceed(call)
        client.update_subscription(subscription.id, paused=False, delivery_policy={"maxConcurrency": 500})
        return reply

    stack.aws.inject(resume_meanwhile, "UpdateEventSourceMapping")
    client.pause(subscription.id)
    stack.advance(130)
    mapping = mapping_of(stack, subscription.id)
    assert (mapping["State"], mapping["ScalingConfig"]) == ("Enabled", {"MaximumConcurrency": 10})


def test_a_throttled_control_plane_only_delays_the_confirmation(stack, client, topic, endpoint):
    throttle = stack.aws.throttle("CreateQueue", times=2)
    client.subscribe(topic.id, endpoint.url)
    stack.advance(200)
    assert (throttle.hits, len(endpoint.confirmations)) == (2, 1)


def test_drift_is_corrected_and_reported(stack, client, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, active=True)
    stack.stop("jobs")  # So that it keeps its mapping.
    clients = stack.platform().clients
    name = queue_url(stack, subscription.id).rpartition("/")[2]
    clients.sqs.create_queue(QueueName=name[:-4] + "0000")
    teams_own = clients.sqs.create_queue(QueueName=name[:-36] + "inbox")["QueueUrl"]
    clients.lambda_.delete_event_source_mapping(UUID=mapping_of(stack, subscription.id)["UUID"])
    stack.advance(700)
    assert teams_own in clients.sqs.list_queues()["QueueUrls"]
    clients.sqs.delete_queue(QueueUrl=teams_own)
    assert (queue_names(stack), mapping_of(stack, subscription.id)["State"]) == ([name], "Enabled")
    assert '"Drift"' in stack.logs


def test_a_connection_that_the_server_closed_while_idle_costs_no_attempt(stack, client, topic, endpoint):
    stack.subscribe(topic.id, endpoint, external_id="first")
    endpoint.hang_up()
    second = client.subscribe(topic.id, endpoint.url, external_id="second")
    stack.settle()
    assert (client.get_subscription(second.id).status_reason, len(endpoint.confirmations)) == (None, 2)


def test_a_confirmation_request_that_was_queued_twice_is_sent_once(stack, client, topic, endpoint):
    stack.aws.crash("DeleteItem", function="provision")
    client.subscribe(topic.id, endpoint.url)
    stack.advance(200)
    assert len(stack.aws.calls_by("provision", "SendMessageBatch")) == 2
    assert len(endpoint.confirmations) == 1


def test_subscribing_does_not_race_with_other_changes_to_the_topic(stack, client, topic, endpoint):
    def rival_first(call, proceed):
        client.update_topic(topic.id, retention={"maxMessages": rivals.hits})
        return proceed(call)

    rivals = stack.aws.inject(rival_first, "TransactWriteItems", function="control", times=None)
    client.subscribe(topic.id, endpoint.url)
    assert rivals.hits == 1


def test_a_subscription_does_not_slip_in_behind_its_topics_deletion(stack, client, topic, endpoint):
    def delete_first(call, proceed):
        client.delete_topic(topic.id)
        return proceed(call)

    stack.aws.inject(delete_first, "TransactWriteItems", function="control")
    with pytest.raises(NotFound):
        client.subscribe(topic.id, endpoint.url)
    assert client.get_account().usage["subscriptions"] == 0


def test_a_confirmation_outlasts_a_crowd_of_rivals(stack, client, topic, endpoint):
    def rival_first(call, proceed):
        client.update_topic(topic.id, retention={"maxMessages": rivals.hits})
        return proceed(call)

    client.subscribe(topic.id, endpoint.url)
    stack.settle()
    rivals = stack.aws.inject(rival_first, "TransactWriteItems", function="control", times=20)
    assert stack.request("GET", confirm_url(endpoint)).status == 200
