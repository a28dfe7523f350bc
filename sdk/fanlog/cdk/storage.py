"""All that holds data: the tables, the static queues, the key that seals secrets, and parked batches."""

from aws_cdk import Duration, Fn, RemovalPolicy, Stack
from aws_cdk import aws_dynamodb as dynamodb
from aws_cdk import aws_kms as kms
from aws_cdk import aws_s3 as s3
from aws_cdk import aws_sqs as sqs
from constructs import Construct

from fanlog.cdk.nag import accept
from fanlog.cdk.options import Options
from fanlog_service import topology
from fanlog_service.topology import QueueSpec, TableSpec

# Far above the 100 that `Tags.of(...).add` has by default.
_TAG_PRIORITY = 1_000_000


def removal_policy(options: Options) -> RemovalPolicy:
    # Not plain RETAIN, which would also keep the empty remains of a first deployment that failed.
    return RemovalPolicy.RETAIN_ON_UPDATE_OR_DELETE if options.keep_data else RemovalPolicy.DESTROY


def construct_id(name: str) -> str:
    return name.title().replace("_", "")


class Storage(Construct):
    def __init__(self, scope: Construct, id: str, *, options: Options) -> None:
        super().__init__(scope, id)
        self._options = options
        self.tables = {spec: self._table(spec) for spec in topology.TABLES}
        self.queues: dict[QueueSpec, sqs.Queue] = {}
        for spec in topology.QUEUES:
            self._queue(spec)
        self.key = kms.Key(
            self,
            "Key",
            description=f"Seals the secrets in the tables of {options.name}",
            enable_key_rotation=True,
            removal_policy=removal_policy(options),
        )
        self.parked = s3.Bucket(
            self,
            "Parked",
            block_public_access=s3.BlockPublicAccess.BLOCK_ALL,
            encryption=s3.BucketEncryption.S3_MANAGED,
            enforce_ssl=True,
            removal_policy=removal_policy(options),
        )
        accept(self.parked, "S1", "Only Lambda writes here and only the operator reads.")

    @property
    def queue_arn_base(self) -> str:
        stack = Stack.of(self)
        return f"arn:{stack.partition}:sqs:{stack.region}:{stack.account}:"

    @property
    def queue_url_base(self) -> str:
        """Cut from a real queue's URL, since its host differs from one partition to another."""
        known = topology.DEAD_QUEUE
        return Fn.select(0, Fn.split(self._queue_name(known), self.queues[known].queue_url))

    @property
    def subscription_queue_arns(self) -> str:
        return f"{self.queue_arn_base}{self._options.queue_prefix}sub_*"

    def _table(self, spec: TableSpec) -> dynamodb.Table:
        wanted = self._options.warm_throughput.get(spec.name)
        warm = (
            dynamodb.WarmThroughput(read_units_per_second=wanted.reads, write_units_per_second=wanted.writes)
            if wanted
            else None
        )
        table = dynamodb.Table(
            self,
            f"{construct_id(spec.name)}Table",
            partition_key=_text(topology.PARTITION_KEY),
            sort_key=_text(topology.SORT_KEY),
            time_to_live_attribute=topology.TTL_ATTRIBUTE,
            billing_mode=dynamodb.BillingMode.PAY_PER_REQUEST,
            stream=dynamodb.StreamViewType[spec.stream] if spec.stream else None,
            point_in_time_recovery_specification=dynamodb.PointInTimeRecoverySpecification(
                point_in_time_recovery_enabled=True
            ),
            warm_throughput=warm,
            removal_policy=removal_policy(self._options),
        )
        if spec.indexed:
            # A throttled index throttles its table, so it is warmed alike.
            table.add_global_secondary_index(
                index_name=topology.INDEX_NAME,
                partition_key=_text(topology.INDEX_PARTITION_KEY),
                sort_key=_text(topology.INDEX_SORT_KEY),
                projection_type=dynamodb.ProjectionType.KEYS_ONLY,
                warm_throughput=warm,
            )
        return table

    def _queue(self, spec: QueueSpec) -> sqs.Queue:
        if spec in self.queues:
            return self.queues[spec]
        self.queues[spec] = queue = sqs.Queue(
            self,
            f"{construct_id(spec.name)}Queue",
            queue_name=self._queue_name(spec),
            fifo=spec.fifo or None,
            # High-throughput mode: without it, a FIFO queue takes 300 calls a second in all.
            deduplication_scope=sqs.DeduplicationScope.MESSAGE_GROUP if spec.fifo else None,
            fifo_throughput_limit=sqs.FifoThroughputLimit.PER_MESSAGE_GROUP_ID if spec.fifo else None,
            visibility_timeout=Duration.seconds(spec.visibility_seconds),
            retention_period=Duration.seconds(topology.QUEUE_RETENTION_SECONDS),
            encryption=sqs.QueueEncryption.SQS_MANAGED,
            enforce_ssl=True,
            dead_letter_queue=(
                sqs.DeadLetterQueue(queue=self._queue(spec.dead_letters), max_receive_count=spec.max_receives)
                if spec.dead_letters
                else None
            ),
        )
        resource = queue.node.default_child
        assert isinstance(resource, sqs.CfnQueue)
        # Tagging the whole stack must not open these to another deployment's `push`. Removing the tag would
        # not do, since CloudFormation copies a stack's own tags to each resource that lacks them.
        resource.tags.set_tag(topology.SUBSCRIBER_TAG, "false", _TAG_PRIORITY)
        if spec.dead_letters is None:
            accept(
                queue,
                "SQS3",
                "A dead-letter queue itself, or one whose messages the sweeper sends again.",
            )
        return queue

    def _queue_name(self, spec: QueueSpec) -> str:
        return self._options.queue_prefix + spec.name + (".fifo" if spec.fifo else "")


def _text(name: str) -> dynamodb.Attribute:
    return dynamodb.Attribute(name=name, type=dynamodb.AttributeType.STRING)
