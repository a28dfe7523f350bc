"""Declaring routes. A route is a method whose annotations say what it takes and gives:

    @route("PATCH", "/v1/topics/{topicId}")
    def update_topic(self, caller: Caller, topic_id: str, body: TopicPatch) -> TopicView: ...

It may ask for `caller`, `request`, `body`, `query` and its path's parameters, and returns a model, None or
a `Response`. The declaration drives both the parsing and the OpenAPI document, so they cannot drift apart.

A path's `{topicId}` may be a name, which has been looked up by the time that it is `topic_id`. A route that
asks for `topic` instead gets it as it was written.
"""

import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, TypeVar

F = TypeVar("F", bound=Callable[..., Any])

RouteAccess = Literal["public", "read", "write"]
"""Who may call: anyone, any key, or a key that is not read-only."""

_PARAMETER = re.compile(r"{(\w+)}")


class HttpRoute(NamedTuple):
    method: str
    path: str
    status: int
    access: RouteAccess
    function: Callable[..., Any]
    portal: bool
    """Whether a portal token may call it. Its use case must then keep the token to its own topic."""

    @property
    def parameters(self) -> list[str]:
        return _PARAMETER.findall(self.path)

    def pattern(self) -> re.Pattern[str]:
        """Each group is named as the function names that parameter."""
        return re.compile(_PARAMETER.sub(lambda found: f"(?P<{_snake_case(found[1])}>[^/]+)", self.path))


def route(
    method: str, path: str, *, status: int = 200, access: RouteAccess | None = None, portal: bool = False
) -> Callable[[F], F]:
    def declare(function: F) -> F:
        declared = HttpRoute(
            method, path, status, access or ("read" if method == "GET" else "write"), function, portal
        )
        function.__dict__.setdefault("routes", []).insert(0, declared)
        return function

    return declare


def routes_of(resource: type) -> Iterator[HttpRoute]:
    for member in vars(resource).values():
        yield from getattr(member, "routes", ())


def _snake_case(name: str) -> str:
    return re.sub("([A-Z])", r"_\1", name).lower()
