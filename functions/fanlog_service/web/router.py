"""Finding a request's route."""

from collections.abc import Sequence
from typing import Any, Protocol

from fanlog_service.web.route import HttpRoute

Found = tuple[HttpRoute, dict[str, str]]
"""A route and its path's parameters."""


class Router(Protocol):
    def find(self, event: dict[str, Any]) -> Found | None: ...


class DirectRouter:
    """For a hot function's few routes: importing Powertools' resolver adds a sixth to a cold start."""

    def __init__(self, routes: Sequence[HttpRoute]) -> None:
        self._patterns = [(route, route.pattern()) for route in routes]

    def find(self, event: dict[str, Any]) -> Found | None:
        method = event["requestContext"]["http"]["method"]
        for route, pattern in self._patterns:
            if route.method == method and (match := pattern.fullmatch(event["rawPath"])):
                return route, match.groupdict()
        return None
