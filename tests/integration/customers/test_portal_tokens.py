"""A portal token's life, what it may state, and what it must not learn."""

import pytest

from fanlog.errors import Conflict, Forbidden, Invalid, NotFound, Unauthenticated
from fanlog_service.accounts.store import AccountStore
from fanlog_service.addresses import AddressGuard
from fanlog_service.clock import DAY, HOUR
from fanlog_service.delivery.http import HttpReply
from fanlog_service.lambdas import push
from tests.support.portal import portal_client, with_token
from tests.support.world import everything

NO_RETRIES = {"retryDelaysSeconds": []}


def works(stack, client):
    return {200: True, 401: False}[with_token(stack, client.token, "GET", "/v1/portal").status]


def test_a_link_carries_its_token_in_the_fragment_and_lasts_an_hour(stack, client, topic):
    session = client.create_portal_session("orders")
    assert session.url == f"{stack.url}/portal/{client.account_id}#token={session.token}"
    stack.clock.sleep(HOUR - 1)
    assert works(stack, session)
    stack.clock.sleep(1)
    assert not works(stack, session)
    with pytest.raises(Invalid, match="expiresInSeconds"):
        client.create_portal_session(topic.id, expires_in_seconds=7 * DAY + 1)


def test_a_token_is_neither_stored_nor_logged(stack, topic, customer, endpoint):
    stack.subscribe(topic.id, endpoint, client=customer)
    stack.allow_failures()
    stack.aws.fail("GetItem", function="control", where=lambda call: "TOPIC#" in str(call.params))
    assert with_token(stack, customer.token, "GET", f"/v1/topics/{topic.id}").status == 503
    assert "request failed" in stack.logs
    assert customer.token[-48:] not in stack.logs + repr(everything(stack))


@pytest.mark.parametrize(
    "change", [lambda t: t[:-1] + "10"[t[-1] == "1"], str.upper, lambda t: "", lambda t: t * 99]
)
def test_a_token_that_is_not_exact_is_refused(stack, customer, change):
    assert with_token(stack, change(customer.token), "GET", "/v1/portal").status == 401


def test_revoking_takes_effect_within_30_seconds_and_only_where_asked(stack, client, topic):
    other = client.create_topic("other")
    first, second, elsewhere = (portal_client(stack, each.id) for each in (topic, topic, other))
    assert all(works(stack, each) for each in (first, second, elsewhere))

    client.revoke_portal_sessions(topic.id, first.session_id)
    client.revoke_portal_sessions(topic.id, elsewhere.session_id)
    stack.clock.sleep(30)
    assert [works(stack, each) for each in (first, second, elsewhere)] == [False, True, True]

    client.revoke_portal_sessions(topic.id)
    later = portal_client(stack, topic.id)
    stack.clock.sleep(30)
    assert [works(stack, each) for each in (second, later, elsewhere)] == [False, True, True]


def test_p7_a_token_does_not_follow_its_topics_name(stack, client, topic, customer):
    assert customer.get_topic("orders").id == topic.id
    client.delete_topic("orders")
    client.create_topic("orders")
    with pytest.raises(NotFound):
        customer.get_topic("orders")
    stack.clock.sleep(30)
    assert not works(stack, customer)


def test_a_disabled_accounts_tokens_stop(stack, client, customer):
    AccountStore(stack.platform()).update_account(client.account_id, disabled=True)
    with pytest.raises(Unauthenticated, match="disabled"):
        customer.get_portal()


def test_only_the_owner_makes_sessions(stack, client):
    guest = stack.new_client()
    topic = client.create_topic("shared", access_policy={"subscribe": [guest.account_id]})
    with pytest.raises(Forbidden):
        guest.create_portal_session(topic.id)
    with pytest.raises(Invalid, match="portal: only the topic owner's"):
        guest.subscribe(topic.id, "http://127.0.0.1:1/", portal=True)
    assert portal_client(stack, topic.id).get_topic(topic.id).access_policy is None


@pytest.mark.parametrize(
    ("field", "stated"),
    [
        ("portal", {"portal": False}),
        ("externalId", {"externalId": "x"}),
        ("eventsTopicId", {"eventsTopicId": "top_x"}),
        ("redrivePolicy", {"redrivePolicy": {"dlq": "x"}}),
        ("routeIds", {"routeIds": ["x"]}),
        ("deliveryPolicy.maxConcurrency", {"deliveryPolicy": {"maxConcurrency": 100}}),
        ("protocol", {"protocol": "pull", "endpoint": None}),
        ("protocol", {"protocol": "sqs", "endpoint": "arn:aws:sqs:us-east-1:123456789012:orders"}),
        ("protocol", {"protocol": "sms", "endpoint": "+15555550100"}),
    ],
)
def test_p7_a_token_may_not_set(stack, topic, customer, endpoint, field, stated):
    body = {"protocol": "http", "endpoint": endpoint.url, **stated}
    replies = [with_token(stack, customer.token, "POST", f"/v1/topics/{topic.id}/subscriptions", body)]
    if field not in ("protocol", "externalId"):
        path = f"/v1/subscriptions/{customer.subscribe(topic.id, endpoint.url).id}"
        replies.append(with_token(stack, customer.token, "PATCH", path, stated))
    assert {(reply.status, reply.json()["error"]["message"].partition(":")[0]) for reply in replies} == {
        (403, field)
    }


