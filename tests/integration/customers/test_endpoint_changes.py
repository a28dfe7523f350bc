"""Changing a subscription's endpoint, asking again, and confirming by reply."""

import pytest
from standardwebhooks import Webhook

from fanlog.errors import Conflict, Forbidden, Invalid
from fanlog_service.accounts.store import AccountStore
from fanlog_service.clock import DAY, MINUTE


@pytest.fixture
def new(endpoints):
    return endpoints()


@pytest.fixture
def subscription(stack, topic, endpoint):
    return stack.subscribe(topic.id, endpoint, portal=True, headers={"authorization": "owners"})


def move(stack, client, subscription, endpoint, **patch):
    changed = client.update_subscription(subscription.id, endpoint=endpoint.url, **patch)
    stack.settle()
    return changed


def confirm(stack, endpoint, which=-1):
    status = stack.request("GET", endpoint.confirmations[which].json["confirmUrl"]).status
    stack.settle()
    return status


def publish(stack, topic, body):
    stack.client.publish(topic.id, body)
    stack.settle()


def test_p3_a_new_endpoint_gets_only_its_confirmation_until_it_confirms(
    stack, client, topic, subscription, endpoint, new
):
    changed = move(stack, client, subscription, new)
    assert (changed.endpoint, changed.pending_endpoint, changed.status) == (
        endpoint.url,
        new.url,
        "Confirmed",
    )
    publish(stack, topic, "before")
    client.send_test(subscription.id, body="test")
    stack.advance(10 * MINUTE)
    assert [call.type for call in new.calls] == ["SubscriptionConfirmation"]
    assert client.get_subscription(subscription.id).confirmation_sent

    assert confirm(stack, new) == 200
    publish(stack, topic, "after")
    assert (endpoint.bodies, new.bodies) == (["before", "test"], ["after"])
    moved = client.get_subscription(subscription.id)
    assert (moved.endpoint, moved.pending_endpoint, moved.progress.delivered) == (new.url, None, 2)
    assert client.get_secret(subscription.id) == subscription.signing_secret
    assert confirm(stack, new) == 404


def test_its_request_is_signed_with_the_same_secret(stack, client, subscription, new):
    move(stack, client, subscription, new)
    (call,) = new.calls
    assert (
        Webhook(subscription.signing_secret).verify(call.body, call.headers)["subscriptionId"]
        == subscription.id
    )


@pytest.mark.parametrize("active", [False, True])
@pytest.mark.parametrize("kind", ["standard", "fifo"])
def test_p2_a_disabled_endpoints_backlog_goes_to_its_successor(stack, client, endpoint, new, kind, active):
    topic = client.create_topic("t", type=kind)
    subscription = stack.subscribe(topic.id, endpoint, active=active)
    endpoint.status = 410
    for body in "abc":
        client.publish(topic.id, body, group_id="g" if kind == "fifo" else None)
        stack.settle()
    stopped = client.get_subscription(subscription.id)
    assert (stopped.status, stopped.stopped_at is not None) == ("Disabled", True)

    move(stack, client, subscription, new)
    assert confirm(stack, new) == 200
    stack.advance(10 * MINUTE)
    assert (new.bodies if kind == "fifo" else sorted(new.bodies)) == ["a", "b", "c"]
    moved = client.get_subscription(subscription.id)
    assert (moved.status, moved.status_reason, moved.failing_since, moved.stopped_at) == (
        "Confirmed",
        None,
        None,
        None,
    )


def test_a_pause_outlasts_the_change(stack, client, topic, subscription, new):
    client.pause(subscription.id)
    publish(stack, topic, "x")
    move(stack, client, subscription, new)
    assert confirm(stack, new) == 200
    assert (client.get_subscription(subscription.id).status, new.bodies) == ("Paused", [])


def test_p3_each_pending_endpoint_voids_the_last_token(stack, client, subscription, endpoint, new, endpoints):
    newer = endpoints()
    move(stack, client, subscription, new)
    move(stack, client, subscription, newer)
    assert confirm(stack, new) == 404
    assert move(stack, client, subscription, endpoint).pending_endpoint is None
    assert confirm(stack, newer) == 404
    assert client.get_subscription(subscription.id).endpoint == endpoint.url
    assert len(endpoint.confirmations) == 1


