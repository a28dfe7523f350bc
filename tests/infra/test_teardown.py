"""The teardown against a Lambda and an SQS that are as slow, stale and rate-limited as AWS says they are."""

# ruff: noqa: N803  (the fake takes boto3's argument names)
import threading
from collections import Counter
from math import inf
from types import SimpleNamespace

import pytest
from botocore.exceptions import ClientError

from fanlog_service.lambdas.teardown import answer
from tests.infra.template import ACCOUNT, REGION, Request, queue_arn
from tests.support.clock import FakeClock

PREFIX = "Fanlog_sub_"
STRANGERS = {"Fanlog_probe", f"Fanlog-eu_sub_{1:036x}", f"{PREFIX}inbox", f"{PREFIX}{1:036x}_copy"}


def queue(number):
    return f"{PREFIX}{number:036x}" + (".fifo" if number % 2 else "")


def refusal(code):
    return ClientError({"Error": {"Code": code}}, "call")


class Account:
    def __init__(self, subscriptions, status="DELETE_IN_PROGRESS"):
        self.clock = FakeClock()
        self.started = self.clock.now()
        self.status = status
        self.prefixes_in_template = [PREFIX]
        self.queues = {queue(n) for n in range(subscriptions)} | STRANGERS
        self.mappings = set(self.queues)
        self.objects = {"batch"}
        self.listed_from = {}
        self.busy_until = {}
        self.gone_but_listed_until = {}
        self.forbidden = set()
        self.rate = Counter()
        self.throttled_until = {}
        self.stale_seconds = inf
        self.listing_seconds = self.deleting_seconds = self.queue_deletions = 0
        self._deleted_at = {}
        self._ever = sorted(self.queues)
        self._lock = threading.Lock()

    def destroy(self, request="Delete", bucket=""):
        wanted = {"PushFunction": "push", "QueuePrefix": PREFIX, "SettleSeconds": "60", "Bucket": bucket}
        event = {"RequestType": request, "StackId": "s", "RequestId": "r", "LogicalResourceId": "l"}
        return answer(event | {"ResourceProperties": wanted}, lambda service, region: self, self.clock)

    def describe_stacks(self, StackName):
        return {"Stacks": [{"StackStatus": self.status}]}

    def get_template(self, StackName, TemplateStage):
        resources = [{"Properties": {"QueuePrefix": prefix}} for prefix in self.prefixes_in_template]
        return {"TemplateBody": {"Resources": dict(enumerate(resources))}}

    def get_paginator(self, operation):
        return SimpleNamespace(paginate=getattr(self, operation))

    def list_event_source_mappings(self, FunctionName, PaginationConfig):
        age = self.clock.now() - self.started
        listed = self.mappings | {n for n, until in self.gone_but_listed_until.items() if age < until}
        found = [{"UUID": n, "EventSourceArn": queue_arn(n), "State": "Enabled"} for n in sorted(listed)]
        size = min(100, PaginationConfig["PageSize"])
        for at in range(0, len(found), size):
            self.clock.sleep(self.listing_seconds)
            yield {"EventSourceMappings": found[at : at + size]}

    def delete_event_source_mapping(self, UUID):
        with self._lock:
            self.rate[int(self.clock.now())] += 1
        if self.clock.now() < self.started + self.busy_until.get(UUID, 0):
            raise refusal("ResourceInUseException")
        # The role is limited to the mappings of `push`, and one that is gone belongs to no function.
        if UUID not in self.mappings or UUID in self.forbidden:
            raise refusal("AccessDeniedException")
        self.mappings.remove(UUID)

    def list_queues(self, QueueNamePrefix, PaginationConfig):
        age = self.clock.now() - self.started
        names = [
            n
            for n in self._ever
            if n.startswith(QueueNamePrefix)
            and self.listed_from.get(n, 0) <= age < self._deleted_at.get(n, inf) + self.stale_seconds
        ]
        size = PaginationConfig["PageSize"]
        for at in range(0, len(names), size):
            self.clock.sleep(self.listing_seconds)
            yield {"QueueUrls": names[at : at + size]}

    def delete_queue(self, QueueUrl):
        with self._lock:
            self.queue_deletions += 1
            self.clock.sleep(self.deleting_seconds)
        age = self.clock.now() - self.started
        if age < self.throttled_until.get(QueueUrl, 0):
            raise refusal("RequestThrottled")
        if QueueUrl not in self.queues:
            raise refusal("QueueDoesNotExist")
        self.queues.remove(QueueUrl)
        self._deleted_at[QueueUrl] = age

    def list_objects_v2(self, Bucket):
        return [{"Contents": [{"Key": key} for key in self.objects]}]

    def delete_objects(self, Bucket, Delete):
        self.objects -= {each["Key"] for each in Delete["Objects"]}


def test_thousands_are_removed_within_lambdas_rate_and_nothing_else_is():
    account = Account(3000)
    assert account.destroy()["Status"] == "SUCCESS"
    assert account.queues == account.mappings == STRANGERS
    assert max(account.rate.values()) <= 15
    assert account.objects


def test_busy_mapping_and_queue_that_is_listed_late_are_waited_for():
    account = Account(3)
    account.busy_until[queue(0)] = 20
    account.listed_from[queue(1)] = 55
    assert account.destroy(bucket="parked")["Status"] == "SUCCESS"
    assert account.queues == account.mappings == STRANGERS
    assert not account.objects


def test_a_mapping_that_is_gone_but_still_listed_does_not_fail_the_teardown():
    account = Account(3)
    account.gone_but_listed_until[queue(0)] = 30
    assert account.destroy()["Status"] == "SUCCESS"
    assert account.queues == account.mappings == STRANGERS


