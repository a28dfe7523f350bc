import threading
import time
from dataclasses import replace

import pytest

PATIENCE_SECONDS = 10


@pytest.fixture
def platform(stack):
    return replace(stack.platform(), threads=4)


def test_nested_calls_share_one_bound_and_keep_their_order(platform):
    threads = set()

    def spread(path):
        threads.add(threading.current_thread())
        if len(path) < 3:
            return platform.parallel(spread, [(*path, n) for n in range(5)])
        platform.both(lambda: time.sleep(0.001), lambda: threads.add(threading.current_thread()))
        return path

    assert spread(()) == [[[(a, b, c) for c in range(5)] for b in range(5)] for a in range(5)]
    assert len(threads) <= 4


def test_every_thread_is_used_even_after_a_failure(platform):
    with pytest.raises(ZeroDivisionError):
        platform.parallel(lambda n: 1 / 0, range(9))
    together = threading.Barrier(4, timeout=PATIENCE_SECONDS)
    assert sorted(platform.parallel(lambda _: together.wait(), range(4))) == [0, 1, 2, 3]


def test_inner_call_takes_up_threads_as_the_outer_one_frees_them(platform):
    started, inner_began, helped = threading.Barrier(4, timeout=PATIENCE_SECONDS), threading.Event(), set()

    def inner(_):
        inner_began.set()
        helped.add(threading.current_thread())
        time.sleep(0.005 if len(helped) == 1 else 0)

    def outer(wide):
        started.wait()
        return platform.parallel(inner, range(1000)) if wide else inner_began.wait(PATIENCE_SECONDS)

    platform.parallel(outer, [True, False, False, False])
    assert len(helped) > 1


def test_earliest_failure_is_raised_once_the_work_in_hand_has_ended(platform):
    together, ended = threading.Barrier(3, timeout=PATIENCE_SECONDS), []

    def work(number):
        together.wait()
        time.sleep(0.01 * (2 - number))
        ended.append(number)
        if number:
            raise ValueError(number)

    with pytest.raises(ValueError, match="1"):
        platform.parallel(work, range(3))
    assert sorted(ended) == [0, 1, 2]
