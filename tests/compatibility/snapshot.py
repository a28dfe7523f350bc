"""A stack stopped in the middle of everything, as its tables and queues hold it."""

import json
from base64 import b64decode, b64encode
from functools import partial
from urllib.parse import parse_qsl

from fanlog import Client
from fanlog_service import topology
from fanlog_service.clock import as_datetime
from fanlog_service.delivery.http import HttpReply
from fanlog_service.jobs.store import JobStore
from fanlog_service.jobs.sweeping import WakeJobs
from fanlog_service.lambdas import push
from fanlog_service.queues.envelope import Probe, body_of
from fanlog_service.receipts.backfill import BackfillOutbounds
from fanlog_service.receipts.erasure import EraseLedger, ExpireOutbounds
from fanlog_service.receipts.inbound import RecordOptOut
from tests.integration.sns.clients import sns_client, typed
from tests.support.stack import Stack
from tests.support.strict.refusal import Refusal

HOOK = "http://localhost/"
CARRIER = "http://localhost/carrier"
SNS_RECEIVER = "http://localhost/sns-receiver"


class Endpoints:
    """In place of the network. A path in `down` answers 500."""

    def __init__(self, *down):
        self.down = set(down)
        self.calls = []
        self.texts = []
        self.envelopes = []

    async def post(self, url, headers, body, timeout):
        if url.startswith(CARRIER):
            return self._submit(dict(parse_qsl(body.decode())))
        if url == SNS_RECEIVER:
            self.envelopes.append(json.loads(body))
            return HttpReply(200, {}, b"")
        path, call = url.removeprefix(HOOK), json.loads(body)
        self.calls.append((path, call))
        return HttpReply(500 if path in self.down and call["type"] == "Notification" else 200, {}, b"")

    def _submit(self, fields):
        self.texts.append(fields["Body"])
        if fields["Body"] in self.down:
            return HttpReply(400, {}, json.dumps({"code": fields["Body"]}).encode())
        return HttpReply(201, {}, json.dumps({"sid": fields["Body"]}).encode())

    async def close(self):
        pass

    def bodies(self, path):
        return [call["body"] for to, call in self.calls if to == path and call["type"] == "Notification"]

    def stack(self, **options):
        return Stack(builders={"push": partial(push.build, poster=self)}, **options)


def take():
    endpoints = Endpoints("retrying", "dead", "failing", "20003", "21610")
    stack = endpoints.stack(start=1_800_000_000)
    ids = _with_messages(stack, endpoints) | _with_receipts(stack)
    neighbour = stack.new_client("neighbour", requests_per_second=20)
    ids["neighbour"] = _with_history(stack, neighbour)
    provider = stack.new_client("provider")
    ids["provider"] = _with_customers(stack, provider)
    texter = stack.new_client("texter")
    ids["texter"] = _with_texts(stack, texter)
    mover = stack.new_client("from-sns")
    sns = sns_client(stack, mover)
    ids["sns"] = _with_sns_receiver(stack, endpoints, mover, sns)

    def before_push_stops():
        _with_customers_jobs(stack, provider, ids["provider"])
        _with_texts_jobs(stack, texter, ids["texter"])
        policy = json.dumps({"http": {"defaultThrottlePolicy": {"maxReceivesPerSecond": 7}}})
        sns.set_topic_attributes(
            TopicArn=ids["sns"]["topic"], AttributeName="DeliveryPolicy", AttributeValue=policy
        )

    _with_unfinished_work(stack, endpoints, ids, before_push_stops)
    texter.send_sms("+15555550104", "queued", [ids["texter"]["route"]], idempotency_key="queued")
    sns.publish(
        TopicArn=ids["sns"]["topic"], Message="typed", MessageAttributes={"n": typed("Number", "1.5e2")}
    )
    _with_direct_sends(stack, provider, ids["provider"])
    ids["neighbour"] |= _with_work_handed_to_jobs(stack, neighbour)
    credentials = stack.client.credentials
    snapshot = {
        "now": stack.clock.now(),
        "key": [credentials.access_key, credentials.secret_key],
        "ids": ids,
        "kms": {name: b64encode(key.key_material).decode() for name, key in stack.aws.kms.keys.items()},
        "tables": {table.name: [_as_text(item) for item in stack.items(table)] for table in topology.TABLES},
        "wakeUps": [event.payload.decode() for event in stack.runtime.events["push"].waiting],
        "queues": {
            name: {
                "attributes": queue.attributes,
                "messages": [[m.body, m.group] for m in queue.messages.values()],
            }
            for name, queue in stack.aws.sqs.queues.items()
        },
    }
    stack.close()
    return snapshot


