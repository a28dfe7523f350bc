"""A topic's `Policy`, in IAM's language, and the access policy that it comes to.

Only plain grants of publishing and subscribing can be enforced. Anything else is refused.
"""

import re
from collections.abc import Iterable, Sequence
from fnmatch import fnmatchcase
from typing import Any

import msgspec

from fanlog_service.errors import Invalid, shown
from fanlog_service.ids import account_number
from fanlog_service.sns.query import Parameters, document
from fanlog_service.topics.model import AccessPolicy

MAX_BYTES = 30 * 1024
MAX_ACCOUNTS = 100
ACTIONS = (
    "GetTopicAttributes",
    "SetTopicAttributes",
    "AddPermission",
    "RemovePermission",
    "DeleteTopic",
    "Subscribe",
    "ListSubscriptionsByTopic",
    "Publish",
)

# Whoever may publish or subscribe may do these too, so they can be granted only together with one of those.
_IMPLIED = {"sns:receive", "sns:gettopicattributes", "sns:listsubscriptionsbytopic"}
_OWNER_KEYS = ("aws:sourceowner", "aws:sourceaccount")
_GRANTS = {"sns:publish", "sns:subscribe"}
_ACCOUNT = re.compile(r"(\*|[0-9]{12})|arn:aws[a-z-]*:iam::([0-9]{12}):root")
_OneOrMore = str | list[str]


class _Statement(Parameters):
    effect: str
    principal: str | dict[str, _OneOrMore]
    action: _OneOrMore
    resource: _OneOrMore = "*"
    sid: str | None = None
    condition: dict[str, dict[str, _OneOrMore]] = msgspec.field(default_factory=dict)


class _Policy(Parameters):
    statement: _Statement | list[_Statement]
    version: str | None = None
    id: str | None = None


def granted_by(text: str, arn: str) -> AccessPolicy:
    publish: set[str] = set()
    subscribe: set[str] = set()
    statements = document(text, _Policy, "Policy", MAX_BYTES).statement
    for number, statement in enumerate(statements if isinstance(statements, list) else [statements]):
        try:
            accounts, actions = _grant(statement, arn)
        except Invalid as error:
            raise Invalid(f"Policy.Statement[{number}].{error}") from None
        publish |= accounts if "sns:publish" in actions else set()
        subscribe |= accounts if "sns:subscribe" in actions else set()
    if max(len(publish), len(subscribe)) > MAX_ACCOUNTS:
        raise Invalid(f"Policy: it may let {MAX_ACCOUNTS} accounts publish, and as many subscribe")
    return AccessPolicy(tuple(sorted(publish)), tuple(sorted(subscribe)))


def describing(stored: str | None, access: AccessPolicy, arn: str) -> str:
    """The policy as it was given, unless the JSON API has since changed who has access."""
    publish, subscribe = _numbers(access.publish, arn), _numbers(access.subscribe, arn)
    if stored and granted_by(stored, arn) == AccessPolicy(publish, subscribe):
        return stored
    default = {
        "Sid": "__default_statement_ID",
        "Effect": "Allow",
        "Principal": {"AWS": "*"},
        "Action": [f"SNS:{action}" for action in ACTIONS],
        "Resource": arn,
        "Condition": {"StringEquals": {"AWS:SourceOwner": _owner(arn)}},
    }
    rights = (("Publish", publish), ("Subscribe", subscribe))
    grants = [
        _statement(f"Fanlog{action}", accounts, [action], arn) for action, accounts in rights if accounts
    ]
    return _json({"Version": "2008-10-17", "Id": "__default_policy_ID", "Statement": [default, *grants]})


def with_permission(text: str, label: str, accounts: Sequence[str], actions: Sequence[str], arn: str) -> str:
    policy, statements = _editable(text)
    if any(statement.get("Sid") == label for statement in statements):
        raise Invalid(f"Label: the policy already has a statement {shown(label)}")
    for action in actions:
        if action not in (*ACTIONS, "Receive"):
            raise Invalid(f"ActionName: {shown(action)} is not an action on a topic")
    return _json({**policy, "Statement": [*statements, _statement(label, accounts, actions, arn)]})


def without_permission(text: str, label: str) -> str:
    policy, statements = _editable(text)
    return _json({**policy, "Statement": [each for each in statements if each.get("Sid") != label]})


def _grant(statement: _Statement, arn: str) -> tuple[set[str], set[str]]:
    """The accounts other than the owner, which has every right, and what they may do."""
    if statement.effect != "Allow":
        raise Invalid("Effect: Fanlog cannot enforce a denial")
    # IAM has no character classes.
    if not any(fnmatchcase(arn, resource) for resource in _all(statement.resource) if "[" not in resource):
        raise Invalid(f"Resource: it must name this topic, {arn}")
    accounts = _accounts(statement.principal)
    for operator, tests in statement.condition.items():
        for key, values in tests.items():
            if operator != "StringEquals" or key.lower() not in _OWNER_KEYS:
                raise Invalid(f"Condition: Fanlog cannot enforce {shown(operator)} on {shown(key)}")
            owners = _accounts({"AWS": values}) - {"*"}
            accounts = owners if "*" in accounts else accounts & owners
    accounts -= {_owner(arn)}
    actions = {action.lower() for action in _all(statement.action)}
    beyond = actions - _GRANTS - (_IMPLIED if actions & _GRANTS else set())
    if accounts and beyond:
        raise Invalid(
            f"Action: Fanlog grants other accounts Publish or Subscribe, and not {shown(min(beyond))}"
        )
    return accounts, actions


def _accounts(principal: str | dict[str, _OneOrMore]) -> set[str]:
    kinds = {"AWS": principal} if isinstance(principal, str) else principal
    accounts = set()
    for kind, names in kinds.items():
        for name in _all(names):
            if not (kind == "AWS" and (found := _ACCOUNT.fullmatch(name))):
                raise Invalid(
                    f"Principal: {shown(name)} is not a Fanlog account's number, its root ARN, or *"
                )
            accounts.add(found[1] or found[2])
    return accounts


def _numbers(accounts: Iterable[str], arn: str) -> tuple[str, ...]:
    numbers = {each if _ACCOUNT.fullmatch(each) else account_number(each) for each in accounts}
    return tuple(sorted(numbers - {_owner(arn)}))


def _statement(label: str, accounts: Sequence[str], actions: Sequence[str], arn: str) -> dict[str, Any]:
    principals = [each if each == "*" else f"arn:{arn.split(':')[1]}:iam::{each}:root" for each in accounts]
    return {
        "Sid": label,
        "Effect": "Allow",
        "Principal": {"AWS": _one_or_more(principals)},
        "Action": _one_or_more([f"SNS:{action}" for action in actions]),
        "Resource": arn,
    }


def _editable(text: str) -> tuple[dict[str, Any], list[dict[str, Any]]]:
    policy = msgspec.json.decode(text)
    statements = policy["Statement"]
    return policy, statements if isinstance(statements, list) else [statements]


def _owner(arn: str) -> str:
    return arn.split(":")[4]


def _all(value: _OneOrMore) -> list[str]:
    return [value] if isinstance(value, str) else value


def _one_or_more(values: list[str]) -> _OneOrMore:
    return values[0] if len(values) == 1 else values


def _json(value: object) -> str:
    return msgspec.json.encode(value).decode()
