"""Arguments are read by the service's own request models, so both backends refuse the same things alike."""

import re
from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

from fanlog.broker.backend import Fields
from fanlog.client.session import encode
from fanlog.errors import error_for
from fanlog_service.errors import ApiError
from fanlog_service.web.request import Request

P = ParamSpec("P")
T = TypeVar("T")


def request_of(body: object) -> Request:
    return Request("POST", "", "", {}, encode(body), "")


def camel_case(fields: Fields) -> Fields:
    return {re.sub("_(.)", lambda letter: letter[1].upper(), name): value for name, value in fields.items()}


def with_client_errors(call: Callable[P, T]) -> Callable[P, T]:
    @wraps(call)
    def translated(*args: P.args, **kwargs: P.kwargs) -> T:
        try:
            return call(*args, **kwargs)
        except ApiError as error:
            raise error_for(error.status)(error.status, error.code, str(error)) from None

    return translated
