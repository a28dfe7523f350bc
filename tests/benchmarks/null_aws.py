"""A stand-in for AWS that does no work, and a webhook sink. They run in a process of their own.

Reads are answered from a snapshot and writes are dropped, so every replay of an event does the same. Only
a worker's lease and its receives leave a trace, so a wake-up can be replayed once.
Each request is metered in the units that AWS bills.
"""

import asyncio
import json
import socket
import ssl
import sys
from base64 import b64decode
from collections import Counter, defaultdict
from math import ceil

from aiohttp import web

from fanlog_service.provisioning.resources import VISIBILITY_SECONDS

# Assumed round trips in one region, in seconds. They apply only where a snapshot asks for latency.
LATENCY = {"GetItem": 0.004, "BatchGetItem": 0.005, "Query": 0.005, "TransactWriteItems": 0.015}
WRITE_LATENCY = 0.006
QUEUE_LATENCY = 0.010
INVOKE_LATENCY = 0.020
ENDPOINT_LATENCY = 0.100
QUERY_PAGE_BYTES = 1024 * 1024


def item_bytes(item):
    def size(kind, value):
        if kind == "N":
            return len(value) // 2 + 2
        return len(b64decode(value)) if kind == "B" else len(value.encode())

    return sum(len(name) + size(*next(iter(typed.items()))) for name, typed in item.items())


def queue_requests(bodies):
    return ceil(sum(map(len, bodies)) / (64 * 1024)) or 1


