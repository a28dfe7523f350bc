"""Finding a request's route, with Powertools' resolver."""

from collections.abc import Callable, Sequence
from typing import Any, cast

from aws_lambda_powertools.event_handler import APIGatewayHttpResolver, Response
from aws_lambda_powertools.utilities.data_classes import APIGatewayProxyEventV2

from fanlog_service.web.route import HttpRoute
from fanlog_service.web.router import Found


class _Resolver(APIGatewayHttpResolver):
    """Powertools keeps the current event on a class, which the local runtime's threads would share."""

    def _to_proxy_event(self, event: dict[str, Any]) -> APIGatewayProxyEventV2:
        self.current_event = APIGatewayProxyEventV2(event)
        return self.current_event


class ResolverRouter:
    def __init__(self, routes: Sequence[HttpRoute]) -> None:
        self._resolver = _Resolver()
        self._found: Found | None = None
        for route in routes:
            self._resolver.route(route.rule(), route.method)(self._reconciling(route))

    def find(self, event: dict[str, Any]) -> Found | None:
        self._found = None
        self._resolver.resolve(event, cast("Any", None))
        return self._found

    def _reconciling(self, route: HttpRoute) -> Callable[..., Response[None]]:
        def note(**parameters: str) -> Response[None]:
            self._found = (route, parameters)
            return Response(204)

        return note
