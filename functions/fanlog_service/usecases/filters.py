from typing import Any, Literal

from fanlog_service.errors import Invalid
from fanlog_service.filtering.budget import Budget
from fanlog_service.filtering.matcher import matches, unmet
from fanlog_service.filtering.operators import InvalidPolicy
from fanlog_service.filtering.policy import Scope, parse_policy
from fanlog_service.filtering.subject import Subject
from fanlog_service.filtering.values import path_name
from fanlog_service.messages.model import Content, Draft
from fanlog_service.publishing.rules import check_size
from fanlog_service.web.model import Model


class FilterVerdict(Model):
    """Without a match, `keys` are those that failed, in the branch of `$or` that came nearest.

    `reason` is `bodyNotJson` if the body is not a JSON object, `noAttributes` if the message has none, and
    otherwise `keys`.
    """

    match: bool
    reason: Literal["keys", "bodyNotJson", "noAttributes"] | None
    keys: list[str]


def try_filter(filter_policy: dict[str, Any], scope: Scope, message: Draft) -> FilterVerdict:
    """It reads and stores nothing, so any caller may."""
    try:
        policy = parse_policy(filter_policy, scope)
    except InvalidPolicy as error:
        raise Invalid(str(error)) from None
    check_size([Content.of(message)])
    subject = Subject(message.attributes or {}, None if message.body_encoding else message.body)
    if matches(policy, subject):
        return FilterVerdict(True, None, [])
    keys = list(dict.fromkeys(path_name(condition.path) for condition in unmet(policy, subject)))
    if subject.fields(scope, Budget()):
        return FilterVerdict(False, "keys", keys)
    return FilterVerdict(False, "bodyNotJson" if scope == "body" else "noAttributes", keys)
