"""Fixtures for your own tests. pytest loads this in every run, so it imports on use."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

import fanlog

if TYPE_CHECKING:
    from fanlog.local import LocalStack


@pytest.fixture(scope="session")
def fanlog_stack() -> Iterator["LocalStack"]:
    """One local stack for the whole session, on a free port and with no data kept."""
    from fanlog.local import LocalStack

    with LocalStack() as stack:
        yield stack


@pytest.fixture
def fanlog_client(fanlog_stack: "LocalStack") -> Iterator["fanlog.Client"]:
    """A client of the local stack. What a test adds is deleted after it."""
    client = fanlog_stack.client()
    topics, event_types, dead_letters = _topics(client), _event_types(client), _dead_letters(client)
    routes = _routes(client)
    with fanlog_stack.erasing_new_outbounds():
        yield client
        for topic_id in _topics(client) - topics:
            client.delete_topic(topic_id)
        for route_id in _routes(client) - routes:
            client.delete_route(route_id)
    for name in _event_types(client) - event_types:
        client.delete_event_type(name)
    for dlq, dead_letter_id in _dead_letters(client) - dead_letters:
        client.delete_dead_letter(dead_letter_id, dlq=dlq)


@pytest.fixture
def fanlog_broker(fanlog_client: "fanlog.Client") -> Iterator["fanlog.Broker"]:
    """A Broker on the local stack, closed after the test."""
    with fanlog.Broker(fanlog_client, poll_seconds=1) as broker:
        yield broker


@pytest.fixture
def fanlog_embedded() -> Iterator["fanlog.Broker"]:
    """An embedded Broker in memory, new for each test. It needs no extra."""
    broker = fanlog.Broker.embedded()
    yield broker
    broker.close()


def _routes(client: "fanlog.Client") -> set[str]:
    return {route.id for route in client.list_routes()}


def _topics(client: "fanlog.Client") -> set[str]:
    return {topic.id for topic in client.list_topics()}


def _event_types(client: "fanlog.Client") -> set[str]:
    return {each.name for each in client.list_event_types()}


def _dead_letters(client: "fanlog.Client") -> set[tuple[str, str]]:
    return {(dlq.name, each.id) for dlq in client.list_dlqs() for each in client.list_dead_letters(dlq.name)}
