import json
from base64 import b64encode
from urllib.parse import urlsplit

import pytest

from fanlog_service.clock import DAY, HOUR, MINUTE
from fanlog_service.sns import signing
from fanlog_service.sns.keys import SigningKeys
from tests.integration.sns.clients import (
    INVALID,
    Receiver,
    list_queues,
    refusal,
    sns_client,
    typed,
    verify,
)
from tests.support.queues import OwnQueue
from tests.support.world import everything


def retries(**fields):
    return {"minDelayTarget": 10, "maxDelayTarget": 10, "numRetries": 2} | fields


@pytest.mark.parametrize("version", ["1", "2"])
def test_a_message_is_signed_once_for_all_its_subscribers(stack, sns, arn, receivers, monkeypatch, version):
    three = [receivers(arn) for _ in range(3)]
    sns.set_topic_attributes(TopicArn=arn, AttributeName="SignatureVersion", AttributeValue=version)
    signed, sign = [], signing.EnvelopeSigner.sign
    monkeypatch.setattr(signing.EnvelopeSigner, "sign", lambda *given: signed.append(given) or sign(*given))
    sns.publish(TopicArn=arn, Message="é\n\\", Subject="s")
    assert ([verify(stack, each.calls()[0].json) for each in three], len(signed)) == ([version] * 3, 1)


def test_push_signs_what_fan_out_could_not(stack, sns, arn, receivers):
    receiver = receivers(arn)
    with stack.aws.throttle("Decrypt", function="fanout", times=None) as fault:
        sns.publish(TopicArn=arn, Message="m")
        assert (verify(stack, receiver.calls()[0].json), fault.hits > 0) == ("1", True)


def test_a_rotated_key_signs_what_was_waiting_and_a_withdrawn_one_is_not_served(stack, sns, arn, receivers):
    receiver, keys = receivers(arn), SigningKeys(stack.platform())
    old = keys.current()
    receiver.status = 500
    sns.publish(TopicArn=arn, Message="m")
    first = receiver.calls()[0].json
    keys.rotate()
    assert verify(stack, first)
    keys.withdraw(old.key_id)
    stack.advance(MINUTE)
    assert (
        verify(stack, receiver.calls()[-1].json),
        stack.request("GET", first["SigningCertURL"]).status,
    ) == ("1", 404)
    assert stack.platform().vault.open(old.sealed, old.key_id) not in old.sealed


def test_a_native_message_gets_the_nearest_types_and_a_native_subscriber_its_own_envelope(
    stack, arn, receivers, client
):
    receiver = receivers(arn)
    stack.subscribe("orders", receiver.endpoint)
    client.publish("orders", b"\xff", attributes={"s": "x", "n": 1.5, "t": True, "l": [1], "null": None})
    (call,) = receiver.calls()
    kinds = {name: tuple(each.values()) for name, each in call.json["MessageAttributes"].items()}
    assert kinds == {
        "s": ("String", "x"),
        "n": ("Number", "1.5"),
        "t": ("String", "true"),
        "l": ("String.Array", "[1]"),
    }
    assert (call.json["Message"], "Subject" in call.json, receiver.endpoint.bodies) == (
        "/w==",
        False,
        ["/w=="],
    )


def test_each_protocol_gets_its_own_text_under_its_own_signature(stack, sns, arn, receivers):
    receiver, raw, queue = receivers(arn), receivers(arn, RawMessageDelivery="TRUE"), OwnQueue(stack)
    list_queues(stack, queue.arn)
    sns.subscribe(TopicArn=arn, Protocol="sqs", Endpoint=queue.arn)
    stack.settle()
    sns.publish(
        TopicArn=arn, MessageStructure="json", Message='{"default": "d", "http": "h", "https": "s", "sqs": 1}'
    )
    bodies = [receiver.calls()[0].json, json.loads(queue.take()[0]["Body"])]
    assert [(each["Message"], verify(stack, each)) for each in bodies] == [("h", "1"), ("d", "1")]
    assert [(call.body, call.headers["x-amz-sns-rawdelivery"]) for call in raw.calls()] == [(b"h", "true")]


