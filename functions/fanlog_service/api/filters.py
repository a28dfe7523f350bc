from fanlog_service.api.route import route
from fanlog_service.filtering.policy import Scope
from fanlog_service.messages.model import Draft
from fanlog_service.usecases.filters import FilterVerdict, try_filter
from fanlog_service.web.model import JsonObject, Model


class FilterTest(Model):
    filter_policy: JsonObject
    message: Draft
    filter_scope: Scope | None = None


class FilterRoutes:
    @route("POST", "/v1/filters/test", access="read")
    def test_filter(self, body: FilterTest) -> FilterVerdict:
        """Try a filter policy on a message. Nothing is stored."""
        return try_filter(body.filter_policy, body.filter_scope or "attributes", body.message)
