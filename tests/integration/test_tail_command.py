import json
from datetime import UTC, datetime

import pytest
from typer.testing import CliRunner

from fanlog.cli import app


@pytest.mark.parametrize("form", ["%Y-%m-%dT%H:%M:%SZ", " %Y-%m-%d %H:%M:%S UTC ", '"%Y-%m-%dt%H:%M:%Sz"'])
def test_tail_from_a_time_merges_every_partition_in_order(stack, form):
    client = stack.new_client()
    topic = client.create_topic("orders", partitions=4)
    moments = []
    for number in range(16):
        stack.advance(2)
        moments.append(datetime.fromtimestamp(stack.clock.now() - 1, UTC))
        client.publish(topic.id, str(number))
        stack.settle()

    command = ["tail", "orders", "--from", moments[3].strftime(form), "--no-follow", "--json"]
    shown = [json.loads(line) for line in CliRunner().invoke(app, command, obj=client).stdout.splitlines()]

    assert [int(message["body"]) for message in shown] == list(range(3, 16))
    assert len({message["partition"] for message in shown}) > 1
