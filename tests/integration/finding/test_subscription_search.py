"""Finding subscriptions by name, host and health, without reading the others."""

import pytest

from fanlog_service.aws.items import Key
from fanlog_service.clock import MINUTE
from fanlog_service.provisioning import audit
from fanlog_service.topology import CONTROL_TABLE, DELIVERIES_TABLE
from tests.support.portal import portal_client, with_token

ALL = "/v1/subscriptions"
NO_RETRIES = {"retryDelaysSeconds": []}


@pytest.fixture
def names(listed):
    return lambda **query: [each["externalId"] or each["endpoint"] for each in listed(ALL, **query)]


@pytest.fixture
def customers(stack, client, topic):
    stack.configure(FANLOG_LOOPBACK_ONLY="")
    # Nothing is to be sent to these hosts.
    stack.stop("provision")
    stack.stop("push")
    for label, url in [
        ("Acme Ltd", "https://hooks.zeta.test/a"),
        ("acme-eu", "https://ACME.test:8443/in/1"),
        ("Zoë", "https://acme.test/in/2"),
        (None, "https://beta.test/x"),
        ("https://crm.test/7", "https://crm-hooks.test/"),
    ]:
        client.subscribe(topic.id, url, external_id=label)


def lookups(stack):
    return [item for item in stack.items(DELIVERIES_TABLE) if item["pk"]["S"].startswith("FIND#")]


def test_the_list_is_in_the_order_of_names_whatever_the_page_size(customers, names):
    expected = ["Acme Ltd", "acme-eu", "https://beta.test/x", "https://crm.test/7", "Zoë"]
    assert names() == names(pageSize=1) == expected


def test_a_search_takes_the_start_of_a_name_a_host_or_a_url_as_people_type_it(customers, names):
    for search, expected in {
        "acme": ["Acme Ltd", "acme-eu", "Zoë"],
        "  ACME l ": ["Acme Ltd"],
        "acme.test": ["acme-eu", "Zoë"],
        "acme.test:8443": ["acme-eu"],
        "HTTPS://acme.test/in/2": ["Zoë"],
        "ZOE\u0308": ["Zoë"],
        "beta": ["https://beta.test/x"],
        "https://beta.test/x": ["https://beta.test/x"],
        "https://crm.test/": ["https://crm.test/7"],
        "zeta": [],
        "[": [],
        "#\x00": [],
        "a" * 2048: [],
    }.items():
        assert sorted(names(search=search)) == sorted(names(search=search, pageSize=1)) == sorted(expected), (
            search
        )


def test_names_that_differ_only_past_the_length_of_a_key_are_told_apart(client, topic, names):
    labels = ["é" * 255 + last for last in "ab"]
    for label in labels:
        client.subscribe(topic.id, protocol="pull", external_id=label)
    assert (names(search=labels[1]), sorted(names(search="É", pageSize=1))) == ([labels[1]], labels)


def test_health_follows_a_subscription_through_its_life(stack, client, topic, endpoint, listed):
    def lists():
        healths = ("pending", "failing", "paused", "disabled")
        found = [(health, each["health"]) for health in healths for each in listed(ALL, health=health)]
        assert all(asked == shown for asked, shown in found)
        return [asked for asked, _ in found]

    def publish(status):
        endpoint.status = status
        client.publish(topic.id, "x")
        stack.settle()

    client.subscribe(topic.id, endpoint.url, delivery_policy=NO_RETRIES)
    assert lists() == ["pending"]
    subscription = stack.subscribe(topic.id, endpoint)
    assert lists() == []
    publish(500)
    assert lists() == ["failing"]
    client.pause(subscription.id)
    assert lists() == ["paused"]
    client.resume(subscription.id)
    publish(200)
    assert (lists(), len(lookups(stack))) == ([], 2)
    publish(410)
    assert lists() == ["disabled"]
    assert (listed(ALL, health="disabled", search="other"), listed(ALL, stack.new_client())) == ([], [])
    client.delete_topic(topic.id)
    assert lists() == []
    stack.settle()
    assert lookups(stack) == []


