"""SQS's operations, in one region."""

from base64 import b64decode, b64encode
from collections import Counter
from fnmatch import fnmatchcase
from hashlib import md5, sha256
from uuid import UUID

from tests.support.strict import sqs_rules as rules
from tests.support.strict.queue import Message, Queue
from tests.support.strict.refusal import Refusal
from tests.support.strict.sqs_rules import MAX_VISIBILITY_SECONDS, check_range, invalid

NAME_REUSE_SECONDS = 60
# A real receipt handle is hundreds of characters of base64.
HANDLE_BYTES = 300


class Sqs:
    def __init__(self, clock, rng, region, account, hops):
        self.queues = {}
        self.max_in_flight = 120_000
        self.look_ahead = 120_000
        self.count_lag = 0
        """For how many seconds the approximate counts miss a send or a delete."""
        self.redriven = set()
        """The names of dead-letter queues that SQS moved messages to, for whoever must wake their pollers."""
        self._clock = clock
        self._rng = rng
        self._account = account
        self._url_base = f"https://sqs.{region}.amazonaws.com/{account}/"
        self._arn_base = f"arn:aws:sqs:{region}:{account}:"
        self._hops = hops
        self._deleted_at = {}

    def create_queue(self, params):
        name, attributes, now = params["QueueName"], params.get("Attributes", {}), self._clock.now()
        rules.check_queue_name(name, attributes)
        if name in self._deleted_at and now < self._deleted_at[name] + NAME_REUSE_SECONDS:
            raise Refusal("QueueDeletedRecently", "Wait 60 seconds after deleting a queue to reuse its name")
        queue = self._checked(Queue(name, self._arn_base + name, attributes, now), attributes)
        queue.tags = dict(params.get("tags", {}))
        if not attributes.items() <= self.queues.setdefault(name, queue).attributes.items():
            raise Refusal("QueueNameExists", "A queue already exists with this name and other attributes")
        return {"QueueUrl": self._url_base + name}

    def delete_queue(self, params):
        name = self._queue(params).name
        del self.queues[name]
        self._deleted_at[name] = self._clock.now()
        return {}

    def purge_queue(self, params):
        self._queue(params).messages.clear()
        return {}

    def get_queue_url(self, params):
        owner = params.get("QueueOwnerAWSAccountId", self._account)
        url = self._url_base.replace(self._account, owner) + params["QueueName"]
        self._queue({"QueueUrl": url})
        return {"QueueUrl": url}

    def list_queues(self, params):
        prefix, after = params.get("QueueNamePrefix", ""), params.get("NextToken", "")
        names = sorted(name for name in self.queues if name.startswith(prefix) and name > after)
        page = names[: check_range("MaxResults", params.get("MaxResults", 1000), 1, 1000)]
        # Without MaxResults, SQS cuts the list short and does not say so.
        more = {"NextToken": page[-1]} if "MaxResults" in params and len(page) < len(names) else {}
        return {"QueueUrls": [self._url_base + name for name in page], **more} if page else {}

    def tag_queue(self, params):
        self._queue(params).tags.update(params["Tags"])
        return {}

    def list_queue_tags(self, params):
        return {"Tags": self._queue(params).tags}

    def set_queue_attributes(self, params):
        queue, changes = self._queue(params), params["Attributes"]
        if "FifoQueue" in changes:
            raise Refusal("InvalidAttributeName", "A queue's type cannot be changed")
        changed = Queue(queue.name, queue.arn, queue.attributes | changes, queue.created_at)
        queue.attributes = self._checked(changed, changes).attributes
        return {}

    def get_queue_attributes(self, params):
        queue, now = self._queue(params), self._clock.now()
        names = params.get("AttributeNames", [])
        attributes = {
            **queue.attributes,
            "QueueArn": queue.arn,
            "CreatedTimestamp": str(int(queue.created_at)),
        }
        if any(name == "All" or name.startswith("Approximate") for name in names):
            queue.expire(now)
            counts = Counter(
                "NotVisible" if message.in_flight(now) else "Delayed" if now < message.visible_at else ""
                for message in queue.messages.values()
                if not self.count_lag or message.sent_at <= now - self.count_lag
            )
            counts["NotVisible"] += sum(at > now - self.count_lag for at in queue.deletions)
            for state in ("", "NotVisible", "Delayed"):
                attributes[f"ApproximateNumberOfMessages{state}"] = str(counts[state])
        if "ApproximateAgeOfOldestMessage" in names:
            raise Refusal("InvalidAttributeName", "That is a CloudWatch metric, not an attribute")
        found = _chosen(attributes, names)
        return {"Attributes": found} if found else {}

    def send_message(self, params):
        return self._send(self._queue(params), params)

    def send_message_batch(self, params):
        if sum(map(rules.message_size, params["Entries"])) > rules.MAX_BYTES:
            raise Refusal("BatchRequestTooLong", f"A batch cannot be longer than {rules.MAX_BYTES} bytes")
        return self._batch(self._send, params)

    def delete_message(self, params):
        return self._delete(self._queue(params), params)

    def delete_message_batch(self, params):
        return self._batch(self._delete, params)

    def change_message_visibility(self, params):
        return self._change_visibility(self._queue(params), params)

    def change_message_visibility_batch(self, params):
        return self._batch(self._change_visibility, params)

    def receive_message(self, params):
        """A long poll that finds nothing moves the fake clock instead of waiting."""
        queue = self._queue(params)
        count = check_range("MaxNumberOfMessages", params.get("MaxNumberOfMessages", 1), 1, 10)
        wait = params.get("WaitTimeSeconds", queue.setting("ReceiveMessageWaitTimeSeconds"))
        visibility = params.get("VisibilityTimeout", queue.setting("VisibilityTimeout"))
        check_range("VisibilityTimeout", visibility, 0, MAX_VISIBILITY_SECONDS)
        deadline = self._clock.now() + check_range("WaitTimeSeconds", wait, 0, 20)
        while not (taken := self._take(queue, count, visibility, wait)) and self._clock.now() < deadline:
            later = [m.visible_at for m in queue.messages.values() if m.visible_at > self._clock.now()]
            self._clock.move_to(min([deadline, *later]))
        return {"Messages": [_received(queue, message, params) for message in taken]} if taken else {}

    def _queue(self, params):
        url = params["QueueUrl"]
        queue = url.startswith(self._url_base) and self.queues.get(url.removeprefix(self._url_base))
        if not queue:
            raise Refusal("QueueDoesNotExist", "The specified queue does not exist.")
        return queue

    def _dead_letters(self, queue):
        policy = queue.redrive
        return policy and self.queues.get(policy["deadLetterTargetArn"].removeprefix(self._arn_base))

    def _checked(self, queue, changes):
        rules.check_queue_attributes(changes, queue.fifo)
        if changes.get("RedrivePolicy"):
            target = self._dead_letters(queue)
            if not target or target.fifo != queue.fifo:
                raise invalid("The dead-letter queue must exist, and be of the same type as its source")
            check_range("maxReceiveCount", int(queue.redrive["maxReceiveCount"]), 1, 1000)
        return queue

    def _batch(self, action, params):
        queue = self._queue(params)
        rules.check_batch(params["Entries"])
        reply = {}
        for entry in params["Entries"]:
            try:
                field, outcome = "Successful", action(queue, entry)
            except Refusal as refusal:
                field = "Failed"
                outcome = {"SenderFault": True, "Code": refusal.code, "Message": refusal.message}
            # An empty list may be left out of a reply.
            reply.setdefault(field, []).append({"Id": entry["Id"], **outcome})
        return reply

    def _send(self, queue, entry):
        rules.check_message(entry, queue)
        body, now = entry["MessageBody"], self._clock.now()
        system = {name: entry[name] for name in ("MessageGroupId", "MessageDeduplicationId") if name in entry}
        if queue.fifo and "MessageDeduplicationId" not in system:
            system["MessageDeduplicationId"] = sha256(body.encode()).hexdigest()
        if hops := self._hops():
            system["AWSTraceHeader"] = f"Root=1-00000000-{0:024};Sampled=0;Lineage=1:00000000:{hops}"
        message_id = str(UUID(int=self._rng.getrandbits(128), version=4))
        visible_at = now + entry.get("DelaySeconds", queue.setting("DelaySeconds"))
        message = Message(message_id, body, entry.get("MessageAttributes", {}), system, now, visible_at)
        kept = queue.add(message)
        return {
            "MessageId": kept.id,
            "MD5OfMessageBody": _md5(body),
            **_chosen(kept.system, ["SequenceNumber"]),
        }

    def _take(self, queue, count, visibility, wait):
        now = self._clock.now()
        if len(queue.messages) >= self.max_in_flight:
            room = self.max_in_flight - sum(message.in_flight(now) for message in queue.messages.values())
            if room <= 0:
                if wait or queue.fifo:
                    return []
                raise Refusal("OverLimit", "Too many messages are in flight")
            count = min(count, room)
        target = self._dead_letters(queue)
        before = target and len(target.messages)
        taken = queue.take(count, now, visibility, target, self.look_ahead)
        if target and len(target.messages) > before:
            self.redriven.add(target.name)
        return taken

    def _held(self, queue, entry):
        """The message of a receipt handle, or None if it is gone or has been received again."""
        try:
            name, message_id, receives, _ = b64decode(entry["ReceiptHandle"], validate=True).split(b"|")
        except ValueError:
            name = None
        if name != queue.name.encode():
            raise Refusal("ReceiptHandleIsInvalid", "The receipt handle is not valid.", 404)
        message = queue.messages.get(message_id.decode())
        return message if message and str(message.receives).encode() == receives else None

    def _delete(self, queue, entry):
        message = self._held(queue, entry)
        if message and queue.fifo and not message.in_flight(self._clock.now()):
            raise invalid("The receipt handle has expired.")
        if message:
            del queue.messages[message.id]
            if self.count_lag:
                queue.deletions.append(self._clock.now())
        return {}

    def _change_visibility(self, queue, entry):
        message, now = self._held(queue, entry), self._clock.now()
        timeout = check_range("VisibilityTimeout", entry["VisibilityTimeout"], 0, MAX_VISIBILITY_SECONDS)
        if message is None:
            raise invalid("Message does not exist or is not available for visibility timeout change.")
        if not message.in_flight(now):
            raise Refusal("MessageNotInflight", "The message is not in flight.")
        # Not `>`: on a real clock, some time has always passed since the receive.
        if now - message.received_at + timeout >= MAX_VISIBILITY_SECONDS:
            raise invalid("Total VisibilityTimeout for the message is beyond the limit [43200 seconds].")
        message.visible_at = now + timeout
        return {}


def _received(queue, message, params):
    system = {
        "ApproximateReceiveCount": str(message.receives),
        "SentTimestamp": str(int(message.sent_at * 1000)),
        "SenderId": "AIDAEXAMPLE",
        **message.system,
    }
    system_names = params.get("MessageSystemAttributeNames", []) + params.get("AttributeNames", [])
    optional = {
        "Attributes": _chosen(system, system_names),
        "MessageAttributes": _chosen(message.attributes, params.get("MessageAttributeNames", [])),
    }
    handle = f"{queue.name}|{message.id}|{message.receives}|".encode().ljust(HANDLE_BYTES + 1, b"\xfb")
    return {
        "MessageId": message.id,
        "ReceiptHandle": b64encode(handle).decode(),
        "Body": message.body,
        "MD5OfBody": _md5(message.body),
        **{name: value for name, value in optional.items() if value},
    }


def _chosen(attributes, names):
    if "All" in names or ".*" in names:
        return attributes
    return {key: value for key, value in attributes.items() if any(fnmatchcase(key, name) for name in names)}


def _md5(body):
    return md5(body.encode(), usedforsecurity=False).hexdigest()
