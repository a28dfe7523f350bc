"""Lambda's part: warm execution environments, and what becomes of an invocation that fails."""

import json
import math
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Mapping
from contextlib import AbstractContextManager, nullcontext
from importlib import import_module
from typing import Any
from uuid import uuid4

from fanlog_service.clock import Clock
from fanlog_service.invocation import Builder, Environment, Event
from fanlog_service.platform import Platform
from fanlog_service.topology import FunctionSpec

MAX_PAYLOAD_BYTES = 6 * 1024 * 1024


class Killed(BaseException):
    """Ends an execution environment where it stands. No handler catches it, as none survives a kill."""


class InvocationFailed(Exception):
    """The function raised, died, ran out of time, or returned what Lambda cannot pass on."""


class Throttled(InvocationFailed):
    """Lambda had no concurrency left, so the function did not run."""


class Observer:
    """Told of each invocation. This one does nothing."""

    def invoking(self, function: str, event: Event) -> AbstractContextManager[object]:
        """Entered around an invocation, which it fails by raising."""
        return nullcontext()

    def failed(self, function: str, error: BaseException) -> None:
        """An invocation failed, or answered a request with a 500."""


class Functions:
    def __init__(
        self,
        platform: Callable[[str], Platform],
        clock: Clock,
        observer: Observer,
        builders: Mapping[str, Builder],
    ) -> None:
        self.observer = observer
        self.stopped: set[str] = set()
        """Functions that are down: their routes answer 503 and their triggers wait."""
        self.concurrency = math.inf
        """How many invocations may run at once, of all functions together."""
        self.running = 0
        self.throttles: Counter[str] = Counter()
        self._platform = platform
        self._clock = clock
        self._builders = dict(builders)
        self._idle: defaultdict[str, list[Environment]] = defaultdict(list)
        self._generation = 0
        self._lock = threading.Lock()

    def invoke(self, function: FunctionSpec, event: Event) -> Any:
        """Run one event in an environment that nothing else is using. Raises `InvocationFailed`."""
        with self._lock:
            if self.running >= self.concurrency:
                self.throttles[function.name] += 1
                raise Throttled(function.name)
            self.running += 1
        try:
            with self.observer.invoking(function.name, event):
                return self._run(function, event)
        except Throttled:
            raise
        except (Exception, Killed) as error:
            self.observer.failed(function.name, error)
            raise InvocationFailed(function.name) from error
        finally:
            with self._lock:
                self.running -= 1

    def replace(self, function: str, build: Builder) -> None:
        """Deploy other code to a function."""
        self._builders[function] = build
        self.recycle()

    def recycle(self) -> None:
        """Close every environment, a busy one when it finishes. The next invocations start cold."""
        with self._lock:
            idle, self._idle = self._idle, defaultdict(list)
            self._generation += 1
        for environments in idle.values():
            for environment in environments:
                environment.close()

    def _run(self, function: FunctionSpec, event: Event) -> Any:
        generation = self._generation
        environment = self._acquire(function)
        started = self._clock.now()
        survived = True
        try:
            result = environment.invoke(event, str(uuid4()))
        except Killed:
            survived = False
            raise
        finally:
            self._release(function, environment, generation if survived else None)
        # A thread cannot be stopped, so a late result is thrown away instead.
        if self._clock.now() - started > function.timeout_seconds:
            raise TimeoutError(f"{function.name} ran for longer than its {function.timeout_seconds} seconds")
        if len(json.dumps(result)) > MAX_PAYLOAD_BYTES:
            raise ValueError(f"{function.name} returned more than {MAX_PAYLOAD_BYTES} bytes")
        return result

    def _acquire(self, function: FunctionSpec) -> Environment:
        with self._lock:
            if idle := self._idle[function.name]:
                return idle.pop()
        build = self._builders.get(function.name) or import_module(function.module).build
        return Environment(build, self._platform(function.name))

    def _release(self, function: FunctionSpec, environment: Environment, generation: int | None) -> None:
        with self._lock:
            if generation == self._generation:
                self._idle[function.name].append(environment)
                return
        environment.close()