def test_a_guest_whose_right_is_revoked_is_listed_as_disabled(stack, client, topic, listed):
    guest = stack.new_client("guest")
    client.update_topic(topic.id, access_policy={"subscribe": [guest.account_id]})
    guest.pause(guest.subscribe(topic.id, protocol="pull").id)
    assert (listed(ALL, guest, health="disabled"), listed(ALL, guest)[0]["topicName"]) == ([], "orders")
    client.update_topic(topic.id, access_policy={"subscribe": []})
    (revoked,) = listed(ALL, guest, health="disabled")
    assert (revoked["topicName"], listed(ALL, guest, health="paused")) == (None, [])


def test_a_new_endpoint_is_found_once_it_has_confirmed(stack, client, topic, endpoint, names):
    subscription = stack.subscribe(topic.id, endpoint, external_id="acme")
    client.update_subscription(subscription.id, endpoint=endpoint.url.replace("127.0.0.1", "localhost"))
    stack.settle()
    assert (names(search="127."), names(search="local")) == (["acme"], [])
    client.confirm(endpoint.confirmations[-1].json["confirmUrl"])
    assert (names(search="127."), names(search="local"), len(lookups(stack))) == ([], ["acme"], 2)


def test_a_search_reads_only_what_it_finds(stack, client, topic, names):
    made = [client.subscribe(topic.id, protocol="pull", external_id=f"customer-{n}") for n in range(60)]
    client.pause(made[7].id)
    stack.aws.calls.clear()
    assert names(search="customer-42") + names(health="paused") == ["customer-42", "customer-7"]
    asked = str([call.params for call in stack.aws.calls])
    assert ("SUBSCRIBED#" in asked, {each.id for each in made if each.id in asked}) == (
        False,
        {made[7].id, made[42].id},
    )


def as_an_earlier_release_stored_it(stack, new_account=False):
    platform = stack.platform()
    control, deliveries = platform.table(CONTROL_TABLE), platform.table(DELIVERIES_TABLE)
    deliveries.write_each(deliveries.delete(Key(x["pk"]["S"], x["sk"]["S"])) for x in lookups(stack))
    for item in list(control.scan()):
        item.pop("lookups", None)
        if item["sk"] == "ACCOUNT" and not new_account:
            item["doc"] = item["doc"].replace(b',"has_lookups":true', b"")
        control.write(control.put(Key.of(item), item))
    stack.recycle()


def test_what_an_earlier_release_stored_is_found_before_during_and_after_the_audit(
    stack, client, topic, names, monkeypatch
):
    labels = [f"customer-{n:02}" for n in range(12)]
    made = [client.subscribe(topic.id, protocol="pull", external_id=label) for label in labels]
    client.pause(made[3].id)
    as_an_earlier_release_stored_it(stack)
    client.pause(made[4].id)
    begun = stack.signed("GET", f"{ALL}?pageSize=5").json()
    monkeypatch.setattr(audit, "ITEMS_PER_PAGE", 8)
    monkeypatch.setattr(audit, "PAGES_PER_RUN", 1)
    runs = 0
    while audit.read_checkpoint(stack.platform()).lookups != "complete":
        assert (sorted(names(search="customer-1")), sorted(names(health="paused"))) == (
            labels[10:],
            labels[3:5],
        )
        stack.advance(5 * MINUTE + 1, max_ticks=1)
        runs += 1
    assert runs > 2
    assert (names(), names(search="customer-1"), names(health="paused")) == (labels, labels[10:], labels[3:5])
    rest = stack.signed("GET", f"{ALL}?pageToken={begun['nextPageToken']}").json()
    assert sorted(each["externalId"] for each in begun["subscriptions"] + rest["subscriptions"]) == labels