def test_p3_an_unconfirmed_endpoint_cannot_confirm_for_its_successor(stack, client, topic, endpoint, new):
    subscription = client.subscribe(topic.id, endpoint.url)
    stack.settle()
    move(stack, client, subscription, new)
    assert confirm(stack, endpoint) == 404
    assert confirm(stack, new) == 200
    publish(stack, topic, "x")
    assert (len(endpoint.calls), new.bodies) == (1, ["x"])


def test_p3_a_request_that_was_queued_for_the_first_endpoint_is_not_sent(stack, client, topic, endpoint, new):
    stack.stop("push")
    subscription = client.subscribe(topic.id, endpoint.url)
    stack.settle()
    move(stack, client, subscription, new)
    stack.start("push")
    stack.advance(5 * MINUTE)
    assert (len(endpoint.calls), len(new.calls)) == (0, 1)


def test_the_old_endpoint_can_no_longer_unsubscribe(stack, client, topic, subscription, endpoint, new):
    publish(stack, topic, "x")
    move(stack, client, subscription, new)
    confirm(stack, new)
    publish(stack, topic, "y")
    replies = [
        stack.request("POST", each.notifications[0].json["unsubscribeUrl"]) for each in (endpoint, new)
    ]
    assert [reply.status for reply in replies] == [404, 200]


def test_a_late_410_from_the_old_endpoint_disables_nothing(stack, client, topic, subscription, endpoint, new):
    move(stack, client, subscription, new)

    def gone_after_the_change(call):
        stack.request("GET", new.confirmations[0].json["confirmUrl"])
        return 410

    endpoint.respond = gone_after_the_change
    publish(stack, topic, "x")
    stack.advance(MINUTE)
    assert (client.get_subscription(subscription.id).status, new.bodies) == ("Confirmed", ["x"])


def test_p7_the_owners_headers_do_not_follow_a_tokens_change(
    stack, client, topic, customer, subscription, endpoint, new
):
    move(stack, customer, subscription, new, headers={"x-key": "customers"})
    client.update_subscription(subscription.id, headers={"x-later": "owners"})
    publish(stack, topic, "before")
    confirm(stack, new)
    publish(stack, topic, "after")
    names = ("authorization", "x-later", "x-key")
    assert [endpoint.calls[-1].headers.get(name) for name in names] == ["owners", "owners", None]
    assert [[call.headers.get(name) for name in names] for call in new.calls] == [
        [None, None, "customers"]
    ] * 2


def test_the_owners_change_keeps_its_headers_and_new_ones_wait_for_it(
    stack, client, topic, subscription, endpoint, new
):
    move(stack, client, subscription, new, headers={"x-key": "new"})
    publish(stack, topic, "before")
    confirm(stack, new)
    assert "x-key" not in endpoint.calls[-1].headers
    assert new.calls[0].headers["authorization"] == "owners"
    assert sorted(client.get_subscription(subscription.id).header_names) == ["authorization", "x-key"]


def test_the_new_endpoint_is_what_a_repeat_is_known_by(stack, client, topic, endpoint, new):
    subscription = stack.subscribe(topic.id, endpoint)
    move(stack, client, subscription, new)
    confirm(stack, new)
    assert client.subscribe(topic.id, new.url).id == subscription.id
    other = client.subscribe(topic.id, endpoint.url)
    assert other.id != subscription.id
    with pytest.raises(Conflict, match=f"endpoint: the subscription {subscription.id} already has"):
        client.update_subscription(other.id, endpoint=new.url)


@pytest.mark.parametrize("confirm_by", ["link", "reply"])
def test_an_endpoint_that_was_taken_meanwhile_is_refused(stack, client, topic, endpoint, new, confirm_by):
    subscription = stack.subscribe(topic.id, endpoint)
    client.update_subscription(subscription.id, endpoint=new.url, confirm_by=confirm_by)
    client.subscribe(topic.id, new.url)
    stack.settle()
    (asked,) = (call for call in new.calls if call.json["subscriptionId"] == subscription.id)
    assert stack.request("GET", asked.json["confirmUrl"]).status == 409
    error = client.get_subscription(subscription.id).confirmation_error
    assert ("already has this endpoint" in (error or "")) == (confirm_by == "reply")