class NullAws:
    def __init__(self):
        self.meter = Counter()
        self.confirmation = b""
        self.slow = False
        self.plaintexts = {}
        self.tables = {}
        self.queues = {}
        self.partitions = defaultdict(dict)

    async def load(self, request):
        snapshot = await request.json()
        self.slow, self.plaintexts, self.tables = snapshot["slow"], snapshot["plaintexts"], snapshot["names"]
        self.queues = snapshot["queues"]
        self.partitions.clear()
        for table, items in snapshot["tables"].items():
            for item in items:
                self.partitions[table, item["pk"]["S"]][item["sk"]["S"]] = item
        return web.Response()

    async def read_meter(self, request):
        meter, self.meter = self.meter, Counter()
        return web.json_response(meter)

    async def read_confirmation(self, request):
        return web.Response(body=self.confirmation)

    async def sink(self, request):
        body = await request.read()
        if request.headers.get("fanlog-type") == "SubscriptionConfirmation":
            self.confirmation = body
        self.meter["webhooks"] += 1
        if self.slow:
            await asyncio.sleep(ENDPOINT_LATENCY)
        return web.Response(text="ok")

    async def mappings(self, request):
        return web.json_response({"EventSourceMappings": [], "UUID": "0", "State": "Creating"})

    async def invoke(self, request):
        """The invocation is metered where it runs."""
        self.meter["calls"] += 1
        if self.slow:
            await asyncio.sleep(INVOKE_LATENCY)
        return web.Response(status=202)

    async def call(self, request):
        service, _, operation = request.headers["x-amz-target"].partition(".")
        params = json.loads(await request.read())
        self.meter["calls"] += 1
        reply = getattr(self, f"_{operation.lower()}", lambda _: {})(params)
        if self.slow:
            usual = QUEUE_LATENCY if service == "AmazonSQS" else WRITE_LATENCY
            in_vain = 0 if reply else params.get("WaitTimeSeconds", 0)
            await asyncio.sleep(LATENCY.get(operation, usual) + in_vain)
        return web.Response(body=json.dumps(reply), content_type="application/x-amz-json-1.0")

    def _stored(self, table, key):
        return self.partitions.get((table, key["pk"]["S"]), {}).get(key["sk"]["S"])

    def _read(self, table, key, factor=1):
        item = self._stored(table, key)
        self.meter[f"read_units:{self.tables[table]}"] += factor * ceil(item_bytes(item or key) / 4096)
        return item

    def _write(self, table, write, factor=1):
        """An update is metered as its stored item and all of its values, which errs upward."""
        stored = self._stored(table, write.get("Item") or write["Key"]) or {}
        item = write.get("Item") or stored or write["Key"]
        indexed = item.get("isk") != stored.get("isk")
        size = item_bytes(item) + item_bytes(write.get("ExpressionAttributeValues", {}))
        self.meter[f"write_units:{self.tables[table]}"] += factor * ceil(size / 1024) + indexed
        if "ttl" in item:
            self.meter["stored_bytes"] += size + 100
        return {}

    def _getitem(self, params):
        item = self._read(params["TableName"], params["Key"])
        return {"Item": item} if item else {}

    def _batchgetitem(self, params):
        found = {
            table: [item for key in request["Keys"] if (item := self._read(table, key))]
            for table, request in params["RequestItems"].items()
        }
        return {"Responses": found}

    def _transactgetitems(self, params):
        gets = [action["Get"] for action in params["TransactItems"]]
        items = [self._read(get["TableName"], get["Key"], factor=2) for get in gets]
        return {"Responses": [{"Item": item} if item else {} for item in items]}

    def _query(self, params):
        values = params["ExpressionAttributeValues"]
        pk, low, high = (values[name]["S"] for name in (":pk", ":low", ":high"))
        start = params.get("ExclusiveStartKey", {}).get("sk", {}).get("S")
        partition = self.partitions.get((params["TableName"], pk), {})
        keys = sorted((sk for sk in partition if low <= sk <= high), reverse=not params["ScanIndexForward"])
        keys = keys[keys.index(start) + 1 :] if start else keys
        items, size = [], 0
        for sk in keys[: params.get("Limit")]:
            if size < QUERY_PAGE_BYTES:
                items.append(partition[sk])
                size += item_bytes(partition[sk])
        units = (ceil(size / 4096) or 1) / (1 if params.get("ConsistentRead") else 2)
        self.meter[f"read_units:{self.tables[params['TableName']]}"] += units
        if len(items) == len(keys):
            return {"Items": items}
        return {"Items": items, "LastEvaluatedKey": {name: items[-1][name] for name in ("pk", "sk")}}

    def _scan(self, params):
        """All in one page."""
        table = params["TableName"]
        items = [
            item for (name, _), part in self.partitions.items() if name == table for item in part.values()
        ]
        self.meter[f"read_units:{self.tables[table]}"] += ceil(sum(map(item_bytes, items)) / 4096)
        return {"Items": items}

    def _putitem(self, params):
        return self._write(params["TableName"], params)

    _deleteitem = _putitem

    def _updateitem(self, params):
        self._putitem(params)
        if "ReturnValues" not in params:
            return {}
        table, key = params["TableName"], params["Key"]
        item = self.partitions[table, key["pk"]["S"]].setdefault(key["sk"]["S"], dict(key))
        added = params["UpdateExpression"].partition(" ADD ")[2].split()
        for placeholder, name in params["ExpressionAttributeNames"].items():
            value = params["ExpressionAttributeValues"][f":new_{name}"]
            if placeholder in added:
                value = {"N": str(int(value["N"]) + int(item.get(name, {"N": 0})["N"]))}
            item[name] = value
        return {"Attributes": item}

    def _batchwriteitem(self, params):
        for table, requests in params["RequestItems"].items():
            for request in requests:
                self._write(table, *request.values())
        return {}

    def _transactwriteitems(self, params):
        for (write,) in map(dict.values, params["TransactItems"]):
            self._write(write["TableName"], write, factor=2)
        return {}

    def _sendmessagebatch(self, params):
        kind = "fifo_requests" if params["QueueUrl"].endswith(".fifo") else "queue_requests"
        self.meter[kind] += queue_requests(entry["MessageBody"] for entry in params["Entries"])
        return {"Successful": [{"Id": entry["Id"], "MessageId": "0"} for entry in params["Entries"]]}

    def _getqueueattributes(self, params):
        self.meter["queue_requests"] += 1
        known = {"VisibilityTimeout": str(VISIBILITY_SECONDS)}
        return {"Attributes": {name: known.get(name, "0") for name in params["AttributeNames"]}}

    def _receivemessage(self, params):
        queue, count = (
            self.queues.get(params["QueueUrl"].rpartition("/")[2], []),
            params["MaxNumberOfMessages"],
        )
        taken, queue[:count] = queue[:count], []
        self.meter["queue_requests"] += queue_requests(body for _, body, _ in taken)
        messages = [
            {
                "MessageId": id,
                "ReceiptHandle": id,
                "Body": body,
                "Attributes": {"SentTimestamp": str(int(at * 1000)), "ApproximateReceiveCount": "1"},
            }
            for id, body, at in taken
        ]
        return {"Messages": messages} if messages else {}

    def _deletemessagebatch(self, params):
        self.meter["queue_requests"] += 1
        return {}

    def _listqueues(self, params):
        self.meter["queue_requests"] += 1
        return {"QueueUrls": [f"/{name}" for name in self.queues]}

    def _createqueue(self, params):
        return {"QueueUrl": params["QueueName"]}

    def _decrypt(self, params):
        self.meter["kms_calls"] += 1
        return {"Plaintext": self.plaintexts[params["CiphertextBlob"]]}

    def _encrypt(self, params):
        self.meter["kms_calls"] += 1
        return {"CiphertextBlob": params["Plaintext"]}


def main(certificate):
    aws = NullAws()
    app = web.Application(client_max_size=1024**3)
    app.router.add_post("/", aws.call)
    app.router.add_put("/snapshot", aws.load)
    app.router.add_get("/meter", aws.read_meter)
    app.router.add_get("/confirmation", aws.read_confirmation)
    app.router.add_post("/hook/{name}", aws.sink)
    app.router.add_post("/2015-03-31/functions/{name}/invocations", aws.invoke)
    app.router.add_route("*", "/2015-03-31/{rest:.*}", aws.mappings)
    asyncio.run(_serve(app, certificate))


async def _serve(app, certificate):
    """Prints two ports: one for plain HTTP, and one for TLS."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(certificate)
    runner = web.AppRunner(app, access_log=None)
    await runner.setup()
    for context in (None, tls):
        listener = socket.create_server(("127.0.0.1", 0))
        await web.SockSite(runner, listener, ssl_context=context, backlog=1024).start()
        print(listener.getsockname()[1], flush=True)
    await asyncio.Event().wait()


if __name__ == "__main__":
    main(sys.argv[1])
