from fanlog_service.api.route import route
from fanlog_service.usecases.ingest import IngestUseCases
from fanlog_service.web.request import Request
from fanlog_service.web.response import Response


class IngestRoutes:
    def __init__(self, ingest: IngestUseCases) -> None:
        self._ingest = ingest

    @route("POST", "/v1/receipts/{routeId}", access="public")
    @route("GET", "/v1/receipts/{routeId}", access="public")
    @route("POST", "/v1/receipts/{routeId}/{token}", access="public")
    @route("GET", "/v1/receipts/{routeId}/{token}", access="public")
    def receive_receipts(self, request: Request, route_id: str, token: str = "") -> Response:
        """Take a provider's receipts and inbound texts, in its own format, at a route's `receiptUrl`.

        The reply is the acknowledgement that the provider expects, and comes after the durable write. A call
        that is not verified gets a 401.
        """
        return Response(200, *self._ingest.receive(request, route_id, token))