def test_a_denial_that_lasts_fails_the_teardown_soon_and_is_named():
    account = Account(3)
    account.forbidden.add(queue(0))
    reply = account.destroy()
    assert (reply["Status"], "AccessDenied" in reply["Reason"]) == ("FAILED", True)
    assert account.clock.now() - account.started < 180


def test_cloudformation_waits_for_one_whole_run_and_not_for_an_hour(template):
    (resource,) = template.all("AWS::CloudFormation::CustomResource")
    assert 0 < int(resource["ServiceTimeout"]) - template.function("teardown")["Timeout"] <= 120


def test_more_than_one_run_can_remove_fails_in_time_and_the_next_carries_on():
    account = Account(11_000)
    reply = account.destroy()
    assert (reply["Status"], "run `cdk destroy` again" in reply["Reason"]) == ("FAILED", True)
    assert account.clock.now() - account.started < 900
    assert account.destroy()["Status"] == "SUCCESS"
    assert account.queues == account.mappings == STRANGERS


def test_200_000_queues_are_removed_in_one_run_with_one_call_each():
    account = Account(200_000)
    account.mappings = set(STRANGERS)
    # A round trip of 50 ms, shared among 32 threads.
    account.deleting_seconds, account.listing_seconds, account.stale_seconds = 0.05 / 32, 0.2, 60
    assert account.destroy()["Status"] == "SUCCESS"
    assert (account.queues, account.queue_deletions) == (STRANGERS, 200_000)
    assert account.clock.now() - account.started < 400


@pytest.mark.parametrize(("kind", "count"), [("queues", 5000), ("mappings", 500)])
def test_a_run_that_cannot_finish_its_listing_keeps_its_progress(kind, count):
    account = Account(count)
    if kind == "queues":
        account.mappings = set(STRANGERS)
    account.listing_seconds, account.stale_seconds = 200, 60
    assert account.destroy()["Status"] == "FAILED"
    assert len(STRANGERS) < len(getattr(account, kind)) < count / 2
    account.listing_seconds = 0
    assert account.destroy()["Status"] == "SUCCESS"
    assert account.queues == account.mappings == STRANGERS


def test_slow_deletions_stop_within_a_page_in_time_to_reply():
    account = Account(1000)
    account.mappings, account.deleting_seconds = set(STRANGERS), 1
    assert account.destroy()["Status"] == "FAILED"
    assert account.clock.now() - account.started < 900


def test_a_queue_whose_deletion_is_throttled_is_tried_until_it_goes():
    account = Account(3)
    account.throttled_until[queue(0)] = 200
    assert account.destroy()["Status"] == "SUCCESS"
    assert account.queues == STRANGERS


def test_it_has_a_full_core(template):
    assert template.function("teardown")["MemorySize"] == 1769


def test_nothing_is_removed_by_an_upgrade_that_replaces_the_resource():
    account = Account(2, status="UPDATE_COMPLETE_CLEANUP_IN_PROGRESS")
    assert {account.destroy(request)["Status"] for request in ("Create", "Update", "Delete")} == {"SUCCESS"}
    assert len(account.queues) == len(account.mappings) == 2 + len(STRANGERS)


@pytest.mark.parametrize(
    ("status", "removed"),
    [("UPDATE_COMPLETE_CLEANUP_IN_PROGRESS", True), ("UPDATE_ROLLBACK_COMPLETE_CLEANUP_IN_PROGRESS", False)],
)
def test_a_construct_that_is_taken_out_of_a_stack_takes_its_queues_along(status, removed):
    account = Account(2, status=status)
    account.prefixes_in_template = ["Fanlog-eu_sub_", f"Old-{PREFIX}"]
    assert account.destroy()["Status"] == "SUCCESS"
    assert (account.queues == account.mappings == STRANGERS) == removed


def test_running_out_of_time_in_a_stack_that_stays_names_the_queues_and_not_cdk_destroy():
    account = Account(2, status="UPDATE_COMPLETE_CLEANUP_IN_PROGRESS")
    account.prefixes_in_template, account.listing_seconds = [], 900
    reason = account.destroy()["Reason"]
    assert f"by hand any queues whose names start with {PREFIX}," in reason
    assert "destroy" not in reason


def test_role_allows_these_calls_and_no_others(customized):
    of_push = {"lambda:FunctionArn": customized.function_arn("push")}
    requests = [
        Request("logs:CreateLogStream", "TeardownLogs.Arn"),
        Request("logs:PutLogEvents", "TeardownLogs.Arn"),
        Request("cloudformation:DescribeStacks", "stack"),
        Request("cloudformation:GetTemplate", "stack"),
        Request("lambda:ListEventSourceMappings", "*"),
        Request(
            "lambda:DeleteEventSourceMapping",
            f"arn:aws:lambda:{REGION}:{ACCOUNT}:event-source-mapping:1",
            of_push,
        ),
        Request("sqs:ListQueues", "*"),
        Request("sqs:DeleteQueue", queue_arn("Orders-eu_sub_1")),
        Request("s3:ListBucket", "StorageParked.Arn"),
        Request("s3:DeleteObject", "StorageParked.Arn/batch"),
    ]
    assert all(customized.allows("teardown", request) for request in requests)
    assert {grant.action for grant in customized.grants("teardown")} == {
        request.action for request in requests
    }
    assert not customized.allows("teardown", Request("sqs:DeleteQueue", queue_arn("Fanlog_sub_1")))
