"""What the functions did in the test suite, held against what the stack lets them do, in both directions."""

import pytest

from fanlog_service import topology
from tests.infra import recorder
from tests.infra.template import ACCOUNT, REGION, Request, queue_arn, table_attribute

each_function = pytest.mark.parametrize("function", [spec.name for spec in topology.FUNCTIONS])

# Granted or set, though no test leads to it: (function, action, resource) or (function, setting) -> why.
UNUSED = {}

NOT_SET_BY_THE_STACK = {
    "AWS_REGION": "Lambda sets it.",
    "FANLOG_LOOPBACK_ONLY": "For the local stack.",
    "FANLOG_CACHE_SECONDS": "The default is the 30 seconds that the API promises.",
    "FANLOG_CLOCK_SKEW_SECONDS": "The default is right on AWS.",
    "FANLOG_RECEIPT_SHARDS": "For the local stack.",
    "FANLOG_SQS_MESSAGE_LIMIT": "The default is SQS's own.",
}

QUEUE_POLLER = ["sqs:ReceiveMessage", "sqs:DeleteMessage", "sqs:GetQueueAttributes"]
STREAM_POLLER = [f"dynamodb:{a}" for a in ("DescribeStream", "GetRecords", "GetShardIterator", "ListStreams")]


@pytest.fixture(scope="module")
def uses():
    found = recorder.recorded()
    assert found, "nothing is recorded: run `make test` first"
    return found


def requests_for(template, action, target):
    kind, _, name = target.partition("/")
    if kind == "subscriber-queue":
        tagged = {"aws:ResourceAccount": ACCOUNT, "aws:ResourceTag/fanlog-subscriber": "true"}
        return [
            Request(action, queue_arn("inbox", "222222222222"), {"aws:ResourceAccount": "222222222222"}),
            Request(action, queue_arn("inbox"), tagged),
        ]
    if kind == "function":
        return [Request(action, template.function_arn(name))]
    table, slash, index = name.partition("/")
    resource = {
        "table": table_attribute(table, "Arn") + slash + index,
        "queue": queue_arn(f"Fanlog_{name}"),
        "key": "StorageKey.Arn",
        "mapping": f"arn:aws:lambda:{REGION}:{ACCOUNT}:event-source-mapping:1",
        "*": "*",
    }[kind]
    context = {"aws:ResourceAccount": ACCOUNT}
    if action.endswith("EventSourceMapping"):
        context["lambda:FunctionArn"] = template.function_arn("push")
    return [Request(action, resource, context)]


def requests_by_lambda(template, function):
    """What Lambda itself does with a function's role."""
    log_group = template.function(function)["LoggingConfig"]["LogGroup"]
    yield from (
        Request(action, f"{log_group}.Arn") for action in ("logs:CreateLogStream", "logs:PutLogEvents")
    )
    for mapping in template.mappings(function):
        source = mapping["EventSourceArn"]
        yield from (Request(a, source) for a in (QUEUE_POLLER if ":sqs:" in source else STREAM_POLLER))
        if bucket := mapping.get("DestinationConfig", {}).get("OnFailure", {}).get("Destination"):
            yield Request("s3:ListBucket", bucket, {"s3:ResourceAccount": ACCOUNT})
            yield Request("s3:PutObject", f"{bucket}/aws/lambda/1", {"s3:ResourceAccount": ACCOUNT})
    if function == topology.PUSH.name:
        for action in QUEUE_POLLER:
            yield from requests_for(template, action, "queue/sub_1")


def requests_by(template, uses, function):
    calls = [use for use in sorted(uses) if use.function == function and ":" in use.action]
    own = [request for use in calls for request in requests_for(template, use.action, use.target)]
    return [*own, *requests_by_lambda(template, function)]


def settings_read_by(uses, function):
    return {use.target for use in uses if (use.function, use.action) == (function, recorder.SETTING)}


@each_function
def test_no_call_is_denied(template, uses, function):
    denied = {r[:2] for r in requests_by(template, uses, function) if not template.allows(function, r)}
    assert not denied, f"grant {function} these in sdk/fanlog/cdk/access.py: {sorted(denied)}"


@each_function
def test_no_grant_is_unused_without_a_reason(template, uses, function):
    requests = requests_by(template, uses, function)
    unused = {
        (grant.action, grant.resource)
        for grant in template.grants(function)
        if grant.effect == "Allow" and not any(map(grant.covers, requests))
    }
    unexplained = sorted(grant for grant in unused if (function, *grant) not in UNUSED)
    assert not unexplained, f"test, withdraw or explain these grants to {function}: {unexplained}"


@each_function
def test_every_setting_that_is_read_is_set(template, uses, function):
    assert (function, recorder.START, "") in uses, f"no test ran {function}"
    read = settings_read_by(uses, function)
    if function == topology.PUSH.name:
        read.remove("FANLOG_PUSH_FUNCTION")  # It goes by the name that Lambda tells it.
    assert not read - template.environment(function).keys() - NOT_SET_BY_THE_STACK.keys()


@each_function
def test_no_setting_is_unread_without_a_reason(template, uses, function):
    # FANLOG_STACK is read by what Lambda calls, which the local runtime stands in for.
    unread = template.environment(function).keys() - settings_read_by(uses, function) - {"FANLOG_STACK"}
    assert not {name for name in unread if (function, name) not in UNUSED}


@pytest.mark.parametrize(
    ("queue", "tag"),
    [("payroll", None), ("payroll", "false"), ("Fanlog_sub_1", "true"), ("Fanlog_dead", "true")],
)
def test_a_tenant_cannot_have_push_write_to_the_operators_queues(template, queue, tag):
    context = {"aws:ResourceAccount": ACCOUNT, "aws:ResourceTag/fanlog-subscriber": tag}
    assert not template.allows("push", Request("sqs:SendMessage", queue_arn(queue), context))


def test_the_reconciler_cannot_map_a_queue_to_another_function(template):
    request = Request(
        "lambda:CreateEventSourceMapping", "*", {"lambda:FunctionArn": template.function_arn("jobs")}
    )
    assert not template.allows("provision", request)


def test_each_function_has_a_role_of_its_own(template):
    roles = [template.function(name)["Role"] for name in template.functions]
    assert len(set(roles)) == len(roles)