def restore(snapshot, endpoints):
    stack = endpoints.stack(start=snapshot["now"], seed=1)
    clients = stack.platform().clients
    for name, material in snapshot["kms"].items():
        stack.aws.kms.keys[name].key_material = b64decode(material)
    for name, items in snapshot["tables"].items():
        table_name = stack.runtime.resources.table_name(topology.TableSpec(name))
        for item in items:
            clients.dynamodb.put_item(TableName=table_name, Item=as_bytes(item))
        # An upgrade writes nothing, so it gives the streams nothing to say.
        stack.aws.dynamodb.tables[table_name].changes.clear()
    for name, queue in snapshot["queues"].items():
        if name not in stack.aws.sqs.queues:
            clients.sqs.create_queue(QueueName=name, Attributes=queue["attributes"])
        url = clients.sqs.get_queue_url(QueueName=name)["QueueUrl"]
        for number, (body, group) in enumerate(queue["messages"]):
            order = {"MessageGroupId": group, "MessageDeduplicationId": str(number)} if group else {}
            clients.sqs.send_message(QueueUrl=url, MessageBody=body, **order)
    for payload in snapshot.get("wakeUps", ()):
        stack.runtime.events["push"].add(payload.encode())
    return stack


def _subscribe(stack, endpoints, topic_id, path, **options):
    subscription = stack.client.subscribe(topic_id, HOOK + path, **options)
    stack.settle()
    stack.client.confirm(endpoints.calls[-1][1]["confirmUrl"])
    stack.settle()
    return subscription.id


def _with_messages(stack, endpoints):
    client, subscribe = stack.client, partial(_subscribe, stack, endpoints)
    orders = client.create_topic("orders").id
    ledger = client.create_topic("ledger", type="fifo", partitions=1, retention={"maxMessages": 2}).id
    events = client.create_topic("events").id
    ids = {
        "orders": orders,
        "ledger": ledger,
        "events": events,
        "healthy": subscribe(orders, "healthy", filter_policy={"n": [1]}, headers={"x-key": "value"}),
        "retrying": subscribe(orders, "retrying", delivery_policy={"retryDelaysSeconds": [600]}),
        "dead": subscribe(orders, "dead", delivery_policy={"retryDelaysSeconds": [], "maxBacklog": 100}),
        "paused": subscribe(ledger, "paused", events_topic_id=events, delivery_policy={"maxBacklog": 3}),
        "pull": client.subscribe(ledger, protocol="pull").id,
        "inbox": client.subscribe(orders, protocol="pull", delivery_policy={"maxDeliveries": 1}).id,
    }
    client.pause(ids["paused"])
    stack.activate(ids["healthy"])
    ids["message"] = client.publish(orders, "order 84721", subject="é", attributes={"n": 1}).id
    for body in "abc":
        client.publish(ledger, body, group_id="g", deduplication_id=body)
    stack.advance(61)
    ids["ackToken"] = client.pull(ids["pull"]).ack_token
    client.nack(ids["inbox"], client.pull(ids["inbox"]).ack_token)
    client.pull(ids["inbox"])
    client.redrive(subscription_id=ids["inbox"])
    stack.settle()
    return ids


def _with_receipts(stack):
    client = stack.client
    route = client.create_route("carrier", "generic", url_token=True)
    delivered = client.register_outbound(route.id, provider_refs=["a"], client_ref="order").id
    open_outbound = client.register_outbound(route.id, provider_refs=["b"]).id
    for body in (
        '{"providerRef":"a","status":"delivered"}',
        '{"providerRef":"early","status":"failed"}',
        "?",
    ):
        assert stack.request("POST", route.receipt_url, body).status == 200
    stack.settle()
    return {"route": route.id, "receiptUrl": route.receipt_url, "delivered": delivered, "open": open_outbound}


