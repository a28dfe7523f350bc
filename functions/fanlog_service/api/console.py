from fanlog_service.console.site import ROOT
from fanlog_service.web.route import Reply, route


class ConsoleRoutes:
    @route("GET", f"{ROOT}/", access="public")
    def redirect_to_console(self) -> Reply:
        """A greedy route key needs something after the slash, so this path falls to `$default`."""
        return Reply(308, headers={"location": ROOT})
