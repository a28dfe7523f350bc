from base64 import b64encode

import pytest
from standardwebhooks import Webhook

from fanlog_service.clock import HOUR

# As long as a secret may be.
SECRETS = ["whsec_" + b64encode(bytes([n]) * 64).decode() for n in range(7)]


@pytest.fixture
def signers(stack, client, topic, endpoint):
    """The numbers of the secrets that sign a message published now."""

    def publish():
        at = client.get_message(topic.id, client.publish(topic.id, "x").id).published_at
        stack.settle()
        call = endpoint.notifications[-1]
        signed = [Webhook(secret).sign(call.json["messageId"], at, call.body.decode()) for secret in SECRETS]
        return [signed.index(signature) for signature in call.headers["webhook-signature"].split()]

    stack.advance(1 - stack.clock.now() % 1)
    return publish


def test_each_replaced_secret_signs_for_its_own_day(stack, client, topic, endpoint, signers):
    subscription = stack.subscribe(topic.id, endpoint, signing_secret=SECRETS[0])
    for secret in SECRETS[1:3]:
        client.rotate_secret(subscription.id, secret)
        stack.advance(10 * HOUR, max_ticks=1)
    assert signers() == [2, 1, 0]
    stack.advance(5 * HOUR, max_ticks=1)
    assert signers() == [2, 1]


def test_five_old_secrets_fit_beside_the_largest_headers(stack, client, topic, endpoint, signers):
    headers = {f"x-{n:0>38}": "v" * 110 for n in range(20)}
    subscription = stack.subscribe(topic.id, endpoint, signing_secret=SECRETS[0], headers=headers)
    for secret in SECRETS[1:]:
        client.rotate_secret(subscription.id, secret)
    assert signers() == [6, 5, 4, 3, 2, 1]


def test_repeating_a_rotation_or_going_back_adds_no_signature(stack, client, topic, endpoint, signers):
    subscription = stack.subscribe(topic.id, endpoint, signing_secret=SECRETS[0])
    for number in (1, 1, 0):
        client.rotate_secret(subscription.id, SECRETS[number])
    assert signers() == [0, 1]


@pytest.mark.parametrize("number", [1, 2], ids=["keeping the present one", "with a new one"])
def test_expire_old_ends_them_at_once(stack, client, topic, endpoint, signers, number):
    subscription = stack.subscribe(topic.id, endpoint, signing_secret=SECRETS[0])
    client.rotate_secret(subscription.id, SECRETS[1])
    client.rotate_secret(subscription.id, SECRETS[number], expire_old=True)
    assert signers() == [number]
