"""Subscriptions' secrets are sealed under their account's key. Those that KMS sealed still open."""

import os
import subprocess
import sys

import msgspec
import pytest
from cryptography.exceptions import InvalidTag
from standardwebhooks import Webhook

from fanlog_service.subscriptions.secrets import SubscriptionSecrets
from fanlog_service.subscriptions.store import SubscriptionStore
from fanlog_service.topology import CONTROL_TABLE

HEADERS = {"x-api-key": "hunter2"}


def stored(stack, subscription):
    return SubscriptionStore(stack.platform()).get(subscription.id)


def seal_as_released(stack, subscription):
    vault = stack.platform().vault

    def change(latest, topic):
        plain = msgspec.msgpack.encode(SubscriptionSecrets.open(vault, latest))
        return latest.with_settings(sealed_secrets=vault.seal(plain, latest.id), sealed_account_key=None)

    SubscriptionStore(stack.platform()).change(subscription.id, change)


def deliver_cold(stack, client, topic):
    stack.recycle()
    stack.aws.calls.clear()
    client.publish(topic.id, "x")
    stack.settle()


def assert_signed(endpoint, secret):
    call = endpoint.calls[-1]
    assert Webhook(secret).verify(call.body, dict(call.headers))["type"] == "Notification"
    assert call.headers["x-api-key"] == "hunter2"


def test_a_cold_push_makes_one_kms_call_for_each_account_and_reads_no_account(stack, client, endpoints):
    guest = stack.new_client("guest")
    topic = client.create_topic("shared", access_policy={"subscribe": [guest.account_id]})
    subscribers = [(owner, endpoints()) for owner in (client, client, client, guest, guest)]
    made = [
        stack.subscribe(topic.id, each, client=owner, active=True, headers=HEADERS)
        for owner, each in subscribers
    ]
    assert not stack.aws.calls_by("control", "Encrypt")
    deliver_cold(stack, client, topic)
    for subscription, (_, endpoint) in zip(made, subscribers, strict=True):
        assert_signed(endpoint, subscription.signing_secret)
    assert len(stack.aws.calls_by("push", "Decrypt")) == 2
    assert not [call for call in stack.aws.calls_by("push") if "ACCOUNT#" in str(call.params)]


def test_the_table_holds_no_secret(stack, topic, endpoint):
    subscription = stack.subscribe(topic.id, endpoint, headers=HEADERS)
    held = str(stack.items(CONTROL_TABLE)) + str(stored(stack, subscription).settings.sealed_secrets)
    assert "hunter2" not in held
    assert subscription.signing_secret not in held


def test_secrets_copied_to_another_subscription_do_not_open(stack, client, topic):
    first, second = (stored(stack, client.subscribe(topic.id, protocol="pull")) for _ in range(2))
    with pytest.raises(InvalidTag):
        SubscriptionSecrets.open(
            stack.platform().vault, second.with_settings(sealed_secrets=first.settings.sealed_secrets)
        )


@pytest.mark.parametrize("change", ["headers", "signing secret"])
def test_secrets_that_kms_sealed_open_and_move_when_they_next_change(stack, client, topic, endpoint, change):
    subscription = stack.subscribe(topic.id, endpoint, headers=HEADERS)
    seal_as_released(stack, subscription)
    client.update_subscription(subscription.id, delivery_policy={"maxConcurrency": 7})
    deliver_cold(stack, client, topic)
    assert_signed(endpoint, subscription.signing_secret)
    assert stored(stack, subscription).settings.sealed_account_key is None

    if change == "headers":
        client.update_subscription(subscription.id, headers={"x-other": "1"})
    else:
        client.rotate_secret(subscription.id)
    deliver_cold(stack, client, topic)
    assert len(endpoint.bodies) == 2
    assert_signed(endpoint, subscription.signing_secret)
    (decrypt,) = stack.aws.calls_by("push", "Decrypt")
    assert decrypt.params["EncryptionContext"] == {"owner": client.account_id}


@pytest.mark.parametrize("module", ["lambdas.publish", "lambdas.control", "operations.deployment"])
def test_cryptography_is_not_imported_until_it_is_used(module):
    code = f"import sys, fanlog_service.{module}; print('cryptography' in sys.modules)"
    assert subprocess.check_output([sys.executable, "-c", code], text=True, env=os.environ) == "False\n"
