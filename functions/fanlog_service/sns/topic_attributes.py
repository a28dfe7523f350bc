"""Which of SNS's topic attributes can be honoured, and with which values."""

import re

import msgspec
from msgspec.structs import replace

from fanlog_service.errors import Invalid, shown
from fanlog_service.publishing.rules import MAX_BYTES
from fanlog_service.sns import access, delivery_policy
from fanlog_service.sns.query import boolean, check_text, without_mark
from fanlog_service.topics.model import AccessPolicy, Topic

MIN_MESSAGE_BYTES = 1024

_FEEDBACK = re.compile(
    r"(HTTP|SQS|Lambda|Firehose|Application)(SuccessFeedbackSampleRate|(Success|Failure)FeedbackRoleArn)"
)
_CHOICES = {
    "SignatureVersion": ("1", "2"),
    "FifoThroughputScope": ("Topic", "MessageGroup"),
    "TracingConfig": ("PassThrough",),
}
_FIFO_ONLY = ("ContentBasedDeduplication", "FifoThroughputScope")
# Each can still be set to nothing, as Terraform does.
_UNSUPPORTED = {
    "KmsMasterKeyId": "Fanlog has no key for each topic; its tables are encrypted as a whole",
    "ArchivePolicy": "every topic has a log already; set its retention through the JSON API",
}
_DEFAULTS = {
    "DisplayName": "",
    "SignatureVersion": "1",
    "FifoThroughputScope": "Topic",
    "TracingConfig": "PassThrough",
    "ContentBasedDeduplication": "false",
    "MaximumMessageSize": str(MAX_BYTES),
}


def with_attribute(topic: Topic, arn: str, name: str, value: str) -> Topic:
    kept = _checked(topic, name, without_mark(value))
    if name == "Policy":
        topic = replace(topic, access_policy=access.granted_by(kept, arn) if kept else AccessPolicy())
    others = {each: text for each, text in topic.sns_attributes.items() if each != name}
    return replace(topic, sns_attributes={**others, name: kept} if kept else others)


def describe(topic: Topic, arn: str) -> dict[str, str]:
    """Those that can be set, or that say how it behaves. Most are absent until they are set."""
    stored = topic.sns_attributes
    return {
        "DisplayName": "",
        **({"FifoTopic": "true", "ContentBasedDeduplication": "false"} if topic.fifo else {}),
        **stored,
        "Policy": access.describing(stored.get("Policy"), topic.access_policy, arn),
        "EffectiveDeliveryPolicy": delivery_policy.in_force_for_topic(stored.get("DeliveryPolicy")),
    }


def agrees(topic: Topic, arn: str, name: str, value: str) -> bool:
    """Whether setting it would change nothing."""
    before, after = (describe(each, arn) for each in (topic, with_attribute(topic, arn, name, value)))
    old, new = (each.get(name, _DEFAULTS.get(name, "")) for each in (before, after))
    if name.endswith("Policy") and old and new:
        return bool(msgspec.json.decode(old) == msgspec.json.decode(new))
    return old == new


def _checked(topic: Topic, name: str, value: str) -> str:
    """What to store. Empty clears it."""
    if name == "FifoTopic":
        raise Invalid("FifoTopic: it cannot be changed")
    if name in _FIFO_ONLY and not topic.fifo:
        if value.lower() not in ("", "false"):
            raise Invalid(f"{name}: only a FIFO topic has it")
        return ""
    if name in _UNSUPPORTED:
        if value.strip() not in ("", "{}"):
            raise Invalid(f"{name}: {_UNSUPPORTED[name]}")
        return ""
    if _FEEDBACK.fullmatch(name):
        if value not in (("", "0") if name.endswith("Rate") else ("",)):
            raise Invalid(
                f"{name}: Fanlog does not log to CloudWatch for a topic; it keeps every attempt itself"
            )
    elif name in _CHOICES:
        if value and value not in _CHOICES[name]:
            raise Invalid(f"{name}: Fanlog takes {' or '.join(_CHOICES[name])}, not {shown(value)}")
    elif name == "ContentBasedDeduplication":
        return str(boolean(value, name)).lower()
    elif name == "MaximumMessageSize":
        if value and not (
            re.fullmatch(r"[0-9]{1,7}", value) and MIN_MESSAGE_BYTES <= int(value) <= MAX_BYTES
        ):
            raise Invalid(f"{name}: Fanlog takes {MIN_MESSAGE_BYTES:,} to {MAX_BYTES:,} bytes")
    elif name == "DeliveryPolicy":
        delivery_policy.of_topic(value)
    elif name not in ("DisplayName", "Policy"):
        raise Invalid(f"{shown(name)} is not a topic attribute that can be set")
    check_text(value, name, 100 if name == "DisplayName" else access.MAX_BYTES)
    return value