def test_what_was_made_during_a_rollback_is_listed_at_once(stack, client, topic, names, monkeypatch):
    stack.sweep()
    labels = [client.subscribe(topic.id, protocol="pull", external_id=label) and label for label in "abc"]
    as_an_earlier_release_stored_it(stack, new_account=True)
    control = stack.platform().table(CONTROL_TABLE)
    control.write(control.put(Key("AUDIT"), {"doc": f'{{"ran_at": {stack.clock.now()}}}'.encode()}))
    monkeypatch.setattr(audit, "ITEMS_PER_PAGE", 1)
    monkeypatch.setattr(audit, "PAGES_PER_RUN", 1)
    for state in ("missing", "adding"):
        assert (audit.read_checkpoint(stack.platform()).lookups, sorted(names())) == (state, labels)
        stack.advance(MINUTE + 1)


def test_a_topics_list_is_searched_too_but_not_by_a_token(stack, client, topic, fifo, listed):
    for on, label in ((topic, "acme-1"), (topic, "beta"), (fifo, "acme-2")):
        client.subscribe(on.id, protocol="pull", external_id=label)
    path, message = f"/v1/topics/{topic.id}/subscriptions", client.publish(topic.id, "x")
    found = listed(path, search="acme", messageId=message.id)
    assert [(each["externalId"], each["delivery"]["detail"]) for each in found] == [("acme-1", "queued")]
    assert listed(path, health="failing") == []
    assert with_token(stack, portal_client(stack, topic.id).token, "GET", f"{path}?search=a").status == 403


def test_an_entry_that_an_earlier_release_left_behind_shows_nothing(stack, client, topic, names):
    subscription = client.subscribe(topic.id, protocol="pull", external_id="acme")
    client.pause(subscription.id)
    stale = lookups(stack)
    client.resume(subscription.id)
    table = stack.platform().table(DELIVERIES_TABLE)
    table.write_each(table.put(Key(item["pk"]["S"], item["sk"]["S"]), {}) for item in stale)
    assert (names(health="paused"), names()) == ([], ["acme"])


def test_expand_gives_each_row_its_progress_in_pages_of_25(stack, client, topic, pages):
    for number in range(26):
        client.subscribe(topic.id, protocol="pull", external_id=f"{number:02}")
    client.publish(topic.id, "x")
    stack.settle()
    for path in (ALL, f"/v1/topics/{topic.id}/subscriptions"):
        backlogs = [
            [s["progress"]["backlog"] for s in p["subscriptions"]] for p in pages(path, expand="true")
        ]
        assert backlogs == [[1] * 25, [1]]


def test_an_owner_learns_how_only_its_own_subscriptions_fare(stack, client, topic, endpoint, listed):
    guest = stack.new_client("guest")
    client.update_topic(topic.id, access_policy={"subscribe": [guest.account_id]})
    guest.subscribe(topic.id, protocol="pull", external_id="guest")
    client.subscribe(topic.id, protocol="pull", external_id="picky", filter_policy={"a": [1]})
    stack.subscribe(topic.id, endpoint, external_id="hook", portal=True)
    message = client.publish(topic.id, "x")
    stack.settle()
    path = f"/v1/topics/{topic.id}/subscriptions"
    details = {
        s["externalId"]: s.get("delivery", {}).get("detail") for s in listed(path, messageId=message.id)
    }
    assert details == {"guest": None, "picky": "filteredOut", "hook": "delivered"}
    assert {s["externalId"] for s in listed(path, expand="true") if "progress" in s} == {"picky", "hook"}
    assert [s["delivery"]["detail"] for s in listed(path, guest, messageId="nonsense")] == ["unknown"]
    seen = with_token(stack, portal_client(stack, topic.id).token, "GET", f"{path}?messageId={message.id}")
    assert [(s["externalId"], s["delivery"]["state"]) for s in seen.json()["subscriptions"]] == [
        (None, "delivered")
    ]