def _with_unfinished_work(stack, endpoints, ids, before_push_stops):
    client, subscribe = stack.client, partial(_subscribe, stack, endpoints)
    doomed = client.create_topic("doomed").id
    single = subscribe(doomed, "single", delivery_policy={"maxConcurrency": 1})
    stack.aws.crash("DeleteItem", function="push")
    client.publish(doomed, "holds the turn")
    stack.settle()
    stack.stop("sequence")
    subscribe(ids["orders"], "barrier", start_from="earliest")
    stack.stop("jobs")
    subscribe(ids["orders"], "history", start_from="earliest")
    _with_unfinished_receipts(stack, ids)
    before_push_stops()
    stack.stop("push")
    client.subscribe(ids["orders"], HOOK + "unconfirmed")
    stack.aws.fail_entries(resource=ids["healthy"])
    client.publish(ids["orders"], b"\xff", attributes={"n": 1})
    client.publish(ids["ledger"], "overflows", group_id="g")
    ids["replay"] = client.replay(ids["healthy"], "earliest").id
    ids["redrive"] = client.redrive(subscription_id=ids["dead"]).id
    ids["retry"] = client.retry_quarantine(ids["route"]).id
    stack.settle()
    platform = stack.platform()
    platform.clients.sqs.send_message(
        QueueUrl=platform.settings.queue_url(topology.TIMER_QUEUE),
        MessageBody=body_of(ids["retrying"], Probe()),
    )
    client.unsubscribe(single)
    client.delete_topic(doomed)


def _with_unfinished_receipts(stack, ids):
    client = stack.client
    ids["statuses"] = client.create_topic("statuses", type="fifo", partitions=1).id
    silent = client.create_route(
        "silent", "generic", receipt_deadline_seconds=1, status_topic_id=ids["statuses"]
    )
    # More than one sweep takes, and a status topic too busy to take the notices.
    ids["overdue"] = [client.register_outbound(silent.id, provider_refs=[str(n)]).id for n in range(25)]
    reasons = [{"Code": "ConditionalCheckFailed"}]

    def contended(call, proceed):
        raise Refusal("TransactionCanceledException", "Transaction cancelled", CancellationReasons=reasons)

    stack.aws.inject(contended, "TransactWriteItems", function="notify", times=None)
    stack.clock.sleep(2)
    stack.sweep()
    client.delete_route(client.create_route("doomed", "generic").id)


def _with_history(stack, client):
    """A replaced filter, a signal for long polls, and a lock that a redrive left behind."""
    for _ in range(10):  # Enough for the request quota to report them.
        wide = client.create_topic("wide", partitions=16).id
    options = {"filter_policy": {"n": [1]}, "delivery_policy": {"maxDeliveries": 1}}
    pull = client.subscribe(wide, protocol="pull", **options).id
    client.publish(wide, "redriven", attributes={"n": 1})
    stack.settle()
    client.nack(pull, client.pull(pull).ack_token)
    client.pull(pull)
    with stack.aws.fail("DeleteItem", function="jobs", times=None):
        client.redrive()
        stack.settle()
    client.publish(wide, "before the edit", attributes={"n": 1})
    client.update_subscription(pull, filter_policy={"n": [2]})
    stack.settle()
    return {"key": [client.credentials.access_key, client.credentials.secret_key], "pull": pull}


def _with_work_handed_to_jobs(stack, client):
    """While `jobs` is stopped."""
    statuses = client.create_topic("statuses").id
    route = client.create_route("carrier", "generic", url_token=True, status_topic_id=statuses)

    def report(reference):
        stack.request(
            "POST", route.receipt_url, json.dumps({"providerRef": reference, "status": "delivered"})
        )

    def register(reference):
        return client.register_outbound(route.id, provider_refs=[reference]).id

    report("early")
    outbounds = [register("unfolded"), register("unannounced")]
    stack.settle()
    with stack.aws.throttle("GetItem", function="notify", times=None):
        report("unannounced")
        stack.settle()
    with stack.aws.throttle(function="fold", resource="outbound", times=None):
        report("unfolded")
        outbounds.append(register("early"))
        stack.settle()
    JobStore(stack.platform()).start(WakeJobs(0, stack.clock.now(), "0"))
    return {"statuses": statuses, "outbounds": outbounds}


