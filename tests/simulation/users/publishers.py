"""Topics, and those who publish to them."""

from base64 import b64encode

from fanlog_service import topology
from fanlog_service.clock import DAY, MINUTE
from tests.simulation.history import Message, Retention, Revocation, Span, Topic, require

COLOURS = ("red", "green", "blue")
AWKWARD = ("\x00\x1f", "\uffff", "é😀", '{"b": 1, "a": 1.10}', " \r\n", "\\u0041", "9" * 30, "x" * 2000)
TRIMMED_TO = 6


def create_topic(world, fifo, doomed=False):
    dice, history = world.dice, world.history
    owner, guest = dice.sample(world.accounts, 2)
    partitions, trimmed = dice.choice([1, 2, 3]), dice.random() < 0.25
    retention = Retention(60 * DAY, TRIMMED_TO if trimmed else None, Span(0, 0))
    settings = {
        "name": f"topic-{history.tick()}",
        "type": "fifo" if fifo else "standard",
        "partitions": partitions,
        "retention": _stated(retention),
        "accessPolicy": {"publish": [guest.account_id], "subscribe": [guest.account_id]},
    }
    topic_id = world.call(owner, "POST", "/v1/topics", settings)["topicId"]
    topic = Topic(topic_id, owner, fifo, partitions, trimmed, guest, retentions=[retention], doomed=doomed)
    (history.doomed_topics if doomed else history.topics).append(topic)
    return topic


def publish(world, topic=None, size=None):
    dice = world.dice
    topic = topic or dice.choice(world.history.topics)
    account = dice.choice([topic.owner, topic.guest])
    deduplicated = topic.fifo and dice.random() < 0.6
    span, messages = world.history.begin(), []
    for _ in range(size or dice.choice([1, 1, 1, 2, 4])):
        message = Message(_draft(dice, topic, deduplicated), span, world.clock.now(), messages)
        topic.messages[message.subject] = message
        messages.append(message)

    def send():
        return _send(world, account, topic, [message.draft for message in messages])

    # Only a deduplication id makes a repeat safe.
    replies = world.insist(send) if deduplicated else send()
    if replies is None:
        return messages
    world.history.end(span)
    stored = {item["pk"]["S"] for item in world.items(topology.MESSAGES_TABLE)}
    for message, reply in zip(messages, replies, strict=True):
        message.reply = reply
        require(reply["messageId"][4:-1] in stored, "P1", f"{message.subject} got its 202 but is not stored")
    if deduplicated and dice.random() < 0.3:
        again = world.insist(send)
        in_time = world.clock.now() - messages[0].sent_at < 10 * MINUTE
        same = again == [reply | {"duplicate": True} for reply in replies]
        require(same or not in_time, "P5", f"a repeat of {replies} was answered {again}")
    return messages


def flood(world):
    """Enough of a backlog to open a breaker, and to need more than one slice of a job."""
    topic = world.dice.choice(world.history.topics)
    for _ in range(12):
        publish(world, topic, size=10)


def change_access(world):
    topic = world.dice.choice(world.history.topics)
    if topic.busy:
        return
    topic.busy = True
    if is_revoked(topic):
        restore_access(world, topic)
    else:
        publish(world, topic, size=4)
        # Push has a check of its own, so a leak in fan-out shows only while push has the right in its cache.
        world.clock.sleep(world.dice.choice([0, 2]))
        topic.revocations.append(Revocation(world.history.begin()))
        _allow(world, topic, [], topic.revocations[-1].revoked)
        publish(world, topic, size=4)
        if world.dice.random() < 0.3:
            # So soon that fan-out may not yet have seen those.
            restore_access(world, topic)
        world.clock.sleep(2)
    topic.busy = False


def change_retention(world):
    """The age only rises. The count of a trimmed topic goes up and down, and comes and goes."""
    topic = world.dice.choice(world.history.topics)
    if topic.busy:
        return
    topic.busy = True
    # Publishers have the old retention in their caches from here on.
    publish(world, topic, size=4)
    count = world.dice.choice([None, 2, TRIMMED_TO]) if topic.trimmed else None
    retention = Retention(topic.retentions[-1].max_age_seconds + 10 * DAY, count, world.history.begin())
    topic.retentions.append(retention)
    world.call(topic.owner, "PATCH", f"/v1/topics/{topic.id}", {"retention": _stated(retention)})
    world.history.end(retention.set)
    publish(world, topic)
    topic.busy = False


def _stated(retention):
    return {"maxAgeSeconds": retention.max_age_seconds, "maxMessages": retention.max_messages}


def is_revoked(topic):
    return bool(topic.revocations) and topic.revocations[-1].restored.ended == float("inf")


def restore_access(world, topic):
    span = topic.revocations[-1].restored = world.history.begin()
    topic.revocations[-1].restored_at = world.clock.now()
    _allow(world, topic, [topic.guest.account_id], span)


def _allow(world, topic, subscribers, span):
    world.call(topic.owner, "PATCH", f"/v1/topics/{topic.id}", {"accessPolicy": {"subscribe": subscribers}})
    world.history.end(span)


def _draft(dice, topic, deduplicated):
    subject = f"{topic.id[-4:]}-{len(topic.messages)}"
    draft = {
        "subject": subject,
        "body": f"<{subject}>".join(dice.sample(AWKWARD, 2)),
        "attributes": {"size": dice.choice([1, 2.5, 10**20]), "colour": dice.choice(COLOURS)},
    }
    if dice.random() < 0.2:
        draft |= {"body": b64encode(dice.randbytes(20)).decode(), "bodyEncoding": "base64"}
    if topic.fifo:
        draft["groupId"] = dice.choice(["a", "b", "é", "d"])
    if deduplicated:
        draft["deduplicationId"] = subject
    return draft


def _send(world, account, topic, drafts):
    path, single = f"/v1/topics/{topic.id}/messages", len(drafts) == 1
    path, body = (path, drafts[0]) if single else (f"{path}:batch", {"messages": drafts})
    reply = world.ask(account, "POST", path, body)
    if reply is None:
        return None
    assert reply.status == 202, reply.body
    return [reply.json()] if single else reply.json()["messages"]
