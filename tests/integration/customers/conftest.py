import pytest

from tests.support.portal import portal_client


@pytest.fixture
def customer(stack, topic):
    """A client with a portal token for `topic`."""
    return portal_client(stack, topic.id)
