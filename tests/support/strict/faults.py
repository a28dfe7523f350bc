"""Ready-made faults.

Each takes an operation's name (None for any), and these keywords:

    times     how many calls it hits: 1 unless stated, None for every call
    function  only calls by this function
    resource  only calls on a table or queue with this in its name
    where     only calls for which `where(call)` is true

and returns a `Fault`, which counts its `hits` and ends with `remove()` or with its `with` block.
"""

from contextlib import suppress

from botocore.exceptions import ReadTimeoutError

from fanlog.local.functions import Killed
from tests.support.strict.refusal import Refusal

_THROTTLES = {
    "dynamodb": ("ThrottlingException", 400),
    "kms": ("ThrottlingException", 400),
    "lambda": ("TooManyRequestsException", 429),
    "sqs": ("RequestThrottled", 400),
}


class Fault:
    def __init__(self, aws, effect, operation, times=1, function=None, resource=None, where=None):
        self.hits = 0
        self._effect = effect
        self._times = times
        self._params = None
        self._applies = lambda call: (
            operation in (None, call.operation)
            and function in (None, call.function)
            and (resource is None or any(resource in name for name in call.resources))
            and (where is None or where(call))
        )
        self.remove = aws.intercept(self)

    def __call__(self, call, proceed):
        if call.attempt == 1 and self.hits != self._times and self._applies(call):
            self.hits += 1
            self._params = call.params
        elif call.attempt == 1 or call.params != self._params:
            return proceed(call)
        return self._effect(call, proceed)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.remove()


class Faults:
    def inject(self, effect, operation=None, **which):
        """Run `effect(call, proceed)` in place of each attempt of the chosen calls."""
        return Fault(self, effect, operation, **which)

    def fail(self, operation=None, code="InternalServerError", status=500, **which):
        """Refuse every attempt, so that the caller sees the error."""

        def effect(call, proceed):
            raise Refusal(code, "injected", status)

        return self.inject(effect, operation, **which)

    def throttle(self, operation=None, **which):
        """Throttle every attempt, so that the caller sees the error."""

        def effect(call, proceed):
            code, status = _THROTTLES[call.service]
            raise Refusal(code, "Rate exceeded", status)

        return self.inject(effect, operation, **which)

    def lose_reply(self, operation=None, attempts=1, **which):
        """The call takes effect and times out. botocore repeats it; with `attempts=3` it gives up."""

        def effect(call, proceed):
            if call.attempt > attempts:
                return proceed(call)
            with suppress(Refusal):  # An error is lost like any other reply.
                proceed(call)
            raise ReadTimeoutError(endpoint_url=call.service)

        return self.inject(effect, operation, **which)

    def crash(self, operation=None, after=False, **which):
        """Kill the function just before the call, or just after it took effect."""

        def effect(call, proceed):
            if after:
                with suppress(Refusal):  # It dies before it reads the reply.
                    proceed(call)
            raise Killed(f"injected at {call.operation}")

        return self.inject(effect, operation, **which)

    def conflict(self, operation="TransactWriteItems", **which):
        """Collide with another transaction."""

        def effect(call, proceed):
            if call.operation != "TransactWriteItems":
                raise Refusal("TransactionConflictException", "Transaction is ongoing for the item")
            reasons = [{"Code": "None"} for _ in call.params["TransactItems"]]
            self.rng.choice(reasons)["Code"] = "TransactionConflict"
            raise Refusal(
                "TransactionCanceledException", "Transaction cancelled", CancellationReasons=reasons
            )

        return self.inject(effect, operation, **which)

    def fail_entries(self, operation="SendMessageBatch", count=1, **which):
        """Answer 200 with the first `count` entries of an SQS batch in `Failed`."""

        def effect(call, proceed):
            failing, rest = call.params["Entries"][:count], call.params["Entries"][count:]
            reply = proceed(call.with_params(Entries=rest)) if rest else {"ResponseMetadata": {}}
            failed = [{"Id": entry["Id"], "SenderFault": False, "Code": "InternalError"} for entry in failing]
            return {**reply, "Failed": failed + reply.get("Failed", [])}

        return self.inject(effect, operation, **which)

    def leave_unprocessed(self, operation, count=1, **which):
        """Hand back the first `count` requests to each table of a BatchWriteItem or BatchGetItem."""

        def effect(call, proceed):
            reading = call.operation == "BatchGetItem"
            field = "UnprocessedKeys" if reading else "UnprocessedItems"

            def part(requests, positions):
                return {
                    table: {**request, "Keys": chosen} if reading else chosen
                    for table, request in requests.items()
                    if (chosen := (request["Keys"] if reading else request)[positions])
                }

            requests = call.params["RequestItems"]
            rest = part(requests, slice(count, None))
            reply = proceed(call.with_params(RequestItems=rest)) if rest else {}
            left = part(requests, slice(count))
            for table, request in reply.get(field, {}).items():
                (left[table]["Keys"] if reading else left[table]).extend(
                    request["Keys"] if reading else request
                )
            return {"Responses": {}, **reply, field: left} if reading else {field: left}

        return self.inject(effect, operation, **which)

    def receive_nothing(self, **which):
        """Answer a receive, even a long poll, as if the queue were empty."""
        return self.inject(lambda call, proceed: {}, "ReceiveMessage", **which)

    def receive_one(self, **which):
        """Answer a receive with one message, however many there are."""
        return self.inject(
            lambda call, proceed: proceed(call.with_params(MaxNumberOfMessages=1)), "ReceiveMessage", **which
        )

    def short_pages(self, operation="Query", size=1, times=None, **which):
        """End each page of a Query or Scan after `size` items."""

        def effect(call, proceed):
            return proceed(call.with_params(Limit=min(size, call.params.get("Limit", size))))

        return self.inject(effect, operation, times=times, **which)