def test_filters_can_be_changed_and_remember_their_scope(sns, arn, receivers):
    receiver = receivers(arn, FilterPolicy='{"tags": ["b"]}')
    for tags in ('["a"]', '["a", "b"]'):
        sns.publish(TopicArn=arn, Message=tags, MessageAttributes={"tags": typed("String.Array", tags)})
    receiver.set("FilterPolicy", "{}")
    receiver.set("FilterPolicyScope", "MessageBody")
    assert not {"FilterPolicy", "FilterPolicyScope"} & receiver.attributes.keys()
    receiver.set("FilterPolicy", '{"a": {"b": [1]}}')
    for body in ('{"a": {"b": 1}}', '{"a": {"b": 2}}'):
        sns.publish(TopicArn=arn, Message=body)
    assert (sorted(receiver.messages), receiver.attributes["FilterPolicyScope"]) == (
        ['["a", "b"]', '{"a": {"b": 1}}'],
        "MessageBody",
    )
    assert "more than once" in refusal(receiver.set, name="FilterPolicy", value='{"a": [1], "a": [2]}')[1]
    for differing in ({"FilterPolicy": "{}"}, {"FilterPolicy": '{"a": [1]}'}, {"RawMessageDelivery": "true"}):
        assert refusal(sns.subscribe, **receiver.request, Attributes=differing)[0] == INVALID


@pytest.mark.parametrize("status", [302, 404, 410])
def test_a_declined_message_is_a_dead_letter_at_once_and_disables_nothing(stack, sns, arn, receivers, status):
    receiver = receivers(arn)
    receiver.status = status
    sns.publish(TopicArn=arn, Message="declined")
    stack.advance(HOUR, max_ticks=2)
    assert (receiver.messages, receiver.native.health) == (["declined"], "healthy")
    receiver.status = 200
    stack.client.redrive()
    assert [call.body for call in receiver.calls()] == [receiver.calls()[0].body] * 2


def test_a_delivery_policy_is_translated_and_a_topics_is_the_default(stack, sns, arn, receivers):
    climbing = retries(
        maxDelayTarget=40, numRetries=7, numNoDelayRetries=1, numMinDelayRetries=1, numMaxDelayRetries=1
    )
    own = {
        "healthyRetryPolicy": climbing,
        "throttlePolicy": {"maxReceivesPerSecond": 2},
        "requestPolicy": {"headerContentType": "application/json"},
    }
    stated, plain = receivers(arn, DeliveryPolicy=json.dumps(own)), receivers(arn)
    policy = stated.native.delivery_policy
    assert (list(policy.retry_delays_seconds), policy.max_per_second, policy.timeout_seconds) == (
        [0, 10, 10, 20, 30, 40, 40],
        2,
        15,
    )
    assert json.loads(stated.attributes["DeliveryPolicy"]) == own | {
        "sicklyRetryPolicy": None,
        "guaranteed": False,
    }
    assert (
        "DeliveryPolicy" in plain.attributes,
        sum(plain.native.delivery_policy.retry_delays_seconds) > DAY,
    ) == (False, True)

    def counts(**topic):
        value = json.dumps({"http": {"defaultHealthyRetryPolicy": retries(), **topic}})
        sns.set_topic_attributes(TopicArn=arn, AttributeName="DeliveryPolicy", AttributeValue=value)
        stack.settle()
        return [
            json.loads(each.attributes["EffectiveDeliveryPolicy"])["healthyRetryPolicy"]["numRetries"]
            for each in (stated, plain)
        ]

    assert (counts(disableSubscriptionOverrides=True), counts()) == ([2, 2], [7, 2])
    plain.status = 500
    sns.publish(TopicArn=arn, Message="m")
    stack.advance(MINUTE)
    assert (len(plain.calls()), stated.calls()[0].headers["content-type"]) == (3, "application/json")


