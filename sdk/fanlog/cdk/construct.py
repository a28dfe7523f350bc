"""The whole of Fanlog, composed from `fanlog_service.topology`."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from aws_cdk import AssetHashType, CfnOutput
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_sns as sns
from constructs import Construct

from fanlog.cdk import triggers
from fanlog.cdk.access import ACCESS
from fanlog.cdk.alarms import Alarms
from fanlog.cdk.api import Api
from fanlog.cdk.bundle import HOST, LAMBDA, build_bundle
from fanlog.cdk.dashboard import add_dashboard
from fanlog.cdk.function import Function
from fanlog.cdk.grants import Grants
from fanlog.cdk.naming import default_name, path_in_stack, share_an_environment
from fanlog.cdk.options import InvalidOption, LogRetentionDays, Options, WarmThroughput, from_keywords
from fanlog.cdk.storage import Storage, construct_id
from fanlog.cdk.teardown import add_teardown
from fanlog_service import topology
from fanlog_service.operations.outputs import Outputs, output_description
from fanlog_service.topology import HttpTrigger, InvokeTrigger, QueueTrigger, ScheduleTrigger, StreamTrigger


class Tables(NamedTuple):
    control: dynamodb.Table
    messages: dynamodb.Table
    log: dynamodb.Table
    deliveries: dynamodb.Table
    jobs: dynamodb.Table
    receipts: dynamodb.Table
    outbound: dynamodb.Table


class Fanlog(Construct):
    """One deployment of Fanlog, for a stack of your own. Bad options raise `InvalidOption`.

    `name` starts the names of its queues and alarms, and is by default made from the stack's name and the
    construct's path. Once deployed, neither may change. `bundle` is a folder to deploy in place of the
    code that is built from the installed package, as in a test that only reads the template.
    """

    name: str
    api_url: str
    """The address that tenants call."""
    domain_target: str | None
    """Where the DNS record of a custom domain must point."""
    push_role: iam.IRole
    """The role that sends to subscribers' SQS queues."""
    tables: Tables

    def __init__(
        self,
        scope: Construct,
        id: str,
        *,
        name: str | None = None,
        keep_data: bool = True,
        alarm_email: str | None = None,
        alarm_topic_arn: str | None = None,
        domain_name: str | None = None,
        certificate_arn: str | None = None,
        allow_http: bool = False,
        extra_ranges: Sequence[str] = (),
        dead_letter_days: int | None = None,
        log_retention_days: LogRetentionDays = 30,
        max_mappings: int = topology.DEFAULT_MAX_MAPPINGS,
        reserved_concurrency: Mapping[str, int] | None = None,
        provisioned_concurrency: Mapping[str, int] | None = None,
        warm_throughput: Mapping[str, WarmThroughput] | None = None,
        emulator: bool = False,
        bundle: Path | str | None = None,
    ) -> None:
        super().__init__(scope, id)
        options = from_keywords(
            name=default_name(self) if name is None else name,
            keep_data=keep_data,
            alarm_email=alarm_email,
            alarm_topic_arn=alarm_topic_arn,
            domain_name=domain_name,
            certificate_arn=certificate_arn,
            allow_http=allow_http,
            extra_ranges=extra_ranges,
            dead_letter_days=dead_letter_days,
            log_retention_days=log_retention_days,
            max_mappings=max_mappings,
            reserved_concurrency=reserved_concurrency,
            provisioned_concurrency=provisioned_concurrency,
            warm_throughput=warm_throughput,
            emulator=emulator,
        )
        self._claim_name(options.name)
        self._compose(options, _code(options, bundle))

    @property
    def alarm_topic(self) -> sns.ITopic:
        """Where every alarm goes. Without `alarm_email` or `alarm_topic_arn`, reading this makes a topic."""
        return self._alarms.provide_topic()

    def _claim_name(self, name: str) -> None:
        for other in self.node.root.node.find_all():
            alike = isinstance(other, Fanlog) and getattr(other, "name", None) == name
            if alike and share_an_environment(self, other):
                raise InvalidOption(f"name: {other.node.path} is already named {name}")
        self.name = name

    def _compose(self, options: Options, code: lambda_.Code) -> None:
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
        # Likewise for queued and inbound texts, which an earlier release's readers do not know.
        readers = [named[spec.name].resource for spec in (topology.FOLD, topology.JOBS, topology.SWEEP)]
        for writer in (topology.CONTROL, topology.INGEST):
            named[writer.name].resource.node.add_dependency(*readers)
        named[topology.NOTIFY.name].resource.node.add_dependency(push)
        # And for SNS's typed attributes and envelopes, which they would drop.
        earlier = (topology.CONSUME, topology.DEADLETTER, topology.FANOUT, topology.JOBS, topology.PROVISION)
        named[topology.SNS.name].resource.node.add_dependency(
            push, *(named[s.name].resource for s in earlier)
        )

        provision = named[topology.PROVISION.name]
        add_teardown(self, code=code, options=options, storage=storage, push=push, provision=provision)
        self._alarms = Alarms(
            self,
            "Alarms",
            options=options,
            storage=storage,
            api_id=api.id,
            functions=functions,
            streams=streams,
            schedules=schedules,
        )
        add_dashboard(
            self,
            deployment=options.name,
            storage=storage,
            api_id=api.id,
            functions=functions,
            alarm_names=self._alarms.names,
        )

        self.api_url = api.url
        self.domain_target = api.domain.attr_regional_domain_name if api.domain else None
        self.push_role = push.role
        self.tables = Tables(**{spec.name: table for spec, table in storage.tables.items()})
        self._add_outputs(storage, named[topology.FANOUT.name])

    def _add_outputs(self, storage: Storage, fanout: Function) -> None:
        outputs = Outputs(
            api_url=self.api_url,
            key_id=storage.key.key_arn,
            control_table=storage.tables[topology.CONTROL_TABLE].table_name,
            messages_table=storage.tables[topology.MESSAGES_TABLE].table_name,
            receipts_table=storage.tables[topology.RECEIPTS_TABLE].table_name,
            outbound_table=storage.tables[topology.OUTBOUND_TABLE].table_name,
            parked_bucket=storage.parked.bucket_name,
            fanout_function=fanout.resource.function_name,
            sequence_queue=storage.queues[topology.SEQUENCE_QUEUE].queue_url,
            unsequenced_queue=storage.queues[topology.UNSEQUENCED_QUEUE].queue_url,
        )
        others = {"push_role_arn": self.push_role.role_arn, "domain_target": self.domain_target}
        path = "/".join(path_in_stack(self))
        for field, value in (outputs._asdict() | others).items():
            if value is not None:
                key = construct_id(field)
                CfnOutput(self, key, value=value, description=output_description(path, key))


def _code(options: Options, bundle: Path | str | None) -> lambda_.Code:
    if bundle is not None:
        return lambda_.Code.from_asset(str(bundle))
    built = build_bundle(HOST if options.emulator else LAMBDA)
    return lambda_.Code.from_asset(str(built), asset_hash=built.name, asset_hash_type=AssetHashType.CUSTOM)
