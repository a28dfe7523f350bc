import pytest
from botocore.exceptions import ClientError, ReadTimeoutError

from fanlog_service.aws.items import Key
from fanlog_service.topology import DEAD_QUEUE, LOG_TABLE

KEYS = [Key("p", str(n)) for n in range(3)]


@pytest.fixture
def table(stack):
    return stack.platform("caller").table(LOG_TABLE)


def bump(table, key=KEYS[0]):
    return table.update(key, add={"n": 1})


def test_calls_are_recorded_with_their_function(stack, table):
    table.get(KEYS[0])
    [call] = stack.aws.calls
    assert (call.function, call.service, call.operation) == ("caller", "dynamodb", "GetItem")
    assert call.params["Key"] == KEYS[0].wire()


def test_a_throttle_outlasts_botocores_retries_and_hits_only_the_chosen_call(stack, table):
    elsewhere = stack.aws.throttle(function="other")
    stack.aws.throttle("UpdateItem", resource="log")
    with pytest.raises(ClientError, match="ThrottlingException"):
        table.write(bump(table))
    table.write(bump(table))
    assert (table.get(KEYS[0])["n"], elsewhere.hits) == (1, 0)


def test_a_lost_reply_repeats_a_lone_write_but_not_a_transaction(stack, table):
    stack.aws.lose_reply(times=2)
    table.write(bump(table))
    table.write(bump(table, KEYS[1]), bump(table, KEYS[2]))
    assert [table.get(key)["n"] for key in KEYS] == [2, 1, 1]


def test_a_write_can_happen_and_still_time_out(stack, table):
    stack.aws.lose_reply("PutItem", attempts=3)
    with pytest.raises(ReadTimeoutError):
        table.write(table.put(KEYS[0], {}))
    assert table.get(KEYS[0])


def test_partial_replies_take_more_calls_to_finish(stack, table):
    stack.aws.leave_unprocessed("BatchWriteItem")
    stack.aws.leave_unprocessed("BatchGetItem")
    stack.aws.short_pages()
    stack.aws.conflict()
    table.write_each(table.put(key, {}) for key in KEYS)
    table.write(bump(table), bump(table, KEYS[1]))

    assert table.get_many(KEYS).keys() == set(KEYS)
    assert [item.get("n") for item in table.query("p")] == [1, 1, None]
    operations = ("BatchWriteItem", "TransactWriteItems", "BatchGetItem", "Query")
    assert [len(stack.aws.calls_by(operation=name)) for name in operations] == [2, 2, 2, 4]


def test_failed_entries_are_not_sent(stack, sqs):
    url = stack.platform().settings.queue_url(DEAD_QUEUE)
    stack.aws.fail_entries()
    reply = sqs.send_message_batch(QueueUrl=url, Entries=[{"Id": n, "MessageBody": n} for n in "ab"])
    assert [entry["Id"] for entry in reply["Failed"]] == ["a"]
    assert [m["Body"] for m in sqs.receive_message(QueueUrl=url, MaxNumberOfMessages=10)["Messages"]] == ["b"]


@pytest.mark.parametrize("after", [False, True])
def test_a_crashed_function_does_nothing_more(stack, table, after):
    def build(platform):
        own = platform.table(LOG_TABLE)

        def handle(event):
            try:
                own.write(bump(own))
            finally:
                own.write(bump(own, KEYS[1]))

        return handle

    stack.replace("control", build)
    stack.aws.crash("UpdateItem", after=after)
    assert stack.request("GET", "/").status == 500
    assert list(table.get_many(KEYS)) == ([KEYS[0]] if after else [])


def test_a_sealed_secret_opens_only_for_its_owner(stack):
    vault = stack.platform().vault
    sealed = vault.seal(b"secret", "a")
    assert vault.open(sealed, "a") == b"secret"
    with pytest.raises(ClientError, match="InvalidCiphertext"):
        vault.open(sealed, "b")
    with pytest.raises(ClientError, match="4096"):
        vault.seal(b"x" * 4097, "a")


def test_lambda_takes_15_management_calls_a_second(stack):
    lambda_ = stack.platform().clients.lambda_
    for _ in range(15):
        lambda_.list_event_source_mappings()
    with pytest.raises(lambda_.exceptions.TooManyRequestsException):
        lambda_.list_event_source_mappings()
    stack.clock.sleep(1)
    assert lambda_.list_event_source_mappings()["EventSourceMappings"]
