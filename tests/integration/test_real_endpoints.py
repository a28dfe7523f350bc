"""URLs and replies as real servers have them."""

import pytest

NO_RETRIES = {"retryDelaysSeconds": []}
PROCESSING = b"HTTP/1.1 102 Processing\r\n\r\n"


def attempt_at(stack, topic, endpoint, respond):
    endpoint.respond = respond
    subscription = stack.subscribe(topic.id, endpoint, delivery_policy=NO_RETRIES)
    stack.client.publish(topic.id, "x")
    stack.settle()
    (attempt,) = stack.client.list_attempts(subscription.id)
    return attempt


@pytest.mark.parametrize(
    ("subscribed", "sent"),
    [
        ("/team%40shop/run?scope=%2Fhooks%2Frun&sig=q1%2Fw2%3D", None),
        ("/a%2fb/%7Ec//d/../e;v=1?b=2&a=1&a=x+y%20z&flag&ids[]=3", None),
        ("/café?q=a|b&rate=5%#part", "/caf%C3%A9?q=a%7Cb&rate=5%25"),
        ("?only=query", "/?only=query"),
    ],
)
def test_the_path_and_query_are_sent_as_subscribed(stack, client, topic, endpoint, subscribed, sent):
    endpoint.url = endpoint.url.removesuffix("/hook") + subscribed
    stack.subscribe(topic.id, endpoint)
    client.publish(topic.id, "x")
    stack.settle()
    assert [call.path for call in endpoint.calls] == [sent or subscribed] * 2


@pytest.mark.parametrize(
    "headers",
    [
        {"content-security-policy": "x" * 9_000},
        {"content-security-policy": "x" * 100_000, "link": "x" * 100_000},
        {f"x-trace-{n}": "1" for n in range(500)},
    ],
    ids=["9 KB", "200 KB", "500 headers"],
)
def test_a_200_with_large_headers_is_a_delivery(stack, topic, endpoint, headers):
    assert attempt_at(stack, topic, endpoint, lambda call: call.reply(200, headers)).error is None


def test_a_few_interim_replies_are_passed_over(stack, topic, endpoint):
    def respond(call):
        call.write(PROCESSING * 30)
        call.reply(200)

    assert attempt_at(stack, topic, endpoint, respond).error is None


def test_a_200_whose_body_is_all_padding_is_cut_off_like_a_long_one(stack, topic, endpoint):
    head = b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n"
    chunk = b"1;" + b"x" * 1000 + b"\r\n.\r\n"
    assert attempt_at(stack, topic, endpoint, lambda call: call.repeat(chunk, after=head)).error is None


@pytest.mark.parametrize(
    ("respond", "cause"),
    [
        (
            lambda call: call.reply(200, {"link": "x" * 140_000}),
            "a header of the reply is longer than 128 KiB",
        ),
        (lambda call: call.reply(200, dict.fromkeys(range(1100), "1")), "the reply has over 1,000 headers"),
        (lambda call: call.write(b"220 mail.test ESMTP\r\n"), "the reply is not valid HTTP"),
        (lambda call: call.repeat(PROCESSING), "kept sending headers or 1xx replies"),
        (lambda call: call.repeat(b"\r\n"), "kept sending headers or 1xx replies"),
    ],
    ids=["long header", "many headers", "not HTTP", "endless 102", "endless blank lines"],
)
def test_a_refused_reply_names_its_cause(stack, topic, endpoint, respond, cause):
    assert cause in attempt_at(stack, topic, endpoint, respond).error
