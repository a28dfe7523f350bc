"""What a function does before its first event."""

import pytest

from fanlog_service import invocation
from fanlog_service.invocation import LambdaHandler


@pytest.fixture
def start(monkeypatch):
    """Initialise a function as Lambda does. Returns its handler, and the list of what has been made."""
    made = []
    monkeypatch.setattr(invocation, "boto3_factory", lambda *_: lambda service, region: made.append(service))

    def build(platform):
        made.append("function")
        return lambda event: event

    def start(kind, *settings):
        monkeypatch.setenv("AWS_REGION", "us-east-1")
        monkeypatch.setenv("AWS_LAMBDA_INITIALIZATION_TYPE", kind)
        for setting in settings:
            monkeypatch.setenv(setting, "set")
        return LambdaHandler("publish", build), made

    return start


@pytest.mark.parametrize(
    ("settings", "clients"),
    [
        ((), []),
        (("FANLOG_CONTROL_TABLE", "FANLOG_KEY_ID"), ["dynamodb", "kms"]),
        (("FANLOG_CONTROL_TABLE", "FANLOG_QUEUE_URL_BASE"), ["dynamodb", "sqs"]),
    ],
)
def test_provisioned_concurrency_builds_the_function_and_its_clients_ahead(start, settings, clients):
    handler, made = start("provisioned-concurrency", *settings)
    assert made == ["function", *clients]
    assert handler({"a": 1}, None) == {"a": 1}
    assert made == ["function", *clients]


def test_an_on_demand_start_makes_only_what_its_event_needs(start):
    handler, made = start("on-demand", "FANLOG_CONTROL_TABLE", "FANLOG_KEY_ID")
    assert made == []
    handler({}, None)
    assert made == ["function"]
