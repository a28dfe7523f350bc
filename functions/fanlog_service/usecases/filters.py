from typing import Any

from fanlog_service.errors import Invalid
from fanlog_service.filtering.matcher import matches
from fanlog_service.filtering.operators import InvalidPolicy
from fanlog_service.filtering.policy import Scope, parse_policy
from fanlog_service.filtering.subject import Subject
from fanlog_service.messages.model import Content, Draft
from fanlog_service.publishing.rules import check_size


def try_filter(filter_policy: dict[str, Any], scope: Scope, message: Draft) -> bool:
    """It reads and stores nothing, so any caller may."""
    try:
        policy = parse_policy(filter_policy, scope)
    except InvalidPolicy as error:
        raise Invalid(str(error)) from None
    check_size([Content.of(message)])
    return matches(policy, Subject(message.attributes or {}, None if message.body_encoding else message.body))