def test_a_token_neither_sees_nor_undoes_what_only_the_owner_sets(stack, client, topic, customer, endpoint):
    events = client.create_topic("events")
    options = {"external_id": "crm-7", "events_topic_id": events.id, "delivery_policy": {"maxConcurrency": 3}}
    subscription = stack.subscribe(topic.id, endpoint, portal=True, **options)
    seen = customer.update_subscription(subscription.id, delivery_policy=None)
    assert (seen.external_id, seen.events_topic_id, seen.delivery_policy.max_concurrency) == (None, None, 3)


def test_p7_a_tokens_subscribe_never_repeats_a_hidden_subscription(stack, client, topic, customer, endpoint):
    hidden = stack.subscribe(topic.id, endpoint)
    own = customer.subscribe(topic.id, endpoint.url)
    assert own.id != hidden.id
    assert own.signing_secret != hidden.signing_secret
    assert customer.subscribe(topic.id, endpoint.url).id == own.id
    assert client.subscribe(topic.id, endpoint.url).id == hidden.id
    assert [each.id for each in customer.list_subscriptions(topic.id)] == [own.id]


def test_p7_the_owners_subscribe_never_repeats_what_a_token_made_first(client, topic, customer, endpoint):
    planted = customer.subscribe(topic.id, endpoint.url)
    assert client.subscribe(topic.id, endpoint.url).id != planted.id


def test_the_owner_shows_and_hides_a_subscription(stack, client, topic, customer, endpoint):
    subscription = stack.subscribe(topic.id, endpoint)
    client.update_subscription(subscription.id, portal=True)
    assert customer.get_secret(subscription.id) == subscription.signing_secret
    assert client.subscribe(topic.id, endpoint.url).id == subscription.id
    client.update_subscription(subscription.id, portal=False)
    assert list(customer.list_subscriptions(topic.id)) == []
    assert [each.id for each in client.list_subscriptions()] == [subscription.id]


def test_a_token_makes_up_to_20_subscriptions(stack, client, topic, customer, endpoint):
    made = [customer.subscribe(topic.id, f"{endpoint.url}/{number}").id for number in range(20)]
    with pytest.raises(Conflict, match="at most 20 endpoints"):
        customer.subscribe(topic.id, endpoint.url)
    assert [each.id for each in customer.list_subscriptions(topic.id, page_size=7)] == sorted(made)
    customer.unsubscribe(made[0])
    customer.subscribe(topic.id, endpoint.url)
    client.subscribe(topic.id, endpoint.url + "/owners", portal=True)


def test_p7_a_full_quota_does_not_show_a_customer_the_accounts_size(stack, endpoint):
    stack.client = stack.new_client(subscriptions=1)
    stack.client.subscribe(stack.client.create_topic("first").id, protocol="pull")
    topic = stack.client.create_topic("second")
    with pytest.raises(Conflict, match="no more endpoints can be added"):
        portal_client(stack, topic.id).subscribe(topic.id, endpoint.url)


def test_p7_a_page_token_passes_to_no_other_customer(stack, client, topic, customer):
    for name in "ab":
        client.put_event_type(name, "")
    path = "/v1/event-types?pageSize=1"
    owners = stack.signed("GET", path).json()["nextPageToken"]
    own = with_token(stack, customer.token, "GET", path).json()["nextPageToken"]
    other = portal_client(stack, client.create_topic("other").id)
    tries = [(customer, own), (customer, owners), (other, own)]
    replies = [with_token(stack, who.token, "GET", f"{path}&pageToken={page}") for who, page in tries]
    assert [reply.status for reply in replies] == [200, 400, 400]


def test_p7_a_redrive_by_id_passes_over_anothers_letter(stack, client, topic, customer, endpoints):
    own, hidden = endpoints(), endpoints()
    own.status = hidden.status = 500
    stack.subscribe(topic.id, own, client=customer, delivery_policy=NO_RETRIES)
    other = stack.subscribe(topic.id, hidden, delivery_policy=NO_RETRIES)
    client.publish(topic.id, "x")
    stack.settle()
    own.status = hidden.status = 200

    assert len(list(customer.list_dead_letters())) == 1
    with pytest.raises(NotFound, match="subscription"):
        customer.redrive(subscription_id=other.id)
    job = customer.redrive(dead_letter_ids=[letter.id for letter in client.list_dead_letters()])
    stack.settle()
    assert (customer.get_job(job.id).processed, customer.get_job(job.id).skipped) == (1, 1)
    assert (len(own.notifications), len(hidden.notifications)) == (2, 1)