def _with_customers(stack, client):
    """A portal session, a catalogue, a reference, and a resend that has become a dead letter."""
    topic = client.create_topic("acme").id
    client.put_event_type("invoice.paid", "Paid.", example={"n": 1})
    client.set_portal(name="Provider", logo=b"\x89PNG\r\n\x1a\n")
    token = client.create_portal_session(topic, expires_in_seconds=86_400).token
    customer = Client.from_portal_token(stack.url, token, transport=stack.transport)
    options = {
        "confirm_by": "reply",
        "event_types": ["invoice.*"],
        "delivery_policy": {"retryDelaysSeconds": []},
    }
    failing, moving = (customer.subscribe(topic, HOOK + path, **options).id for path in ("failing", "old"))
    stack.settle()
    message = client.publish("acme", "paid", event_type="invoice.paid", client_ref="invoice 123").id
    client.publish(client.create_topic("renewed").name, "fills the cache")
    stack.settle()
    customer.resend(failing, message)
    for _ in range(10):  # Enough for the request quota to report them.
        customer.get_portal()
    stack.settle()
    key = [client.credentials.access_key, client.credentials.secret_key]
    return {"key": key, "token": token, "failing": failing, "moving": moving}


def _with_customers_jobs(stack, client, ids):
    """While `jobs` is stopped."""
    client.subscribe("acme", HOOK + "replied", confirm_by="reply", event_types=["other"])
    ids["recover"] = client.recover(ids["failing"], as_datetime(0)).id
    client.publish("renewed", "fills the cache")
    stack.settle()
    ids["purge"] = client.purge_topic("renewed").id
    client.create_topic("renewed")
    client.publish("renewed", "moves")
    with stack.aws.fail("BatchWriteItem", function="fanout"):
        client.publish("acme", "unindexed", client_ref="invoice 123")
        stack.settle()


def _with_direct_sends(stack, client, ids):
    """While `push` is stopped."""
    client.send_test(ids["moving"], event_type="invoice.paid")
    client.update_subscription(ids["moving"], endpoint=HOOK + "new", headers={"x-key": "value"})
    stack.settle()


def _with_texts(stack, client):
    replies = client.create_topic("replies").id
    send = {
        "accountSid": "user",
        "authToken": "hunter2",
        "from": "Shop",
        "baseUrl": CARRIER,
        "maxPerSecond": 9,
    }
    route = client.create_route(
        "texts", "twilio", url_token=True, send=send, settings={"inboundTopicId": replies}
    )
    for number, body in (("+15555550101", "sent"), ("+15555550102", "21610")):
        client.send_sms(number, body, [route.id])
    stack.settle()
    key = [client.credentials.access_key, client.credentials.secret_key]
    return {"key": key, "route": route.id, "receiptUrl": route.receipt_url, "replies": replies}


def _with_texts_jobs(stack, client, ids):
    """While `jobs` is stopped."""
    stack.request("POST", ids["receiptUrl"], "MessageSid=in&SmsStatus=received&From=%2B15555550103&Body=STOP")
    with stack.aws.throttle("BatchGetItem", function="notify", resource="outbound", times=None):
        client.send_sms("+15555550101", "20003", [ids["route"]])
        stack.settle()
    client.update_route(ids["route"], settings={"outboundRetentionDays": 30})
    jobs = JobStore(stack.platform())
    refusal = RecordOptOut(client.account_id, ids["route"], "+15555550105", stack.clock.now(), "unlisted")
    for task in (BackfillOutbounds(), EraseLedger("out_erased"), ExpireOutbounds(ids["route"], 0), refusal):
        jobs.start(task)


def _with_sns_receiver(stack, endpoints, client, sns):
    topic = sns.create_topic(Name="moved", Tags=[{"Key": "team", "Value": "shop"}])["TopicArn"]
    sns.subscribe(
        TopicArn=topic, Protocol="http", Endpoint=SNS_RECEIVER, Attributes={"FilterPolicy": '{"n": [150]}'}
    )
    stack.settle()
    subscription = sns.confirm_subscription(TopicArn=topic, Token=endpoints.envelopes[0]["Token"])
    stack.settle()
    key = [client.credentials.access_key, client.credentials.secret_key]
    return {"key": key, "topic": topic, "subscription": subscription["SubscriptionArn"]}


def _as_text(item):
    return {name: {"B": b64encode(v["B"]).decode()} if "B" in v else v for name, v in item.items()}


def as_bytes(item):
    return {name: {"B": b64decode(v["B"])} if "B" in v else v for name, v in item.items()}
