"""A tenant and its customer, through the client and the command line."""

import json
import queue
from datetime import UTC, datetime

import pytest

from fanlog import Client, Draft, Forbidden, NotFound, Unauthenticated
from fanlog.local.demo.subscriber import Subscriber
from fanlog.loopback import LoopbackServer, Reply

LOGO = b'<svg xmlns="http://www.w3.org/2000/svg"/>'


class NoCodeTool(LoopbackServer):
    """It follows no link, and answers each notification with `status`."""

    def __init__(self, status=200):
        super().__init__(self._answer)
        self.status, self.calls = status, []

    def _answer(self, headers, body):
        call = json.loads(body)
        self.calls.append(call)
        return Reply(200 if "confirmUrl" in call else self.status)


def test_dead_url_is_replaced_and_what_it_missed_is_recovered(cli, client, eventually):
    def subscriptions(command, *args):
        return cli("subscriptions", command, "hook", *args)

    cli("topics", "create", "acme")
    cli("event-types", "put", "invoice.paid", "An invoice was paid.", "--example", '{"invoice": 1}')
    with NoCodeTool(503) as dead, NoCodeTool() as new:
        settings = ["--event-type", "invoice.*", "--confirm-by", "reply", "--retry-delays", "none"]
        created = cli("subscriptions", "create", "acme", dead.url, "--name", "hook", *settings, "--json")
        eventually(lambda: subscriptions("get", "--json")["status"] == "Confirmed")
        cli("publish", "acme", "not wanted", "--event-type", "user.created")
        missed = cli("publish", "acme", "paid", "--event-type", "invoice.paid", "--client-ref", "123").strip()
        eventually(lambda: subscriptions("failures", "--from", "1h", "--json")["deadLettered"] == 1)

        assert subscriptions("update", "--endpoint", new.url, "--json")["pendingEndpoint"] == new.url
        eventually(lambda: subscriptions("get", "--json")["endpoint"] == new.url)
        assert subscriptions("secret", "--json")["signingSecret"] == created["signingSecret"]
        assert subscriptions("test", "--event-type", "invoice.paid", "--json")["statusCode"] == 200
        assert subscriptions("recover", "--from", "1h", "--json")["processed"] == 1
        eventually(lambda: subscriptions("trace", missed, "--json")["state"] == "delivered")
        subscriptions("resend", missed)
        eventually(lambda: len(new.calls) == 4)

    _, test, recovered, resent = new.calls
    assert (test["test"], json.loads(test["body"])) == (True, {"invoice": 1})
    assert (recovered["eventType"], recovered["clientRef"]) == ("invoice.paid", "123")
    assert (recovered["messageId"], resent["messageId"]) == (missed, missed)
    assert "(test)" in subscriptions("attempts")
    assert subscriptions("update", "--all-event-types", "--json")["eventTypes"] is None


def test_raw_delivery_carries_the_type_the_reference_and_the_mark_of_a_test(fanlog_stack, client, eventually):
    topic = client.create_topic("acme")
    with Subscriber(fanlog_stack.url, topic.id) as server:
        hook = client.subscribe(
            "acme", server.url, signing_secret=server.secret, delivery_policy={"raw": True}
        )
        eventually(lambda: client.get_subscription(hook.id).status == "Confirmed")
        assert client.wait_for_test(hook.id, client.send_test(hook.id, body="try").id).test
        client.publish("acme", "paid", event_type="invoice.paid", client_ref='é "1"\r\n')
        eventually(lambda: len(server.notifications) == 2)

    test, real = server.notifications
    assert (test.body, test.test) == ("try", True)
    assert (real.event_type, real.client_ref, real.test) == ("invoice.paid", 'é "1"\r\n', False)