@pytest.mark.parametrize(
    ("policy", "said"),
    [
        ({"healthyRetryPolicy": retries(minDelayTarget=11)}, "more than maxDelayTarget"),
        ({"healthyRetryPolicy": retries(numNoDelayRetries=3)}, "more than numRetries"),
        ({"healthyRetryPolicy": retries(maxDelayTarget=3600, numRetries=3)}, "an hour"),
        ({"healthyRetryPolicy": {"numRetries": 1}}, "minDelayTarget"),
        ({"throttlePolicy": {"maxReceivesPerSecond": 101}}, "maxReceivesPerSecond"),
        ({"guaranteed": True}, "guaranteed"),
    ],
)
def test_a_delivery_policy_that_cannot_be_followed_is_refused(arn, receivers, policy, said):
    code, message = refusal(receivers, arn=arn, DeliveryPolicy=json.dumps(policy))
    assert (code, said in message) == (INVALID, True)


def test_p3_a_pending_endpoint_gets_nothing_and_its_link_works_twice_for_two_days(stack, sns, arn, endpoint):
    receiver = Receiver(stack, sns, endpoint, arn)
    sns.publish(TopicArn=arn, Message="too early")
    (request,) = receiver.calls("SubscriptionConfirmation")
    assert (verify(stack, request.json), sns.subscribe(**receiver.request)["SubscriptionArn"]) == (
        "1",
        "pending confirmation",
    )
    assert refusal(sns.confirm_subscription, TopicArn=arn, Token=request.json["Token"][:-1])[0] == INVALID
    receiver.confirm().confirm()
    assert (receiver.messages, receiver.attributes["ConfirmationWasAuthenticated"]) == ([], "false")
    assert (
        sns.confirm_subscription(TopicArn=arn + "x", Token=request.json["Token"])["SubscriptionArn"]
        == receiver.arn
    )
    stack.clock.sleep(2 * DAY + 1)
    assert stack.request("GET", request.json["SubscribeURL"]).status == 400


@pytest.mark.parametrize("way_back", ["UnsubscribeConfirmation", "SubscriptionConfirmation"])
def test_the_unsubscribe_link_stops_messages_until_the_endpoint_itself_comes_back(
    stack, sns, arn, receivers, way_back
):
    receiver = receivers(arn)
    sns.publish(TopicArn=arn, Message="first")
    link, used = (
        receiver.calls()[0].json["UnsubscribeURL"],
        receiver.calls("SubscriptionConfirmation")[0].json,
    )
    assert [stack.request("GET", url).status for url in (link.partition("&Token")[0], link, link)] == [
        403,
        200,
        200,
    ]
    (goodbye,) = receiver.calls("UnsubscribeConfirmation")
    sns.publish(TopicArn=arn, Message="held")
    assert (
        verify(stack, goodbye.json),
        stack.request("GET", used["SubscribeURL"]).status,
        receiver.messages,
    ) == ("1", 400, ["first"])
    assert [each["SubscriptionArn"] for each in sns.list_subscriptions()["Subscriptions"]] == ["Deleted"]
    assert refusal(sns.get_subscription_attributes, SubscriptionArn=receiver.arn)[0] == ("NotFound", 404)
    if way_back == "SubscriptionConfirmation":
        assert sns.subscribe(**receiver.request)["SubscriptionArn"] == "pending confirmation"
        assert refusal(sns.subscribe, **receiver.request)[0] == ("Throttling", 429)
    receiver.confirm(way_back)
    assert receiver.messages == ["first", "held"]


def test_authenticate_on_unsubscribe_shuts_the_link(stack, sns, arn, endpoint):
    receiver = Receiver(stack, sns, endpoint, arn)
    token = receiver.calls("SubscriptionConfirmation")[0].json["Token"]
    sns.confirm_subscription(TopicArn=arn, Token=token, AuthenticateOnUnsubscribe="true")
    sns.publish(TopicArn=arn, Message="m")
    link = receiver.calls()[0].json["UnsubscribeURL"]
    by_json = f"/v1/subscriptions/unsubscribe?token={link.rpartition('=')[2]}"
    assert (stack.request("GET", link).status, stack.request("POST", by_json).status) == (403, 403)
    sns.unsubscribe(SubscriptionArn=receiver.arn)
    assert (sns.list_subscriptions()["Subscriptions"], receiver.calls("UnsubscribeConfirmation")) == ([], [])


