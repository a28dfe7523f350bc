"""An account's quota of requests a second, shared by all execution environments."""

from itertools import cycle
from random import Random

import pytest

from fanlog import errors
from fanlog_service.accounts import request_quota
from fanlog_service.accounts.model import Quotas
from fanlog_service.accounts.store import AccountStore
from fanlog_service.errors import Throttled
from fanlog_service.lambdas import publish
from fanlog_service.topology import LOG_TABLE, MESSAGES_TABLE

START_OF_A_MINUTE = 1_800_000_000


@pytest.fixture
def stack(stacks):
    return stacks(start=START_OF_A_MINUTE)


def post(stack, client, topic):
    return stack.signed("POST", f"/v1/topics/{topic.id}/messages", {"body": "x"}, client=client)


def exhaust(stack, client, topic):
    """Publish until refused, and return the refusal."""
    return next(reply for _ in range(100) if (reply := post(stack, client, topic)).status == 429)


def reports(stack):
    return [call for call in stack.aws.calls_by(operation="UpdateItem") if "RATE#" in str(call.params["Key"])]


def set_quota(stack, client, rate):
    AccountStore(stack.platform()).update_account(client.account_id, quotas=Quotas(requests_per_second=rate))


class Environments:
    """The quota's part of several environments, which is quick enough to be given minutes of traffic."""

    def __init__(self, stack, count, rate):
        self._clock = stack.clock
        self._account = AccountStore(stack.platform()).create_account("a", Quotas(requests_per_second=rate))
        self.quotas = [request_quota.RequestQuota(stack.platform()) for _ in range(count)]

    def admitted(self, turns, per_second, seconds):
        count = 0
        for _ in range(int(per_second * seconds)):
            try:
                self.quotas[next(turns)].admit(self._account)
                count += 1
            except Throttled:
                pass
            self._clock.sleep(1 / per_second)
        return count


def test_a_flood_of_several_environments_gets_about_its_quota_and_spares_another_account(stack):
    def three_environments(platform):
        handlers = cycle([publish.build(platform) for _ in range(3)])
        return lambda event: next(handlers)(event)

    stack.replace("publish", three_environments)
    loud, quiet = stack.new_client(requests_per_second=10), stack.new_client(requests_per_second=10)
    loud_topic, quiet_topic = loud.create_topic("t"), quiet.create_topic("t")
    flood, others = [], []
    for _ in range(100):
        flood += [post(stack, loud, loud_topic).status for _ in range(7)]
        others.append(post(stack, quiet, quiet_topic).status)
        stack.clock.sleep(0.2)
    assert (set(flood), set(others)) == ({202, 429}, {202})
    assert 190 <= flood.count(202) <= 250
    assert len(stack.items(MESSAGES_TABLE)) == flood.count(202) + 100


@pytest.mark.parametrize(("rate", "environments"), [(1, 1), (10, 20), (100, 8), (500, 40)])
def test_a_long_flood_gets_about_its_quota(stack, rate, environments):
    seconds = 300 if rate < 100 else 70
    admitted = Environments(stack, environments, rate).admitted(cycle(range(environments)), 4 * rate, seconds)
    unreported = environments * max(10, rate / 10)
    assert 0.95 * rate * seconds <= admitted <= 1.05 * rate * seconds + unreported


@pytest.mark.parametrize("rate", [1, 10, 100])
@pytest.mark.parametrize("spread", ["evenly", "one busy and many quiet", "at random"])
def test_a_caller_within_its_quota_is_never_refused(stack, rate, spread):
    rng = Random(0)
    turns = {
        "evenly": cycle(range(20)),
        "one busy and many quiet": cycle(turn for quiet in range(1, 20) for turn in (0, quiet)),
        "at random": iter(lambda: rng.randrange(20), None),
    }[spread]
    seconds = 3000 // rate
    assert Environments(stack, 20, rate).admitted(turns, 0.99 * rate, seconds) == int(0.99 * rate * seconds)


def test_a_refusal_names_the_quota_makes_no_aws_call_and_ends_when_it_says(stack):
    client = stack.new_client(requests_per_second=2)
    topic = client.create_topic("t")
    exhaust(stack, client, topic)
    stack.aws.calls.clear()
    refusal = post(stack, client, topic)
    assert (refusal.status, refusal.headers["retry-after"], stack.aws.calls) == (429, "4", [])
    assert "requestsPerSecond quota of 2" in refusal.json()["error"]["message"]
    stack.clock.sleep(4)
    assert post(stack, client, topic).status == 202