def test_messages_are_found_by_reference_type_and_time(cli, client, eventually):
    def found(*args):
        return [message["body"] for message in cli("find", "acme", *args, "--json")]

    client.create_topic("acme", type="fifo", partitions=1)
    client.publish_batch("acme", [Draft("early", group_id="g", event_type="user.created", client_ref="7")])
    between = datetime.now(UTC)
    rows = "body,kind,invoice\npaid,invoice.paid,123\nvoid,invoice.voided,124\n"
    fields = ["--event-type-from", "kind", "--client-ref-from", "invoice", "--group", "g"]
    cli("publish", "acme", "--file", "-", *fields, input=rows)

    assert eventually(lambda: found("--client-ref", "123")) == ["paid"]
    assert found("--event-type", "invoice.*") == ["void", "paid"]
    assert found("--until", between.isoformat()) == ["early"]
    assert "invoice.voided 124" in cli("tail", "acme", "--no-follow")
    tailed = cli("tail", "acme", "--from", between.isoformat(), "--no-follow", "--json")
    listed = client.list_messages("acme", since=between, page_size=1)
    assert [each["body"] for each in tailed] == [each.body for each in listed] == ["paid", "void"]


def test_portal_link_gives_a_customers_rights_until_it_is_revoked(cli, client, eventually):
    def is_refused():
        try:
            customer.get_portal()
        except Unauthenticated:
            return True
        return False

    acme, other = client.create_topic("acme"), client.create_topic("other")
    customer = Client.from_portal_token(cli("portal", "link", "acme", "--read-only").strip())

    access = customer.get_portal().session
    assert (access.topic_id, access.read_only) == (acme.id, True)
    with pytest.raises(NotFound):
        customer.get_topic(other.id)
    with pytest.raises(Forbidden):
        customer.publish(acme.id, "forged")
    cli("portal", "revoke", "acme", access.session_id)
    eventually(is_refused)


def test_portal_update_keeps_what_it_is_not_given(cli, client, tmp_path):
    (tmp_path / "logo.svg").write_bytes(LOGO)
    cli("portal", "update", "--name", "Shop", "--color", "#0a66c2", "--logo", tmp_path / "logo.svg")
    cli("portal", "update", "--color", "", "--frame-origins", "https://app.example.com")

    portal = cli("portal", "get", "--json")
    assert (portal["name"], portal["color"]) == ("Shop", None)
    assert (portal["frameOrigins"], client.get_portal_logo()) == (["https://app.example.com"], LOGO)
    assert client.set_portal().logo_url is None


def test_catalogue_is_edited(cli):
    cli(
        "event-types", "put", "invoice.paid", "Paid.", "--example", "false", "--schema", '{"type": "boolean"}'
    )
    shown = cli("event-types", "get", "invoice.paid", "--json")
    assert (shown["example"], shown["schema"]) == (False, {"type": "boolean"})
    assert "Paid." in cli("event-types", "list")
    cli("event-types", "delete", "invoice.paid")
    assert cli("event-types", "list", "--json") == []


def test_topic_is_purged_by_name_or_once_deleted_by_id(cli, client):
    client.create_topic("acme")
    deleted = client.create_topic("gone")
    client.delete_topic("gone")

    for topic in ("acme", deleted.id):
        started = cli("topics", "purge", topic, "--yes", "--no-wait", "--json")
        assert client.get_job(started["jobId"]).kind == "purge"
    assert list(client.list_topics()) == []


def test_broker_hands_over_only_the_chosen_types(fanlog_broker):
    received = queue.Queue()
    fanlog_broker.create_topic("acme", type="fifo", partitions=1)
    fanlog_broker.subscribe("acme", "billing", received.put, event_types=["invoice.*"])
    fanlog_broker.publish("acme", b"joined", group_id="g", event_type="user.created")
    fanlog_broker.publish("acme", b"paid", group_id="g", event_type="invoice.paid", client_ref="123")

    message = received.get(timeout=60)
    assert (message.payload, message.event_type, message.client_ref) == (b"paid", "invoice.paid", "123")
