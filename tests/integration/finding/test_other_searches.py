"""Finding topics, messages, dead letters and quarantined receipts, and counting the last two."""

import pytest

from fanlog_service.clock import DAY
from fanlog_service.usecases import topics
from fanlog_service.web import paging
from tests.integration.receipts.carriers import Line, status
from tests.support.portal import portal_client, with_token
from tests.support.publishing import publish_all

LETTERS = "/v1/dlqs/default/messages"


@pytest.fixture
def failing(stack, endpoint):
    endpoint.status = 500
    policy = {"retryDelaysSeconds": [], "onExhausted": "deadLetter"}
    return lambda topic, **options: stack.subscribe(topic.id, endpoint, delivery_policy=policy, **options).id


def test_a_topic_is_found_by_any_part_of_its_name_however_many_pages_that_takes(client, pages, monkeypatch):
    for name in [f"Customer-{n}" for n in range(30, 45)] + ["z42"]:
        client.create_topic(name)
    monkeypatch.setattr(paging, "MAX_EXAMINED", 2)
    monkeypatch.setattr(topics, "_NAMES_PER_WEIGHT", 3)

    def found(search):
        return [[each["name"] for each in page["topics"]] for page in pages("/v1/topics", search=search)]

    assert found("42") == [[], [], ["Customer-42"], ["z42"]]
    assert found(" customer-44 ")[-1] == ["Customer-44"]


def test_a_message_is_found_in_any_of_the_accounts_own_topics(stack, client, topic, fifo, listed):
    guest = stack.new_client("guest")
    client.update_topic(topic.id, access_policy={"publish": ["*"], "subscribe": ["*"]})
    first = guest.publish(topic.id, "first", client_ref="invoice 7")
    client.publish(fifo.id, "second", client_ref="invoice 7", group_id="g")
    client.publish(topic.id, "other", client_ref="invoice 70")
    stack.settle()

    def found(caller=None, **query):
        return sorted((each["topicName"], each["body"]) for each in listed("/v1/messages", caller, **query))

    assert found(clientRef="invoice 7", pageSize=1) == [("ledger", "second"), ("orders", "first")]
    assert found(messageId=first.id) == [("orders", "first")]
    assert found(guest, messageId=first.id) + found(guest, clientRef="invoice 7") + found(messageId="x") == []
    client.delete_topic(topic.id)
    assert (found(messageId=first.id), found(clientRef="invoice 7")) == ([], [("ledger", "second")])
    for query in ("", "?clientRef=a&messageId=b"):
        assert "either" in stack.signed("GET", f"/v1/messages{query}").json()["error"]["message"]


def test_dead_letters_are_found_by_message_also_after_it_has_expired(
    stack, client, topic, fifo, failing, listed
):
    subscriptions = [failing(topic, external_id="a"), failing(topic, external_id="b")]
    failing(fifo)
    failing(twin := client.create_topic("twin", type="fifo", partitions=1))
    standard, _ = publish_all(client, topic.id, ["standard", "other"])
    ordered = client.publish(fifo.id, "ordered", group_id="g")
    client.publish(twin.id, "same offset", group_id="g")
    stack.settle()

    def check():
        def bodies(message_id, **query):
            return [each["body"] for each in listed(LETTERS, messageId=message_id, pageSize=1, **query)]

        assert bodies(standard.id) == bodies(standard.id, order="newest") == ["standard"] * 2
        assert bodies(standard.id, subscriptionId=subscriptions[0]) == ["standard"]
        assert bodies(ordered.id) == ["ordered"]
        assert bodies(ordered.id, subscriptionId=subscriptions[0]) + bodies("msg_1") == []

    check()
    stack.advance(13 * DAY, max_ticks=2)
    assert listed("/v1/messages", messageId=ordered.id) == []
    check()


