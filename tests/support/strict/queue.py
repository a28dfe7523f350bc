"""One SQS queue: which messages can be received, and when."""

import json
from dataclasses import dataclass, replace
from itertools import islice

DEDUPLICATION_SECONDS = 300

DEFAULTS = {
    "DelaySeconds": "0",
    "MaximumMessageSize": "1048576",
    "MessageRetentionPeriod": "345600",
    "ReceiveMessageWaitTimeSeconds": "0",
    "VisibilityTimeout": "30",
}


@dataclass
class Message:
    id: str
    body: str
    attributes: dict
    system: dict
    sent_at: float
    visible_at: float
    receives: int = 0
    received_at: float | None = None

    @property
    def group(self):
        return self.system.get("MessageGroupId")

    def in_flight(self, now):
        return self.received_at is not None and now < self.visible_at


class Queue:
    def __init__(self, name, arn, attributes, now):
        self.name = name
        self.arn = arn
        self.fifo = name.endswith(".fifo")
        self.attributes = {**DEFAULTS, **attributes}
        self.tags = {}
        self.created_at = now
        self.messages = {}
        self.deletions = []
        self._sent = 0
        self._recent = {}

    def setting(self, name):
        return int(self.attributes[name])

    @property
    def redrive(self):
        policy = self.attributes.get("RedrivePolicy")
        return json.loads(policy) if policy else None

    def expire(self, now):
        """Messages past the retention period vanish, and no dead-letter queue sees them."""
        oldest = now - self.setting("MessageRetentionPeriod")
        for message in [message for message in self.messages.values() if message.sent_at <= oldest]:
            del self.messages[message.id]

    def add(self, message):
        """Return the message, or the one that it duplicates, even if that has since been deleted."""
        if self.fifo:
            scope = message.group if self.attributes.get("DeduplicationScope") == "messageGroup" else None
            key = (scope, message.system["MessageDeduplicationId"])
            first = self._recent.get(key)
            if first and message.sent_at < first.sent_at + DEDUPLICATION_SECONDS:
                return first
            self._recent[key] = message
            self._sent += 1
            message.system["SequenceNumber"] = str(10**19 + self._sent)
        self.messages[message.id] = message
        return message

    def take(self, count, now, visibility, dead_letters, look_ahead):
        """Receive up to `count` messages. Those received too often go to `dead_letters` instead.

        A FIFO queue looks at only its first `look_ahead` messages for a group that is not blocked.
        """
        oldest = now - self.setting("MessageRetentionPeriod")
        limit = int(self.redrive["maxReceiveCount"]) if dead_letters else None
        blocked = {m.group for m in self.messages.values() if m.in_flight(now)} if self.fifo else ()
        taken, gone = [], []
        for message in islice(self.messages.values(), look_ahead if self.fifo else None):
            if message.sent_at <= oldest:
                gone.append(message)
            elif now < message.visible_at or message.group in blocked:
                continue
            elif limit is not None and message.receives >= limit:
                gone.append(message)
                dead_letters.messages[message.id] = replace(
                    message,
                    system={**message.system, "DeadLetterQueueSourceArn": self.arn},
                    sent_at=now if self.fifo else message.sent_at,
                    received_at=None,
                )
            else:
                message.receives += 1
                message.received_at, message.visible_at = now, now + visibility
                message.system.setdefault("ApproximateFirstReceiveTimestamp", str(int(now * 1000)))
                taken.append(message)
                if len(taken) == count:
                    break
        for message in gone:
            del self.messages[message.id]
        return taken
