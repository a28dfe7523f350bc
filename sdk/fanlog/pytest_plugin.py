"""Fixtures that give your tests the local stack. pytest loads this in every run, so it imports on use."""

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
    """A client of the local stack. It then deletes the topics, event types and dead letters a test added."""
    client = fanlog_stack.client()
    topics, event_types, dead_letters = _topics(client), _event_types(client), _dead_letters(client)
    yield client
    for topic_id in _topics(client) - topics:
        client.delete_topic(topic_id)
    for name in _event_types(client) - event_types:
        client.delete_event_type(name)
    for dlq, dead_letter_id in _dead_letters(client) - dead_letters:
        client.delete_dead_letter(dead_letter_id, dlq=dlq)


@pytest.fixture
def fanlog_broker(fanlog_client: "fanlog.Client") -> Iterator["fanlog.Broker"]:
    """A Broker on the local stack, closed after the test."""
    with fanlog.Broker(fanlog_client, poll_seconds=1) as broker:
        yield broker


def _topics(client: "fanlog.Client") -> set[str]:
    return {topic.id for topic in client.list_topics()}


def _event_types(client: "fanlog.Client") -> set[str]:
    return {each.name for each in client.list_event_types()}


def _dead_letters(client: "fanlog.Client") -> set[tuple[str, str]]:
    return {(dlq.name, each.id) for dlq in client.list_dlqs() for each in client.list_dead_letters(dlq.name)}
