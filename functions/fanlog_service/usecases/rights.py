"""What a caller may do. Every use case asks here first.

Something that is not the caller's to see is refused in the same words as something that does not exist,
and a read-only key is refused before either.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, Literal

from fanlog_service.accounts.model import Account, Caller
from fanlog_service.errors import Forbidden, Invalid, NotFound
from fanlog_service.topics.model import Right, Topic

if TYPE_CHECKING:
    # Or `publish` would import every capability on each cold start.
    from fanlog_service.jobs.store import StoredJob
    from fanlog_service.receipts.carrier_route import CarrierRoute
    from fanlog_service.receipts.ledger import Outbound
    from fanlog_service.subscriptions.model import Subscription
    from fanlog_service.subscriptions.store import SubscriptionStore

Access = Literal["read", "write"]
TopicAction = Literal["see", "read", "publish", "subscribe", "manage"]

_NEEDS: dict[TopicAction, tuple[Access, Right]] = {
    "see": ("read", "see"),
    # Whoever may subscribe could have the messages anyway.
    "read": ("read", "subscribe"),
    "publish": ("write", "publish"),
    "subscribe": ("write", "subscribe"),
    "manage": ("write", "manage"),
}


def account(caller: Caller, access: Access) -> Account:
    """The caller's account as a whole: to list or create things, and for its dead-letter queues."""
    if caller.portal:
        raise Forbidden("a portal token may not do this")
    return account_or_portal(caller, access)


def account_or_portal(caller: Caller, access: Access) -> Account:
    """For a use case that is open to portal tokens, and must itself keep them to what is theirs."""
    if caller.read_only and access == "write":
        raise Forbidden(f"this {'portal token' if caller.portal else 'access key'} is read-only")
    return caller.account


def topic(caller: Caller, action: TopicAction, topic_id: str, found: Topic | None) -> Topic:
    access, right = _NEEDS[action]
    account_id = (account if action in ("publish", "manage") else account_or_portal)(caller, access).id
    if found and not reaches(caller, found.id):
        found = None
    if found and found.allows(account_id, right):
        return found
    if found is None or not found.allows(account_id, "see"):
        raise NotFound("topic", topic_id)
    if right == "manage":
        raise Forbidden("only a topic's owner may change or delete it")
    raise Forbidden(f"the topic's accessPolicy does not let this account {right}")


def reaches(caller: Caller, topic_id: str) -> bool:
    """To a portal token, no topic but its own exists."""
    return caller.portal is None or caller.portal.topic_id == topic_id


def target_topic(caller: Caller, field: str, topic_id: str, found: Topic | None) -> None:
    """A topic that a setting names, for the service to publish to on the caller's behalf."""
    try:
        topic(caller, "publish", topic_id, found)
    except NotFound as error:
        raise Invalid(f"{field}: {error}") from None


def owns(caller: Caller, found: Topic) -> bool:
    """Only a topic's owner is shown its access policy and other accounts' subscriptions."""
    return caller.account.id == found.owner_id


def may_read(caller: Caller, found: Topic) -> bool:
    return found.allows(caller.account.id, "subscribe")


def subscription(
    caller: Caller, access: Access, subscription_id: str, store: SubscriptionStore
) -> tuple[Subscription, Topic]:
    """Its account keeps this right when it loses the right to the topic, so that it can still clean up."""
    account_id = account_or_portal(caller, access).id
    found, its_topic = store.with_topic(subscription_id)
    still_visible(caller, found)
    if found.account_id == account_id:
        return found, its_topic
    if owns(caller, its_topic):
        raise Forbidden("the subscription is another account's; the topic's accessPolicy can stop it")
    raise NotFound("subscription", subscription_id)


def still_visible(caller: Caller, latest: Subscription) -> None:
    """Also for within a change, since the owner may have hidden the subscription a moment before."""
    if caller.portal and not (latest.portal and reaches(caller, latest.topic_id)):
        raise NotFound("subscription", latest.id)


def job(caller: Caller, access: Access, job_id: str, found: StoredJob | None) -> StoredJob:
    account_id = (account_or_portal if access == "read" else account)(caller, access).id
    if found is None or found.job.account_id != account_id:
        raise NotFound("job", job_id)
    if caller.portal and found.job.session_id != caller.portal.id:
        raise NotFound("job", job_id)
    return found


def carrier_route(
    caller: Caller, access: Access, route_id: str, found: CarrierRoute | None, *, or_deleted: bool = False
) -> CarrierRoute:
    """`or_deleted` is for its outbounds, which outlive it."""
    account_id = account(caller, access).id
    if found is None or (found.deleted and not or_deleted) or found.account_id != account_id:
        raise NotFound("route", route_id)
    return found


def outbound(caller: Caller, access: Access, outbound_id: str, found: Outbound | None) -> Outbound:
    account_id = account(caller, access).id
    if found is None or found.identity.account_id != account_id:
        raise NotFound("outbound", outbound_id)
    return found
