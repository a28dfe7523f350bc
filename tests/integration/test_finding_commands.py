"""Searches, counts and reasons, as the command line and the client give them."""

import pytest

from tests.integration.receipts.carriers import Line


def column(rows, name):
    return [row[name] for row in rows]


def test_topics_and_subscriptions_are_searched(cli, client, topic):
    other = client.create_topic("Back-Orders")
    client.create_topic("invoices")
    for owner, name in [(topic, "Acme-2"), (other, "acme-1"), (topic, "globex")]:
        last = client.subscribe(owner.id, external_id=name)
    client.pause(last.id)

    def found(*args):
        return column(cli("subscriptions", "list", *args, "--json"), "externalId")

    assert column(cli("topics", "list", "--search", ' "ORDER" ', "--json"), "name") == [other.name, "orders"]
    assert found("--search", "ACME") == ["acme-1", "Acme-2"]
    assert found("orders", "--search", "acme") == ["Acme-2"]
    assert found("--health", "Paused") == ["globex"]
    assert "No subscription matches." in cli("subscriptions", "list", "--health", "failing")
    assert "Back-Orders" in cli("subscriptions", "list")


def test_a_repeated_create_says_that_nothing_was_created_or_sent(cli, stack, client, endpoint):
    def thrice(*command):
        return [(cli(*command), stack.settle())[0] for _ in range(3)]

    topics = thrice("topics", "create", "orders")
    subscriptions = thrice("subscriptions", "create", "orders", endpoint.url)
    for printed in (topics, subscriptions):
        assert ["exists already" in each for each in printed] == [False, True, True]
    assert sum("is sent a confirmUrl" in each for each in subscriptions) == len(endpoint.confirmations)
    assert "no new request was sent" in subscriptions[-1]

    made = client.create_topic("other")
    assert {made, client.create_topic("other"), client.get_topic("other")} == {made}
    assert made != client.get_topic("orders")


def test_an_update_from_an_old_revision_is_a_conflict(cli, client, topic):
    billing = client.subscribe(topic.id, external_id="billing")
    update = (
        "subscriptions",
        "update",
        "billing",
        "--if-revision",
        client.get_subscription(billing.id).revision,
    )
    cli(*update, "--filter", '{"region": ["eu"]}')
    cli(*update, "--filter", '{"region": ["us"]}', code=5)
    assert client.get_subscription(billing.id).filter_policy == {"region": ["eu"]}


def test_a_message_is_followed_from_its_reference_to_its_dead_letter(cli, stack, client, topic, endpoints):
    broken, paused = endpoints(), endpoints()
    stack.subscribe(topic.id, broken, external_id="broken", delivery_policy={"retryDelaysSeconds": []})
    client.pause(stack.subscribe(topic.id, paused, external_id="resting").id)
    broken.status = 500
    for reference in ("INV-1", "INV-2"):
        stack.advance(60)
        message = client.publish(topic.id, "hello", client_ref=reference)
        stack.settle()

    [found] = cli("find", "--client-ref", "INV-2", "--json")
    assert (found["messageId"], found["topicName"]) == (message.id, "orders")
    assert "INV-2" in cli("find", "--message-id", f' "{message.id}" ')
    everywhere = cli("subscriptions", "list", "orders", "--message-id", message.id)
    assert "deadLettered" in everywhere
    assert "queued (held: paused)" in everywhere
    states = cli("subscriptions", "states", "resting", *["msg_absent"] * 25, f'["{message.id}",', "--json")
    assert column(states, "heldBy") == [None] * 25 + ["paused"]
    expanded = cli("subscriptions", "list", "--expand").splitlines()[1:]
    assert [row.split()[-2:] for row in expanded] == [["0", "2"], ["2", "0"]]

    assert column(cli("dlq", "list", "--order", "newest", "--json"), "clientRef") == ["INV-2", "INV-1"]
    assert column(cli("dlq", "list", "--search", "inv-2", "--json"), "clientRef") == ["INV-2"]
    [letter] = cli("dlq", "list", "--message-id", message.id, "--expand", "--json")
    assert (letter["topicName"], letter["subscription"]["externalId"]) == ("orders", "broken")
    assert (cli("dlq", "count"), cli("dlq", "count", "-s", "resting", "--json")) == ("2\n", {"count": 0})

    broken.status = 200
    client.redrive()
    stack.advance(60)
    attempts = cli("subscriptions", "trace", "broken", message.id).splitlines()[-2:]
    assert [row.split()[-1] for row in attempts] == ["first", "redrive"]


def test_a_filter_that_does_not_match_says_why(cli):
    test = ("subscriptions", "test-filter", '{"region": ["eu"], "tier": ["gold"]}', "--json")
    verdict = cli(*test, "-a", "region=eu", "-a", "tier=tin", code=1)
    assert verdict == {"match": False, "reason": "keys", "keys": ["tier"]}
    assert cli(*test, "--filter-scope", "body", "--body", "text", code=1)["reason"] == "bodyNotJson"


def test_a_quarantine_is_searched_and_counted_and_rates_show_their_base(cli, stack):
    line = Line(stack, "generic")
    line.register("known")
    for reference in ("known", "SM-first", "SM-second"):
        line.report({"providerRef": reference, "status": "delivered"})
        stack.advance(1)

    def held(*args):
        return column(cli("routes", "quarantine", "generic", *args, "--json"), "providerRef")

    assert held("--order", "newest") == ["SM-second", "SM-first"]
    assert held("--search", "FIRST") == ["SM-first"]
    assert cli("routes", "quarantine", "generic", "--count") == "2\n"
    for shown in (cli("routes", "list", "--expand"), cli("routes", "quality", "generic")):
        assert "100.0% (1 of 1)" in shown
        assert "66.7% (2 of 3)" in shown


@pytest.mark.parametrize(
    "command",
    [
        "find",
        "find --client-ref a --from 1h",
        "find orders --message-id msg_1",
        "subscriptions list --message-id msg_1",
        "routes quarantine any --count --search a",
    ],
)
def test_options_that_do_not_go_together_are_refused(cli, command):
    assert "Error: " in cli(*command.split(), code=2)