@pytest.mark.parametrize(
    ("url", "cause"),
    [("ftp://127.0.0.1/", "must start with https"), ("https://10.0.0.1/", "loopback"), ("", "must start")],
)
def test_a_bad_endpoint_is_refused(client, subscription, url, cause):
    with pytest.raises(Invalid, match=f"endpoint: .*{cause}"):
        client.update_subscription(subscription.id, endpoint=url)


def test_a_pull_subscription_has_no_endpoint_to_change(client, topic, endpoint):
    with pytest.raises(Invalid, match=r"endpoint: .* pull protocol cannot be changed"):
        client.update_subscription(client.subscribe(topic.id, protocol="pull").id, endpoint=endpoint.url)


def test_a_failing_request_is_tried_again_and_says_why(stack, client, subscription, new):
    new.confirmation_status = 503
    move(stack, client, subscription, new)
    assert client.get_subscription(subscription.id).confirmation_error == "HTTP 503"
    stack.advance(DAY)
    assert len(new.calls) == 5
    assert client.get_subscription(subscription.id).failing_since is None


@pytest.mark.parametrize("fault", ["invoke", "crash"])
def test_a_request_survives_our_own_failure(stack, client, subscription, new, fault):
    stack.allow_failures()
    if fault == "invoke":
        stack.aws.fail("Invoke", function="provision")
    else:
        stack.aws.fail("GetItem", function="push", times=9)
    move(stack, client, subscription, new)
    stack.advance(10 * MINUTE)
    assert len(new.calls) == 1


def test_asking_again(stack, client, subscription, new):
    path = f"/v1/subscriptions/{subscription.id}/confirmation"
    assert stack.signed("POST", path).status == 409
    move(stack, client, subscription, new)
    assert stack.signed("POST", path).status == 202
    stack.settle()
    refused = stack.signed("POST", path)
    assert (refused.status, refused.headers["retry-after"], len(new.calls)) == (429, "60", 2)

    stack.advance(2 * DAY)
    assert confirm(stack, new) == 404
    assert stack.signed("POST", path).status == 202
    stack.settle()
    assert (confirm(stack, new, 0), confirm(stack, new)) == (404, 200)


def test_a_2xx_reply_confirms_where_it_was_asked_for(stack, client, topic, endpoint, new):
    endpoint.confirmation_status = 404
    subscription = client.subscribe(topic.id, endpoint.url, confirm_by="reply")
    stack.settle()
    assert client.get_subscription(subscription.id).status == "PendingConfirmation"
    endpoint.confirmation_status = 204
    stack.advance(10)
    publish(stack, topic, "x")
    move(stack, client, subscription, new)
    publish(stack, topic, "y")
    assert (endpoint.bodies, new.bodies) == (["x"], ["y"])


def test_choosing_reply_later_asks_again(stack, client, topic, endpoint):
    subscription = client.subscribe(topic.id, endpoint.url)
    stack.settle()
    client.update_subscription(subscription.id, confirm_by="reply")
    stack.settle()
    assert client.get_subscription(subscription.id).status == "Confirmed"


def test_p3_one_endpoints_reply_does_not_confirm_the_next(
    stack, client, subscription, endpoint, new, endpoints
):
    silent = endpoints()
    silent.confirmation_status = 404
    stack.stop("jobs")
    move(stack, client, subscription, new, confirm_by="reply")
    move(stack, client, subscription, silent)
    stack.start("jobs")
    stack.advance(MINUTE)
    assert client.get_subscription(subscription.id).endpoint == endpoint.url


def test_p3_reply_needs_the_operators_consent(stack, client, topic, endpoint, new):
    subscription = client.subscribe(topic.id, endpoint.url, confirm_by="reply")
    stack.settle()
    AccountStore(stack.platform()).update_account(client.account_id, confirm_by_reply=False)
    stack.recycle()
    move(stack, client, subscription, new)
    assert client.get_subscription(subscription.id).pending_endpoint == new.url
    with pytest.raises(Forbidden, match="confirmBy: the operator"):
        client.subscribe(topic.id, new.url, confirm_by="reply")


def test_a_deployed_stack_does_not_allow_reply_by_default(stack, client):
    stack.configure(FANLOG_LOOPBACK_ONLY="false")
    assert not client.get_portal().confirm_by_reply
    AccountStore(stack.platform()).update_account(client.account_id, confirm_by_reply=True)
    stack.recycle()
    assert stack.signed("GET", "/v1/account").json()["confirmByReply"]
