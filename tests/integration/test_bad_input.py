"""Bad input gets a 4xx that names the cause, and writes nothing."""

import json

import pytest

WRITES = ("PutItem", "UpdateItem", "DeleteItem", "TransactWriteItems", "BatchWriteItem")
HOOK = "http://127.0.0.1:9/hook"


@pytest.fixture
def refused(stack, topic):
    def send(method, path, body, status, cause):
        stack.aws.calls.clear()
        raw = body if isinstance(body, bytes | None) else json.dumps(body)
        reply = stack.signed(method, path.format(topic=topic.id), body=raw)
        error = reply.json()["error"]
        assert (reply.status, sorted(error)) == (status, ["code", "message", "requestId"])
        assert cause in error["message"]
        assert len(error["message"]) < 600
        assert [call.operation for call in stack.aws.calls if call.operation in WRITES] == []

    return send


@pytest.mark.parametrize(
    ("body", "status", "cause"),
    [
        (b'{"body": "x"', 400, "not valid JSON"),
        (b"", 400, "missing required field `body`"),
        (b"[]", 400, "Expected `object`"),
        (b'{"body": "\xff"}', 400, "UTF-8"),
        (b'{"body": "\\ud800"}', 400, "surrogate"),
        (b'{"body": "\\udc00"}', 400, "surrogate"),
        (b'{"body": "x", "attributes": {"n": NaN}}', 400, "NaN"),
        (b'{"body": "x", "attributes": {"n": -Infinity}}', 400, "Infinity"),
        (b'{"body": "x", "attributes": {"n": 1e999}}', 400, "out of range"),
        (b'{"body": "x", "attributes": {"n": ' + b"9" * 5000 + b"}}", 400, "out of range"),
        (b'{"body": "x", "attributes": {"n": ' + b"[" * 100_000 + b"}}", 400, "attributes"),
        ({"body": 1}, 400, "body: Expected `str`"),
        ({"body": "x", "Body": "x"}, 400, "unknown field `Body`"),
        ({"body": "x", "y" * 9999: 1}, 400, "unknown field"),
        ({"body": "x", "attributes": {"fine": 1, "a": {"b": 1}}}, 400, "attributes['a']: Expected"),
        (b'{"body": "x", "attributes": {"a": {}}, "attributes": 1}', 400, "attributes[...]: Expected"),
        ({"body": "x", "attributes": dict.fromkeys(map(str, range(33)), 1)}, 400, "32"),
        ({"body": "!!", "bodyEncoding": "base64"}, 400, "body: it is not valid base64"),
        ({"body": "é", "bodyEncoding": "base64"}, 400, "body: it is not valid base64"),
        ({"body": "x", "groupId": "g"}, 400, "groupId"),
        ({"body": "x", "deduplicationId": "d"}, 400, "deduplicationId"),
        ({"body": "x" * 262_145}, 413, "262,145 bytes"),
        ({"body": "é" * 131_072, "subject": "s"}, 413, "262,145 bytes"),
        ({"body": "x" * 262_138, "attributes": {"a": 1}}, 413, "262,145 bytes"),
        (b" " * 3_000_000, 413, "2,097,152"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_publish(refused, body, status, cause):
    refused("POST", "/v1/topics/{topic}/messages", body, status, cause)


@pytest.mark.parametrize(
    ("messages", "status", "cause"),
    [
        ([], 400, "messages"),
        ([{"body": "x"}] * 11, 400, "10"),
        ([{"body": "x"}, {"body": None}], 400, "messages[1].body"),
        ([{"body": "x"}, {"body": "x", "attributes": {"a": [[]]}}], 400, "messages[1].attributes['a'][0]"),
        ([{"body": "x"}, {"body": "x", "groupId": "g"}], 400, "messages[1].groupId"),
        ([{"body": "x" * 131_073}] * 2, 413, "262,146 bytes"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_batch_stores_none_of_its_messages(refused, messages, status, cause):
    refused("POST", "/v1/topics/{topic}/messages:batch", {"messages": messages}, status, cause)


@pytest.mark.parametrize(
    ("method", "path", "body", "status", "cause"),
    [
        ("POST", "/v1/topics", {"name": "a b"}, 400, "name: it may hold only the characters [A-Za-z0-9_.-]"),
        ("POST", "/v1/topics", {"name": "a\n"}, 400, "name"),
        ("POST", "/v1/topics", {"name": "a", "partitions": 257}, 400, "partitions"),
        ("POST", "/v1/topics", {"name": "a", "partitions": True}, 400, "partitions"),
        (
            "POST",
            "/v1/topics",
            {"name": "a", "retention": {"maxAgeSeconds": 0}},
            400,
            "retention.maxAgeSeconds",
        ),
        ("PATCH", "/v1/topics/{topic}", {"partitions": 2}, 400, "partitions"),
        ("PATCH", "/v1/topics/{topic}", {"retention": {"maxBytes": "1"}}, 400, "retention.maxBytes"),
        ("PATCH", "/v1/topics/{topic}", {"retention": {"typo": None}}, 400, "typo"),
        ("GET", "/v1/topics?pageSize=0", None, 400, "pageSize"),
        ("GET", "/v1/topics?pageSize=1&pageSize=2", None, 400, "more than once"),
        ("GET", "/v1/topics?pagesize=1", None, 400, "pagesize"),
        ("GET", "/v1/topics?pageToken=AAAAAAAAAAAAAAAAAAAAAKF0", None, 400, "pageToken"),
        ("GET", "/v1/topics?pageToken=%C3%A9", None, 400, "pageToken"),
        ("GET", "/v1/topics/" + "x" * 3000, None, 404, "no such topic"),
        ("GET", "/v1/topics/{topic}/messages?partition=1", None, 400, "partitions are 0 to 0"),
        ("GET", "/v1/topics/{topic}/messages?offset=-1", None, 400, "offset"),
        ("GET", "/v1/topics/{topic}/messages/msg_nonsense", None, 404, "no such message"),
        ("GET", "/v1/dlqs/typo/messages", None, 404, "no such dead-letter queue"),
        ("POST", "/v1/dlqs/default/redrive", {"deadLetterIds": []}, 400, "deadLetterIds"),
        ("POST", "/v1/dlqs/default/redrive", {"from": "yesterday"}, 400, "from"),
        ("GET", "/v2/topics", None, 404, "no such route"),
        ("PUT", "/v1/topics", None, 405, "PUT"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "",
)
def test_a_bad_control_call(refused, method, path, body, status, cause):
    refused(method, path, body, status, cause)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"protocol": "smtp"}, "protocol"),
        ({"endpoint": None}, "endpoint"),
        ({"protocol": "https"}, "must start with https://"),
        ({"protocol": "pull"}, "a pull subscription has none"),
        ({"protocol": "sqs"}, "queue's ARN"),
        ({"protocol": "sms"}, "E.164"),
        ({"endpoint": "http://"}, "absolute URL"),
        ({"endpoint": "http://[::1/"}, "not a valid URL"),
        ({"endpoint": "http://127.0.0.1:99999/"}, "not a valid URL"),
        ({"endpoint": HOOK + "\r\nx: y"}, "control characters"),
        ({"endpoint": "http://user:pw@127.0.0.1/"}, "credentials"),
        ({"endpoint": "http://example.invalid/"}, "loopback"),
        ({"filterPolicy": {"price": [{"numeric": [">", "1"]}]}}, "filterPolicy.price"),
        ({"deliveryPolicy": {"timeoutSeconds": 31}}, "deliveryPolicy.timeoutSeconds"),
        ({"deliveryPolicy": {"retryDelaysSeconds": [36_001]}}, "retryDelaysSeconds[0]"),
        ({"deliveryPolicy": {"onExhausted": "block"}}, "onExhausted"),
        ({"deliveryPolicy": {"maxBacklog": 1, "overflow": "dropOldest"}}, "overflow"),
        ({"deliveryPolicy": {"maxDeliveries": 1}}, "maxDeliveries"),
        ({"deliveryPolicy": {"contentType": "a\r\nb: c"}}, "contentType"),
        ({"headers": {"Webhook-Id": "x"}}, "sets this header itself"),
        ({"headers": {"x": "a\r\nb: c"}}, "printable ASCII"),
        ({"headers": {"a b": "x"}}, "not a valid header name"),
        ({"headers": {"x": "x" * 3000}}, "3,000 bytes"),
        ({"signingSecret": "whsec_short"}, "signingSecret"),
        ({"eventsTopicId": "top_none"}, "eventsTopicId"),
        ({"redrivePolicy": {"dlq": ".."}}, "redrivePolicy.dlq"),
        ({"startFrom": "oldest"}, "startFrom"),
        ({"startFrom": {"offset": 0}}, "startFrom"),
        ({"startFrom": {"time": "2026-01-01T00:00:00"}}, "startFrom.time"),
        ({"startFrom": {"partition": 1, "offset": 0}}, "startFrom.partition"),
        ({"startFrom": {"partition": 0, "offset": 1}}, "startFrom.offset"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_subscription(refused, fields, cause):
    body = {"protocol": "http", "endpoint": HOOK, **fields}
    refused("POST", "/v1/topics/{topic}/subscriptions", body, 400, cause)


@pytest.mark.parametrize("depth", [500, 200_000])
def test_a_deeply_nested_filter_is_refused(refused, depth):
    policy = b'{"a":' * depth + b"[1]" + b"}" * depth
    body = b'{"protocol": "pull", "filterScope": "body", "filterPolicy": ' + policy + b"}"
    refused("POST", "/v1/topics/{topic}/subscriptions", body, 400, "nest")


def test_a_page_token_works_only_for_its_own_list_and_account(stack, client, topic):
    client.create_topic("other")
    token = stack.signed("GET", "/v1/topics?pageSize=1").json()["nextPageToken"]
    assert stack.signed("GET", f"/v1/topics?pageToken={token}").status == 200
    assert stack.signed("GET", f"/v1/dlqs?pageToken={token}").status == 400
    assert stack.signed("GET", f"/v1/topics?pageToken={token}", client=stack.new_client()).status == 400


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be", "utf-32"])
@pytest.mark.parametrize("content_type", ["text/plain", "application/x-www-form-urlencoded"])
def test_a_body_is_json_whatever_its_type_or_mark(stack, client, topic, encoding, content_type):
    body = '{"body": "é+&"}\r\n'.encode(encoding)
    path = f"/v1/topics/{topic.id}/messages"
    reply = stack.signed("POST", path, body=body, headers={"content-type": content_type})
    assert client.get_message(topic.id, reply.json()["messageId"]).body == "é+&"