def test_p7_anothers_subscription_cannot_be_read_changed_or_detected(stack, arn, receivers):
    receiver, theirs = receivers(arn), sns_client(stack, stack.new_client("stranger"))
    viewer = sns_client(stack, stack.new_client(account_id=stack.client.account_id, read_only=True))
    before, absent = everything(stack), receiver.arn.replace("orders", "absent")
    said = [
        refusal(theirs.get_subscription_attributes, SubscriptionArn=each) for each in (receiver.arn, absent)
    ]
    assert said[0] == (("NotFound", 404), said[1][1].replace("absent", "orders"))
    theirs.unsubscribe(SubscriptionArn=receiver.arn)
    assert refusal(theirs.list_subscriptions_by_topic, TopicArn=arn)[0] == ("NotFound", 404)
    assert (
        viewer.list_subscriptions_by_topic(TopicArn=arn)["Subscriptions"][0]["SubscriptionArn"]
        == receiver.arn
    )
    for action, parameters in (
        (viewer.unsubscribe, {"SubscriptionArn": receiver.arn}),
        (
            viewer.set_subscription_attributes,
            {"SubscriptionArn": receiver.arn, "AttributeName": "FilterPolicy"},
        ),
        (viewer.publish, {"TopicArn": arn, "Message": "m"}),
        (viewer.subscribe, receiver.request),
        (viewer.create_topic, {"Name": "new"}),
        (viewer.delete_topic, {"TopicArn": arn}),
        (viewer.tag_resource, {"ResourceArn": arn, "Tags": []}),
    ):
        assert refusal(action, **parameters)[0] == ("AuthorizationError", 403)
    assert everything(stack) == before


def test_credentials_in_a_url_become_a_sealed_header(stack, sns, arn, endpoint):
    receiver = Receiver(stack, sns, endpoint, arn, endpoint.url.replace("//", "//ann:hunter%402@"))
    assert endpoint.calls[0].headers["authorization"] == f"Basic {b64encode(b'ann:hunter@2').decode()}"
    assert receiver.attributes["Endpoint"] == endpoint.url.replace("//", "//ann:****@")
    assert "hunter" not in repr(everything(stack)) + stack.logs


def test_a_subscription_of_the_json_api_is_listed_and_can_be_filtered(stack, sns, arn, client):
    pull = client.subscribe("orders", protocol="pull")
    (listed,) = sns.list_subscriptions()["Subscriptions"]
    setting = {"SubscriptionArn": listed["SubscriptionArn"], "AttributeName": "FilterPolicy"}
    sns.set_subscription_attributes(**setting, AttributeValue='{"a": ["b"]}')
    assert (listed["Protocol"], client.get_subscription(pull.id).filter_policy) == ("pull", {"a": ["b"]})
    sns.unsubscribe(SubscriptionArn=listed["SubscriptionArn"])
    assert list(client.list_subscriptions()) == []


def test_an_unsubscribe_is_confirmed_by_a_timer_if_push_cannot_be_invoked(stack, sns, arn, receivers):
    receiver = receivers(arn)
    sns.publish(TopicArn=arn, Message="m")
    link = receiver.calls()[0].json["UnsubscribeURL"]
    with stack.aws.throttle("Invoke", function="sns"):
        assert stack.request("GET", link).status == 200
    stack.advance(10)
    assert len(receiver.calls("UnsubscribeConfirmation")) == 1