def test_functions_and_keys_share_the_quota_and_no_wait_is_longer_than_the_client_accepts(stack):
    client = stack.new_client(requests_per_second=1)
    second_key = stack.new_client(account_id=client.account_id)
    topic = client.create_topic("t")
    for _ in range(4):
        exhaust(stack, client, topic)
        stack.recycle()
    for path in ("/v1/account", f"/v1/topics/{topic.id}/messages"):
        replies = [stack.signed("GET", path, client=second_key) for _ in range(11)]
        assert [reply.status for reply in replies] == [200] * 10 + [429]
        assert replies[-1].headers["retry-after"] == "30"


def test_the_client_waits_and_so_publishes_everything_at_the_quotas_pace(stack):
    client = stack.new_client(requests_per_second=2)
    topic = client.create_topic("t")
    for _ in range(50):
        client.publish(topic.id, "x")
    assert len(stack.items(MESSAGES_TABLE)) == 50
    assert 18 <= stack.clock.now() - START_OF_A_MINUTE <= 25


def test_a_client_that_may_not_wait_is_told_how_long(stack):
    client = stack.new_client(requests_per_second=2)
    topic = client.create_topic("t")
    exhaust(stack, client, topic)
    key = client.credentials
    with pytest.raises(errors.Throttled) as raised:
        stack.client_for(key.access_key, key.secret_key, max_attempts=1).publish(topic.id, "x")
    assert (raised.value.retry_after, raised.value.may_have_applied) == (4, False)


@pytest.mark.parametrize(("rate", "writes"), [(None, 0), (50, 10), (500, 2)])
def test_requests_are_reported_in_chunks_and_only_under_a_quota(stack, rate, writes):
    client = stack.new_client(requests_per_second=rate)
    topic = client.create_topic("t")
    for _ in range(100):
        assert post(stack, client, topic).status == 202
        stack.clock.sleep(0.025)
    assert len(reports(stack)) == writes
    assert all("ttl" in item for item in stack.items(LOG_TABLE))


def test_requests_go_through_while_they_cannot_be_counted(stack):
    client = stack.new_client(requests_per_second=1)
    topic = client.create_topic("t")
    with stack.aws.fail("UpdateItem", function="publish", times=None) as failing:
        assert {post(stack, client, topic).status for _ in range(40)} == {202}
    assert failing.hits == 1
    stack.clock.sleep(request_quota.SECONDS_AFTER_FAILURE)
    assert exhaust(stack, client, topic).status == 429


def test_a_confirmation_link_works_while_its_account_is_refused(stack, endpoint):
    client = stack.new_client(requests_per_second=1)
    client.subscribe(client.create_topic("t").id, endpoint.url)
    stack.settle()
    assert 429 in [stack.signed("GET", "/v1/account", client=client).status for _ in range(30)]
    assert stack.request("GET", endpoint.confirmations[0].json["confirmUrl"]).status == 200


def test_forged_requests_use_none_of_the_quota(stack):
    client = stack.new_client(requests_per_second=1)
    forger = stack.client_for(client.credentials.access_key, "wrong")
    assert {stack.signed("GET", "/v1/account", client=forger).status for _ in range(30)} == {401}
    assert stack.signed("GET", "/v1/account", client=client).status == 200


def test_lowering_a_quota_does_not_charge_earlier_requests_to_it(stack):
    client = stack.new_client(requests_per_second=100)
    topic = client.create_topic("t")
    assert {post(stack, client, topic).status for _ in range(100)} == {202}
    set_quota(stack, client, 2)
    stack.recycle()
    assert exhaust(stack, client, topic).headers["retry-after"] == "4"


def test_an_environment_forgets_the_account_that_it_heard_from_longest_ago(stack, monkeypatch):
    monkeypatch.setattr(request_quota, "MAX_ENTRIES", 2)
    clients = [stack.new_client(requests_per_second=1) for _ in range(3)]
    topics = [client.create_topic("t") for client in clients]
    for client, topic in zip(clients, topics, strict=True):
        exhaust(stack, client, topic)
    assert [post(stack, clients[n], topics[n]).status for n in (2, 1, 0)] == [429, 429, 202]


def test_the_account_shows_its_quotas(stack):
    assert stack.client.get_account().quotas == {
        "topics": 100_000,
        "subscriptions": 200_000,
        "concurrency": 20_000_000,
        "workers": 200,
        "requestsPerSecond": None,
    }
    assert stack.new_client(requests_per_second=7).get_account().quotas["requestsPerSecond"] == 7
