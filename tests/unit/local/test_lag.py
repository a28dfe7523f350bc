"""Whether an accepted message is still on its way to the log, at each place where it can wait."""

import pytest

from fanlog.local.lag import all_logged


@pytest.fixture
def stack(stacks):
    return stacks()


@pytest.mark.parametrize("waiting_for", ["fanout", "jobs", "sequence"])
def test_a_message_is_unlogged_until_every_function_has_passed_it_on(stack, waiting_for):
    topic = stack.client.create_topic("orders")
    stack.stop(waiting_for)
    if waiting_for == "jobs":
        stack.aws.throttle("SendMessageBatch", function="fanout", times=None)
    published = stack.client.publish(topic.id, "order 84721")
    stack.settle()
    assert not all_logged(stack.runtime)

    stack.start(waiting_for)
    stack.settle()
    assert all_logged(stack.runtime)
    assert stack.client.get_message(topic.id, published.id).offset == 0