@pytest.mark.parametrize("name", ["orders", "orders.fifo"])
@pytest.mark.parametrize("ended_by", ["Unsubscribe", "DeleteTopic"])
def test_every_kind_of_subscription_can_be_managed_here(
    stack, sns, client, endpoints, receivers, name, ended_by
):
    """The use cases are shared, so this is also what shows `make infra` all that this function may call."""
    fifo = name.endswith(".fifo")
    arn = sns.create_topic(Name=name, Attributes={"FifoTopic": str(fifo)})["TopicArn"]
    topic_id, events_id = client.get_topic(name).id, client.create_topic("events").id
    receivers(arn).status = 500
    client.subscribe(topic_id, protocol="pull")
    stack.subscribe(topic_id, endpoints(), start_from="earliest")
    client.pause(stack.subscribe(topic_id, endpoints(), events_topic_id=events_id).id)
    stack.subscribe(topic_id, endpoints(), active=True)
    client.publish(topic_id, "m", **({"group_id": "g"} if fifo else {}))
    stack.advance(MINUTE)

    assert len(sns.list_subscriptions_by_topic(TopicArn=arn)["Subscriptions"]) == 5
    listed = sns.list_subscriptions()["Subscriptions"]
    assert len(listed) == 5
    for each in listed:
        named = {"SubscriptionArn": each["SubscriptionArn"]}
        sns.set_subscription_attributes(**named, AttributeName="FilterPolicy", AttributeValue='{"n": [1]}')
        assert json.loads(sns.get_subscription_attributes(**named)["Attributes"]["FilterPolicy"]) == {
            "n": [1]
        }
        if ended_by == "Unsubscribe":
            sns.unsubscribe(**named)
    if ended_by == "DeleteTopic":
        sns.delete_topic(TopicArn=arn)
    stack.settle()
    assert list(client.list_subscriptions()) == []


@pytest.mark.parametrize("attribute", [("RawMessageDelivery", "true"), ("FilterPolicy", '{"n": [1]}')])
def test_an_endpoint_that_has_left_can_be_subscribed_with_other_attributes(
    stack, sns, arn, receivers, attribute
):
    receiver, (name, value) = receivers(arn), attribute
    assert refusal(sns.subscribe, **receiver.request, Attributes={name: value})[0] == INVALID
    sns.publish(TopicArn=arn, Message="m")
    stack.request("GET", receiver.calls()[0].json["UnsubscribeURL"])
    again = Receiver(stack, sns, receiver.endpoint, arn, **{name: value})
    assert (again.attributes[name], again.attributes["PendingConfirmation"]) == (value, "true")
    assert len(sns.list_subscriptions()["Subscriptions"]) == 1


def test_a_topics_policy_changes_only_what_it_says_anew(stack, sns, arn, receivers):
    receiver = receivers(arn)
    stack.client.update_subscription(receiver.native.id, delivery_policy={"retryDelaysSeconds": [7]})
    for policy in ("", '{"http": {"defaultThrottlePolicy": {"maxReceivesPerSecond": 2}}}'):
        sns.set_topic_attributes(TopicArn=arn, AttributeName="DeliveryPolicy", AttributeValue=policy)
        stack.settle()
    policy = receiver.native.delivery_policy
    assert (list(policy.retry_delays_seconds), policy.max_per_second) == ([7], 2)


def test_a_filter_reads_back_as_its_file_had_it_until_the_json_api_changes_it(stack, arn, receivers):
    receiver, saved = receivers(arn), '{\r\n  "n": [1.50, 1e3]\r\n}\r\n'
    receiver.set("FilterPolicy", "\ufeff" + saved)
    assert receiver.attributes["FilterPolicy"] == saved
    stack.client.update_subscription(receiver.native.id, filter_policy={"n": [2]})
    assert receiver.attributes["FilterPolicy"] == '{"n":[2]}'


def test_a_token_in_place_of_a_user_name_is_not_shown(stack, sns, arn, endpoint):
    Receiver(stack, sns, endpoint, arn, endpoint.url.replace("://", "://hunter2@"))
    assert "hunter2" not in repr(sns.list_subscriptions()) + repr(everything(stack))


def test_the_links_use_the_route_that_api_gateway_matches_exactly(sns, arn, receivers):
    receiver = receivers(arn)
    sns.publish(TopicArn=arn, Message="m")
    links = (
        receiver.calls("SubscriptionConfirmation")[0].json["SubscribeURL"],
        receiver.calls()[0].json["UnsubscribeURL"],
    )
    assert [urlsplit(link).path for link in links] == ["/sns", "/sns"]