@pytest.mark.parametrize("action", ["test", "resend", "change", "replay", "edit"])
def test_what_tokens_send_is_limited_for_each_topic(stack, client, topic, endpoint, action):
    limit = {"replay": 5, "edit": 60}.get(action, 30)
    subscription = stack.subscribe(topic.id, endpoint, portal=True)
    message = client.publish(topic.id, "x")
    stack.advance(60 - stack.clock.now() % 60)
    tokens = [portal_client(stack, topic.id).token for _ in range(2)]

    def send(number):
        stack.clock.sleep(0.1)
        method, path, body = {
            "test": ("POST", "/test", {}),
            "resend": ("POST", f"/messages/{message.id}/resend", None),
            "replay": ("POST", "/replay", {"from": "latest"}),
            "edit": ("PATCH", "", {"paused": False}),
            "change": ("PATCH", "", {"endpoint": f"{endpoint.url}/{number}"}),
        }[action]
        return with_token(
            stack, tokens[number % 2], method, f"/v1/subscriptions/{subscription.id}{path}", body
        )

    assert [send(number).status < 300 for number in range(limit)] == [True] * limit
    refused = send(limit)
    assert refused.status == 429
    client.send_test(subscription.id)
    stack.clock.sleep(int(refused.headers["retry-after"]))
    assert send(limit).status < 300


def test_a_busy_customer_is_throttled_and_does_not_stop_the_account_publishing(stack):
    stack.client = stack.new_client(requests_per_second=60)
    topic = stack.client.create_topic("orders")
    customer = portal_client(stack, topic.id)
    statuses = [with_token(stack, customer.token, "GET", "/v1/portal").status for _ in range(200)]
    assert 50 <= statuses.count(200) <= 110
    assert set(statuses) == {200, 429}
    assert stack.signed("POST", "/v1/topics/orders/messages", {"body": "x"}).status == 202


def test_p7_a_token_cannot_reach_the_operators_extra_ranges(stack, client, topic, customer, monkeypatch):
    """Nothing connects: a poster that only judges addresses stands in for the network."""

    class Judging:
        def __init__(self, guard: AddressGuard):
            self.guard = guard

        async def post(self, url, headers, body, timeout):
            reached[url] = self.guard.allows("10.1.2.3")
            return HttpReply(200, {}, b"")

        async def close(self):
            pass

    reached = {}
    monkeypatch.setattr(push, "GuardedPoster", Judging)
    stack.configure(FANLOG_LOOPBACK_ONLY="false", FANLOG_EXTRA_RANGES="10.0.0.0/8")
    with pytest.raises(Invalid, match="only public addresses"):
        customer.subscribe(topic.id, "https://10.1.2.3/")
    owners = client.subscribe(topic.id, "https://owners.test/", portal=True)
    customer.subscribe(topic.id, "https://customers.test/")
    stack.settle()
    with pytest.raises(Invalid, match="only public addresses"):
        customer.update_subscription(owners.id, endpoint="https://10.1.2.3/")
    customer.update_subscription(owners.id, endpoint="https://moved.test/")
    stack.settle()
    assert reached == {
        "https://owners.test/": True,
        "https://customers.test/": False,
        "https://moved.test/": False,
    }


@pytest.mark.parametrize(
    "stated",
    [{"filter_policy": {"a": ["x" * 8_192]}}, {"delivery_policy": {"retryDelaysSeconds": [0] * 11}}],
    ids=["filter", "retries"],
)
def test_a_token_has_lower_limits(topic, customer, endpoint, stated):
    subscription = customer.subscribe(topic.id, endpoint.url)
    with pytest.raises(Invalid, match="limit for a portal token"):
        customer.subscribe(topic.id, endpoint.url + "/other", **stated)
    with pytest.raises(Invalid, match="limit for a portal token"):
        customer.update_subscription(subscription.id, **stated)


def test_p7_hiding_a_subscription_cancels_a_tokens_change(
    stack, client, topic, customer, endpoint, endpoints
):
    subscription, new = stack.subscribe(topic.id, endpoint, portal=True), endpoints()
    customer.update_subscription(subscription.id, endpoint=new.url)
    stack.settle()
    assert client.update_subscription(subscription.id, portal=False).pending_endpoint is None
    assert stack.request("GET", new.calls[0].json["confirmUrl"]).status == 404


def test_p7_a_token_repeats_what_it_sees_and_learns_nothing_of_its_headers(stack, topic, customer, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, portal=True, external_id="crm", headers={"x-key": "a"})
    assert customer.subscribe(topic.id, endpoint.url).id == subscription.id
    for guess in "ab":
        with pytest.raises(Conflict, match="edit it to change its headers"):
            customer.subscribe(topic.id, endpoint.url, headers={"x-key": guess})
