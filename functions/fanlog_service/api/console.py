from fanlog_service.api.route import route
from fanlog_service.console.site import ROOT, TO_CONSOLE
from fanlog_service.web.response import Response


class ConsoleRoutes:
    @route("GET", f"{ROOT}/", access="public")
    def redirect_to_console(self) -> Response:
        """It redirects to the console."""
        # AWS does not say whether this path goes to the console's greedy route or to `$default`. Both answer.
        return TO_CONSOLE
