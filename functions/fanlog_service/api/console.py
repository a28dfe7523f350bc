from fanlog_service.api.route import route
from fanlog_service.console.site import ROOT
from fanlog_service.web.response import Response


class ConsoleRoutes:
    @route("GET", f"{ROOT}/", access="public")
    def redirect_to_console(self) -> Response:
        """A greedy route key needs something after the slash, so this path falls to `$default`."""
        return Response(308, headers={"location": ROOT})