def test_dead_letters_are_found_by_reference_customer_or_topic_after_their_messages_expire(
    stack, client, topic, fifo, failing, listed
):
    failing(topic, external_id="Acme Ltd", portal=True)
    failing(fifo, external_id="Beta")
    client.publish(topic.id, "first", client_ref="INV-7")
    client.publish(fifo.id, "second", client_ref="inv-8", group_id="g")
    stack.advance(13 * DAY, max_ticks=2)
    for search, bodies in {
        " inv-7": ["first"],
        "INV": ["first", "second"],
        "acme": ["first"],
        "Ledger": ["second"],
        topic.id: ["first"],
        "ledg": [],
    }.items():
        assert sorted(each["body"] for each in listed(LETTERS, search=search, pageSize=1)) == bodies, search
    assert (
        with_token(stack, portal_client(stack, topic.id).token, "GET", f"{LETTERS}?search=acme").status == 403
    )


def test_a_search_by_message_does_not_read_the_queue(stack, client, topic, failing, pages, monkeypatch):
    failing(topic)
    for number in range(4):
        last = client.publish(topic.id, str(number))
        stack.advance(1)
    monkeypatch.setattr(paging, "MAX_EXAMINED", 2)
    assert [len(page["messages"]) for page in pages(LETTERS, messageId=last.id)] == [1]


def test_letters_come_newest_first_with_their_origin_and_are_counted_in_parts(
    stack, client, topic, failing, listed, pages, monkeypatch
):
    kept, gone = failing(topic, external_id="acme", portal=True), failing(topic, external_id="gone")
    for number in range(3):
        client.publish(topic.id, str(number))
        stack.advance(1)
    client.unsubscribe(gone)
    letters = listed(LETTERS, order="newest", expand="true", pageSize=4)
    assert [(each["body"], each["topicName"]) for each in letters] == [(n, "orders") for n in "221100"]
    assert {x["subscriptionId"]: x["subscription"] and x["subscription"]["externalId"] for x in letters} == {
        kept: "acme",
        gone: None,
    }
    token = portal_client(stack, topic.id).token
    seen = with_token(stack, token, "GET", f"{LETTERS}?expand=true&order=newest").json()["messages"]
    assert [(each["body"], each["subscription"]["externalId"]) for each in seen] == [(n, None) for n in "210"]
    assert with_token(stack, token, "GET", "/v1/dlqs/default/count").json()["count"] == 3

    monkeypatch.setattr(paging, "MAX_EXAMINED", 4)
    assert [page["count"] for page in pages("/v1/dlqs/default/count")] == [4, 2]
    assert [page["count"] for page in pages("/v1/dlqs/default/count", subscriptionId=gone)] == [3]


def test_an_expanded_page_that_outgrows_a_reply_goes_on_in_the_next(stack, client, topic, pages, monkeypatch):
    for label in "abc":
        client.subscribe(topic.id, protocol="pull", external_id=label)
    monkeypatch.setattr(paging, "MAX_PAGE_BYTES", len(stack.signed("GET", "/v1/subscriptions").body))
    found = pages("/v1/subscriptions", expand="true")
    assert [[each["externalId"] for each in page["subscriptions"]] for page in found] == [["a", "b"], ["c"]]


def test_the_quarantine_is_searched_counted_and_listed_newest_first(stack, listed, pages, monkeypatch):
    line = Line(stack, "generic")
    for body in (status("SM-old", "sent"), "not JSON, but about sm-3", status("SM-new", "sent")):
        line.report(body)
        stack.advance(1)
    path = f"/v1/routes/{line.id}/quarantine"
    monkeypatch.setattr(paging, "MAX_EXAMINED", 2)
    assert [each["providerRef"] for each in listed(path, order="newest")] == ["SM-new", None, "SM-old"]
    assert [each["providerRef"] for each in listed(path, search=" sm-NEW")] == ["SM-new"]
    assert [each["reason"] for each in listed(path, search="SM-3")] == ["unparseable"]
    assert [page["count"] for page in pages(f"{path}/count")] == [2, 1]
