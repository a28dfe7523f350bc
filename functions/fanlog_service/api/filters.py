from fanlog_service.accounts.model import Caller
from fanlog_service.errors import Invalid
from fanlog_service.filtering.matcher import matches
from fanlog_service.filtering.operators import InvalidPolicy
from fanlog_service.filtering.policy import Scope, parse_policy
from fanlog_service.filtering.subject import Subject
from fanlog_service.messages.model import Content, Draft
from fanlog_service.publishing.rules import check_size
from fanlog_service.web.model import JsonObject, Model
from fanlog_service.web.route import route


class FilterTest(Model):
    filter_policy: JsonObject
    message: Draft
    filter_scope: Scope | None = None


class FilterVerdict(Model):
    match: bool


class FilterRoutes:
    @route("POST", "/v1/filters/test", access="read")
    def test_filter(self, caller: Caller, body: FilterTest) -> FilterVerdict:
        """Try a filter policy on a message. Nothing is stored."""
        try:
            policy = parse_policy(body.filter_policy, body.filter_scope or "attributes")
        except InvalidPolicy as error:
            raise Invalid(str(error)) from None
        message = body.message
        check_size([Content.of(message)])
        subject = Subject(message.attributes or {}, None if message.body_encoding else message.body)
        return FilterVerdict(matches(policy, subject))
