"""Fanlog: topics with a replayable log, signed webhooks and carrier receipts.

Names load on first use, so that `fanlog --help`, the pytest plugin and a receiver import only what they need.
"""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fanlog.broker import Batch as Batch
    from fanlog.broker import Broker as Broker
    from fanlog.broker import EvictionCandidate as EvictionCandidate
    from fanlog.broker import Message as Message
    from fanlog.broker import RetentionPolicy as RetentionPolicy
    from fanlog.client import Client as Client
    from fanlog.client.accounts import Account as Account
    from fanlog.client.deliveries import Attempt as Attempt
    from fanlog.client.deliveries import DeadLetter as DeadLetter
    from fanlog.client.deliveries import Failures as Failures
    from fanlog.client.deliveries import MessageState as MessageState
    from fanlog.client.deliveries import MessageSummary as MessageSummary
    from fanlog.client.deliveries import SentTest as SentTest
    from fanlog.client.event_types import EventType as EventType
    from fanlog.client.jobs import Job as Job
    from fanlog.client.log import LogMessage as LogMessage
    from fanlog.client.log import Pulled as Pulled
    from fanlog.client.log import StoredMessage as StoredMessage
    from fanlog.client.portal import Portal as Portal
    from fanlog.client.portal import PortalSession as PortalSession
    from fanlog.client.publishing import Draft as Draft
    from fanlog.client.publishing import Published as Published
    from fanlog.client.receipt_records import Outbound as Outbound
    from fanlog.client.receipt_records import ReportDay as ReportDay
    from fanlog.client.receipt_records import Route as Route
    from fanlog.client.receipt_records import RouteReport as RouteReport
    from fanlog.client.sms import AcceptedText as AcceptedText
    from fanlog.client.sms import InboundText as InboundText
    from fanlog.client.sms import Suppression as Suppression
    from fanlog.client.subscriptions import DeliveryPolicy as DeliveryPolicy
    from fanlog.client.subscriptions import FilterVerdict as FilterVerdict
    from fanlog.client.subscriptions import Progress as Progress
    from fanlog.client.subscriptions import RedrivePolicy as RedrivePolicy
    from fanlog.client.subscriptions import Subscribed as Subscribed
    from fanlog.client.subscriptions import Subscription as Subscription
    from fanlog.client.topics import AccessPolicy as AccessPolicy
    from fanlog.client.topics import Retention as Retention
    from fanlog.client.topics import Topic as Topic
    from fanlog.errors import ApiError as ApiError
    from fanlog.errors import Conflict as Conflict
    from fanlog.errors import FanlogError as FanlogError
    from fanlog.errors import Forbidden as Forbidden
    from fanlog.errors import Invalid as Invalid
    from fanlog.errors import NotFound as NotFound
    from fanlog.errors import ServerError as ServerError
    from fanlog.errors import StorageError as StorageError
    from fanlog.errors import Throttled as Throttled
    from fanlog.errors import TooLarge as TooLarge
    from fanlog.errors import Unauthenticated as Unauthenticated
    from fanlog.records import Offset as Offset

_EXPORTS = {
    "fanlog.broker": ["Batch", "Broker", "EvictionCandidate", "Message", "RetentionPolicy"],
    "fanlog.client": ["Client"],
    "fanlog.client.accounts": ["Account"],
    "fanlog.client.deliveries": [
        "Attempt",
        "DeadLetter",
        "Failures",
        "MessageState",
        "MessageSummary",
        "SentTest",
    ],
    "fanlog.client.event_types": ["EventType"],
    "fanlog.client.jobs": ["Job"],
    "fanlog.client.log": ["LogMessage", "Pulled", "StoredMessage"],
    "fanlog.client.portal": ["Portal", "PortalSession"],
    "fanlog.client.publishing": ["Draft", "Published"],
    "fanlog.client.receipt_records": ["Outbound", "ReportDay", "Route", "RouteReport"],
    "fanlog.client.sms": ["AcceptedText", "InboundText", "Suppression"],
    "fanlog.records": ["Offset"],
    "fanlog.client.subscriptions": [
        "DeliveryPolicy",
        "FilterVerdict",
        "Progress",
        "RedrivePolicy",
        "Subscribed",
        "Subscription",
    ],
    "fanlog.client.topics": ["AccessPolicy", "Retention", "Topic"],
    "fanlog.errors": [
        "ApiError",
        "Conflict",
        "FanlogError",
        "Forbidden",
        "Invalid",
        "NotFound",
        "ServerError",
        "StorageError",
        "Throttled",
        "TooLarge",
        "Unauthenticated",
    ],
}
_MODULES = {name: module for module, names in _EXPORTS.items() for name in names}

if not TYPE_CHECKING:  # Hidden from type checkers, which would otherwise accept any misspelt name.
    __all__ = sorted(_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _MODULES:
            raise AttributeError(f"module 'fanlog' has no attribute {name!r}")
        return getattr(import_module(_MODULES[name]), name)

    def __dir__() -> list[str]:
        return __all__
