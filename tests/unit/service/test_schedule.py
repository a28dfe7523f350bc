from hypothesis import given
from hypothesis import strategies as st

from fanlog_service.delivery.schedule import MAX_DUE_TIMES, Schedule

NOW = 1_800_000_000


@given(st.sets(st.integers(1, 36_000), min_size=1, max_size=300))
def test_no_retry_is_forgotten_or_much_delayed_when_due_times_are_merged(waits):
    due = Schedule().with_due([NOW + wait for wait in waits], NOW).due
    assert len(due) <= MAX_DUE_TIMES
    assert all(any(wait <= time - NOW <= 2 * wait for time in due) for wait in waits)


def test_the_watchdog_ends_only_on_two_zero_counts_in_a_row():
    schedule, ended = Schedule().with_watchdog(NOW), []
    for count in (0, 3, 0, 0):
        schedule = schedule.after_count(count, NOW)
        ended.append(schedule.next_look is None)
    assert ended == [False, False, False, True]


def test_a_look_that_is_put_off_leaves_nothing_due_in_the_past():
    assert Schedule(due=(NOW - 5, NOW + 100)).put_off(10, NOW).due == (NOW + 10, NOW + 100)


def test_times_that_have_passed_do_not_crowd_out_those_to_come():
    passed = Schedule(due=tuple(range(NOW - 10 * MAX_DUE_TIMES, NOW, 10)))
    assert passed.with_due([NOW + 5, NOW + 50], NOW).due == (NOW, NOW + 5, NOW + 50)
