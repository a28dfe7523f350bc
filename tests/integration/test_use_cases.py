"""Use cases serve any API: they take typed arguments and a caller, and decide rights for themselves."""

import inspect
from importlib import import_module
from pkgutil import iter_modules

import pytest
from botocore.auth import SigV4Auth
from botocore.awsrequest import AWSRequest

from fanlog_service import topology, usecases
from fanlog_service.accounts.authenticator import Authenticator
from fanlog_service.accounts.model import Caller
from fanlog_service.accounts.store import AccountStore
from fanlog_service.errors import Conflict, Forbidden
from fanlog_service.log.reader import LogReader
from fanlog_service.messages.model import Draft
from fanlog_service.subscriptions.acknowledged import AcknowledgedOffsets
from fanlog_service.subscriptions.policy import DeliveryPolicy
from fanlog_service.usecases.outbound import NewOutbound
from fanlog_service.usecases.pull import PullRequest
from fanlog_service.usecases.subscription_requests import NewSubscription
from fanlog_service.usecases.subscriptions import SubscriptionUseCases
from fanlog_service.web.handler import HttpHandler
from fanlog_service.web.response import Response
from tests.support.world import populate

MODULES = [import_module(f"{usecases.__name__}.{module.name}") for module in iter_modules(usecases.__path__)]
USE_CASES = {
    f"{name}.{method}": (cls, function)
    for module in MODULES
    for name, cls in inspect.getmembers(module, inspect.isclass)
    if name.endswith("UseCases")
    for method, function in vars(cls).items()
    if not method.startswith("_") and "caller" in inspect.signature(function).parameters
}
READS = ("find", "get", "history", "list_", "quality", "read")


def build(cls, platform):
    reader = LogReader(platform, AcknowledgedOffsets(platform))
    return cls(platform, reader) if "reader" in inspect.signature(cls).parameters else cls(platform)


def caller_of(stack, read_only=False):
    return Caller(AccountStore(stack.platform()).account(stack.client.account_id), read_only, tokens=None)


class PlainTextApi(HttpHandler):
    """Another API, with its own signing service and error format. The body is a topic's id."""

    def __init__(self, platform):
        super().__init__(platform.telemetry)
        self._authenticator = Authenticator(platform)
        self._subscriptions = build(SubscriptionUseCases, platform)

    def serve(self, request, ids):
        caller = self._authenticator.caller(request, "plain")
        made = self._subscriptions.subscribe(caller, request.body.decode(), NewSubscription("pull"))
        return Response(200, made.subscription.id)

    def render_error(self, error, request_id):
        return Response(error.status, f"{error.code}: {error}")


def test_another_api_shares_the_use_cases(stack, client, topic):
    def post(topic_id, service):
        request = AWSRequest("POST", f"{stack.url}/plain", data=topic_id.encode())
        SigV4Auth(client.credentials, service, stack.region).add_auth(request)
        return stack.request("POST", "/plain", topic_id, dict(request.headers)).body.decode()

    stack.replace("control", PlainTextApi)
    subscription_id = post(topic.id, "plain")
    assert post("top_none", "plain") == "notFound: no such topic: 'top_none'"
    assert post(topic.id, "fanlog").startswith("unauthorized: the signature is scoped to")

    client.publish(topic.id, "order 84721")
    stack.settle()
    assert [message.body for message in client.pull(subscription_id).messages] == ["order 84721"]


def test_a_repeat_is_compared_on_the_nested_settings_that_it_states(stack, topic):
    subscriptions, caller = build(SubscriptionUseCases, stack.platform()), caller_of(stack)

    def subscribe(policy, stated=None):
        wanted = NewSubscription("pull", external_id="billing", delivery_policy=policy)
        return subscriptions.subscribe(caller, topic.id, wanted, stated).subscription.id

    first = subscribe(DeliveryPolicy(timeout_seconds=9, raw=True))
    assert subscribe(DeliveryPolicy(raw=True), {"deliveryPolicy.raw"}) == first
    with pytest.raises(Conflict, match=r"deliveryPolicy\.timeoutSeconds"):
        subscribe(DeliveryPolicy(raw=True))


@pytest.mark.parametrize("exists", [True, False])
def test_every_use_case_that_writes_refuses_a_read_only_caller_by_itself(stack, endpoint, exists):
    """In the same words either way, or a read-only key could find out which ids exist."""
    ids = {
        name: value if exists else value[:-4] + "0000" for name, value in populate(stack, endpoint).items()
    }
    stack.settle()
    arguments = {
        "caller": caller_of(stack, read_only=True),
        "topic_id": ids["topicId"],
        "subscription_id": ids["pullId"],
        "job_id": ids["jobId"],
        "route_id": ids["routeId"],
        "outbound_id": ids["outboundId"],
        "new": NewOutbound(ids["routeId"]),
        "wanted": PullRequest(),
        "draft": Draft("x"),
        "drafts": [Draft("x")],
    }
    before = [stack.items(table) for table in topology.TABLES]
    writes = {name: each for name, each in USE_CASES.items() if not name.partition(".")[2].startswith(READS)}
    assert len(writes) >= 20
    for cls, function in writes.values():
        names = list(inspect.signature(function).parameters)[1:]
        with pytest.raises(Forbidden, match="read-only"):
            function(build(cls, stack.platform()), *map(arguments.get, names))
    assert [stack.items(table) for table in topology.TABLES] == before
