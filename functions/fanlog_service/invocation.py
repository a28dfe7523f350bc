"""The seam between Lambda and a composition root."""

import os
import sys
from collections.abc import Callable
from contextlib import suppress
from random import SystemRandom
from typing import Any

import botocore
from aws_lambda_powertools.shared import user_agent

from fanlog_service.aws.clients import Clients, boto3_factory
from fanlog_service.clock import SystemClock
from fanlog_service.platform import Platform
from fanlog_service.settings import Settings
from fanlog_service.telemetry import Telemetry
from fanlog_service.topology import CONTROL_TABLE

Event = dict[str, Any]
Handler = Callable[[Event], Any]
Builder = Callable[[Platform], Handler]

# The stack gives a function a setting only together with access to what it names.
_CLIENT_BY_SETTING = {
    CONTROL_TABLE.setting: "dynamodb",
    "FANLOG_KEY_ID": "kms",
    "FANLOG_QUEUE_URL_BASE": "sqs",
}


class Environment:
    """One execution environment: built once, then invoked with one event at a time."""

    def __init__(self, build: Builder, platform: Platform) -> None:
        self._handle = build(platform)
        self._telemetry = platform.telemetry

    def invoke(self, event: Event, request_id: str | None) -> Any:
        # Under Powertools' own name for it. Its `inject_lambda_context` would cost a publish far more.
        self._telemetry.log.append_keys(function_request_id=request_id)
        try:
            return self._handle(event)
        except Exception:
            self._telemetry.log.exception("invocation failed")
            raise
        finally:
            self._telemetry.flush()

    def close(self) -> None:
        """Release a handler's connections. Lambda never does; the local runtime must."""
        if close := getattr(self._handle, "close", None):
            close()


class LambdaHandler:
    """What Lambda calls. On demand, it builds its function on the first event and each client when that
    is first used, because a caller is waiting. Provisioned concurrency has time to build them all."""

    def __init__(self, function: str, build: Builder) -> None:
        self._function = function
        self._build = build
        self._environment: Environment | None = None
        if os.environ.get("AWS_LAMBDA_INITIALIZATION_TYPE") == "provisioned-concurrency":
            self._warm()

    def __call__(self, event: Event, context: object) -> Any:
        if self._environment is None:
            self._environment = Environment(self._build, self.platform())
        return self._environment.invoke(event, getattr(context, "aws_request_id", None))

    def _warm(self) -> None:
        platform = self.platform()
        self._environment = Environment(self._build, platform)
        for setting, client in _CLIENT_BY_SETTING.items():
            if setting in os.environ:
                getattr(platform.clients, client)

    def platform(self) -> Platform:
        # Powertools would add a user agent of its own to every AWS call, for 3% of the call's CPU.
        with suppress(ValueError):
            botocore.unregister_initializer(user_agent._initializer_botocore_session)
        settings = Settings(os.environ)
        clock = SystemClock()
        telemetry = Telemetry(self._function, os.environ.get("FANLOG_STACK", "Fanlog"), clock, sys.stdout)
        return Platform(settings, Clients(boto3_factory(settings.region)), clock, SystemRandom(), telemetry)
