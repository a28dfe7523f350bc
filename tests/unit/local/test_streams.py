import pytest

from fanlog.local.patterns import matches
from fanlog_service.aws.items import Key
from fanlog_service.clock import DAY, HOUR
from fanlog_service.topology import JOBS_TABLE, MESSAGES_TABLE


def write(stack, names, spec=MESSAGES_TABLE, **values):
    table = stack.platform().table(spec)
    table.write_each(table.put(Key("p", str(name)), values) for name in names)


def failing(*names):
    def answer(event, platform):
        changes = [record["dynamodb"] for record in event["Records"]]
        failed = [change["SequenceNumber"] for change in changes if change["Keys"]["sk"]["S"] in names]
        return {"batchItemFailures": [{"itemIdentifier": number} for number in failed]}

    return answer


def test_only_records_that_match_arrive_with_binary_as_base64(stack, toys):
    write(stack, "a", doc=b"\0\xff")
    write(stack, "a", doc=b"a change, which fan-out does not take")
    stack.settle()
    [event] = toys["fanout"].events
    assert [record["dynamodb"]["NewImage"]["doc"] for record in event["Records"]] == [{"B": "AP8="}]


@pytest.mark.parametrize(("count", "size", "batches"), [(300, 1, [250, 50]), (20, 300_000, [15, 5])])
def test_a_batch_ends_at_its_size_or_at_six_megabytes(stack, toys, count, size, batches):
    write(stack, range(count), doc=b"x" * size)
    stack.settle()
    assert list(map(len, toys["fanout"].batches)) == batches


def test_everything_from_the_first_failure_is_retried_with_backoff(stack, toys):
    fanout = toys["fanout"]
    fanout.answer = failing("b", "d")
    write(stack, "abcd")
    stack.settle()
    assert fanout.batches == [list("abcd"), list("bcd")]
    stack.advance(1)
    assert len(fanout.batches) == 4
    fanout.answer = failing()
    stack.advance(60)
    assert fanout.batches[4:] == [list("bcd")]


def test_a_batch_is_parked_after_thirty_retries_and_later_records_move_on(stack, toys):
    stack.allow_failures()
    toys["fanout"].answer = failing("b")
    write(stack, "abc")
    stack.settle()
    write(stack, "d")
    stack.advance(HOUR)
    assert toys["fanout"].batches == [list("abc"), *[list("bc")] * 30, ["d"]]
    parked = [record for stream in stack.runtime.streams for record in stream.parked]
    assert [record["dynamodb"]["Keys"]["sk"]["S"] for record in parked] == ["b", "c"]
    assert "2 stream records were parked after 30 retries" in stack.logs


def test_a_report_of_an_unknown_record_fails_the_batch(stack, toys):
    stack.allow_failures()
    toys["fanout"].answer = lambda event, platform: {"batchItemFailures": [{"itemIdentifier": ""}]}
    write(stack, "ab")
    stack.settle()
    assert toys["fanout"].batches == [list("ab")] * 2


def test_records_wait_a_day_for_a_stopped_function(stack, toys):
    stack.allow_failures()
    stack.stop("fanout")
    write(stack, ["old"])
    stack.advance(DAY + 1)
    write(stack, ["new"])
    stack.start("fanout")
    stack.settle()
    assert toys["fanout"].batches == [["new"]]
    assert "parked" in stack.logs


def test_shuffled_and_repeated_records_keep_each_items_order(stack, toys):
    stack.aws.streams.shuffle, stack.aws.streams.duplicates = True, 0.5
    for version in range(3):
        write(stack, range(30), JOBS_TABLE, turn="ready", n=version)
    write(stack, range(30))
    stack.settle()

    [inserted] = toys["fanout"].batches
    assert len(inserted) > len(set(inserted)) == 30
    assert inserted != sorted(inserted, key=int)
    images = [record["dynamodb"]["NewImage"] for event in toys["jobs"].events for record in event["Records"]]
    for name in range(30):
        versions = [image["n"]["N"] for image in images if image["sk"]["S"] == str(name)]
        assert versions == sorted(versions)
        assert set(versions) == {"0", "1", "2"}


@pytest.mark.parametrize(
    ("rule", "expected"),
    [
        ("abc", True),
        ({"prefix": "b"}, False),
        ({"suffix": "c"}, True),
        ({"exists": False}, False),
        ({"anything-but": ["abc"]}, False),
        ({"anything-but": {"prefix": "b"}}, True),
    ],
)
def test_filter_rules(rule, expected):
    assert matches({"a": {"S": [rule]}}, {"a": {"S": "abc"}}) == expected


def test_schedules_tick_every_minute_and_thin_out_on_a_long_jump(stack, toys):
    ticks = []
    toys["sweep"].answer = lambda event, platform: ticks.append(platform.clock.now() - start)
    start = stack.clock.now()
    stack.advance(150)
    assert ticks == [60, 120]
    assert toys["sweep"].events[0]["source"] == "aws.events"
    stack.advance(15 * DAY)
    assert 100 < len(ticks) < 130
    assert ticks[-1] == 150 + 15 * DAY
