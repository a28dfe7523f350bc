"""The whole of Fanlog, composed from `fanlog_service.topology`."""

from pathlib import Path

from aws_cdk import AssetHashType, CfnOutput, Stack
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from fanlog.cdk import triggers
from fanlog.cdk.access import ACCESS
from fanlog.cdk.alarms import Alarms
from fanlog.cdk.api import Api
from fanlog.cdk.dashboard import add_dashboard
from fanlog.cdk.function import Function
from fanlog.cdk.grants import Grants
from fanlog.cdk.options import Options
from fanlog.cdk.storage import Storage, construct_id
from fanlog.cdk.teardown import add_teardown
from fanlog_service import topology
from fanlog_service.operations.outputs import Outputs
from fanlog_service.topology import HttpTrigger, InvokeTrigger, QueueTrigger, ScheduleTrigger, StreamTrigger


class FanlogStack(Stack):
    def __init__(self, scope: Construct, *, options: Options, bundle: Path) -> None:
        super().__init__(
            scope, options.stack_name, description="Fanlog: topics, webhooks and carrier receipts"
        )
        code = lambda_.Code.from_asset(
            str(bundle), asset_hash=bundle.name, asset_hash_type=AssetHashType.CUSTOM
        )
        storage = Storage(self, "Storage", options=options)
        api = Api(self, "Api", options=options)
        named = {
            spec.name: Function(self, spec=spec, code=code, options=options) for spec in topology.FUNCTIONS
        }
        functions, push = list(named.values()), named[topology.PUSH.name]

        grants = Grants(options=options, storage=storage, public_url=api.url, push=push)
        streams, schedules = {}, {}
        for function in functions:
            grants.give(function, ACCESS[function.spec.name])
            for trigger in function.spec.triggers:
                match trigger:
                    case HttpTrigger():
                        api.route(function, trigger)
                    case StreamTrigger():
                        name = f"{function.spec.name}_{trigger.table.name}"
                        streams[name] = triggers.read_stream(function, trigger, storage)
                    case QueueTrigger():
                        triggers.read_queue(function, trigger, storage)
                    case InvokeTrigger():
                        triggers.take_invocations(function, trigger, storage)
                    case ScheduleTrigger():
                        schedules[function] = triggers.run_on_schedule(function, trigger)

        # `control` makes subscriptions with no mapping, so an upgrade must first have the code to wake them.
        waking = [function.resource for function in functions if ACCESS[function.spec.name].wakes]
        named[topology.CONTROL.name].resource.node.add_dependency(push, *waking)

        provision = named[topology.PROVISION.name]
        add_teardown(self, code=code, options=options, storage=storage, push=push, provision=provision)
        alarms = Alarms(
            self,
            "Alarms",
            options=options,
            storage=storage,
            api_id=api.id,
            functions=functions,
            streams=streams,
            schedules=schedules,
        )
        add_dashboard(self, storage=storage, api_id=api.id, functions=functions, alarm_names=alarms.names)

        outputs = Outputs(
            api_url=api.url,
            key_id=storage.key.key_arn,
            control_table=storage.tables[topology.CONTROL_TABLE].table_name,
            messages_table=storage.tables[topology.MESSAGES_TABLE].table_name,
            receipts_table=storage.tables[topology.RECEIPTS_TABLE].table_name,
            outbound_table=storage.tables[topology.OUTBOUND_TABLE].table_name,
            parked_bucket=storage.parked.bucket_name,
            fanout_function=named[topology.FANOUT.name].resource.function_name,
            sequence_queue=storage.queues[topology.SEQUENCE_QUEUE].queue_url,
            unsequenced_queue=storage.queues[topology.UNSEQUENCED_QUEUE].queue_url,
        )
        for name, value in outputs._asdict().items():
            CfnOutput(self, construct_id(name), value=value)
        CfnOutput(self, "PushRoleArn", value=push.role_arn)
        if api.domain:
            CfnOutput(self, "DomainTarget", value=api.domain.attr_regional_domain_name)
