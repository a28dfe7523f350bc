"""Concurrency that replays. Only one task runs, until it next sleeps."""

import asyncio
import heapq
from itertools import count
from math import inf

from greenlet import getcurrent, greenlet


class Halted(BaseException):
    """Unwinds the tasks that are still asleep when a run ends."""


class Task(greenlet):
    """Not a thread, since handing over between those would be a fifth of a run."""

    @property
    def done(self):
        return self.dead


class Scheduler:
    def __init__(self, clock):
        self._clock = clock
        self._sleepers = []
        self._order = count()
        self._main = getcurrent()
        self._error = None
        self._halted = False

    @property
    def next_wake(self):
        return self._sleepers[0][0] if self._sleepers else inf

    def spawn(self, work, after=0):
        task = Task(lambda: self._run(work), self._main)
        self._wake_in(after, task)
        return task

    def sleep(self, seconds):
        """Called by a task, to let the others run."""
        if not self._halted:
            self._wake_in(seconds, getcurrent())
            # asyncio allows a thread one running loop, and each environment of `push` has its own.
            loop = asyncio._get_running_loop()
            asyncio._set_running_loop(None)
            self._main.switch()
            asyncio._set_running_loop(loop)
        if self._halted:
            raise Halted

    def step(self):
        """Run the next task until it sleeps or ends, and raise what it raised."""
        moment, _, task = heapq.heappop(self._sleepers)
        self._clock.move_to(moment)
        task.switch()
        if self._error and not self._halted:
            raise self._error

    def halt(self):
        self._halted = True
        while self._sleepers:
            self.step()

    def _wake_in(self, seconds, task):
        heapq.heappush(self._sleepers, (self._clock.now() + seconds, next(self._order), task))

    def _run(self, work):
        try:
            if not self._halted:
                work()
        except BaseException as error:
            self._error = error
