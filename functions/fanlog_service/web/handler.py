"""What an HTTP function does whatever its protocol: read the event, and turn any failure into a response."""

from abc import ABC, abstractmethod
from typing import Any

from fanlog_service.aws.clients import AWS_FAILURES
from fanlog_service.errors import ApiError, Unavailable
from fanlog_service.telemetry import Telemetry
from fanlog_service.web.request import Request
from fanlog_service.web.response import Response, for_gateway


class HttpHandler(ABC):
    def __init__(self, telemetry: Telemetry) -> None:
        self._telemetry = telemetry

    @abstractmethod
    def serve(self, request: Request, ids: dict[str, str]) -> Response:
        """Add to `ids` whatever the request turns out to concern. They are logged if it fails on our side."""

    @abstractmethod
    def render_error(self, error: ApiError, request_id: str) -> Response: ...

    def __call__(self, event: dict[str, Any]) -> dict[str, Any]:
        request_id = event["requestContext"].get("requestId", "")
        ids: dict[str, str] = {}
        try:
            response = self.serve(Request.from_event(event), ids)
        except ApiError as error:
            response = self.render_error(error, request_id)
        except Exception as error:
            self._telemetry.log.exception("request failed", request_id=request_id, extra=ids)
            self._telemetry.alert("ServerErrors")
            response = self.render_error(_for_caller(error), request_id)
        return for_gateway(response, request_id)


def _for_caller(error: Exception) -> ApiError:
    if isinstance(error, AWS_FAILURES):
        return Unavailable("storage did not answer; the call may or may not have taken effect")
    return ApiError("something went wrong on our side")
