"""One Lambda function with its own role and log group. The role starts with nothing but the right to log."""

from collections.abc import Iterable, Mapping
from typing import Any

from aws_cdk import Duration
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from fanlog.cdk.nag import accept, accept_wildcard
from fanlog.cdk.options import Options
from fanlog.cdk.storage import construct_id, removal_policy
from fanlog_service.topology import FunctionSpec, InvokeTrigger


class Function(Construct):
    def __init__(self, scope: Construct, *, spec: FunctionSpec, code: lambda_.Code, options: Options) -> None:
        super().__init__(scope, construct_id(spec.name))
        self.spec = spec
        self.role = iam.Role(self, "Role", assumed_by=iam.ServicePrincipal("lambda.amazonaws.com"))
        self.logs = logs.LogGroup(self, "Logs", removal_policy=removal_policy(options))
        group = self.logs.node.default_child
        assert isinstance(group, logs.CfnLogGroup)
        group.retention_in_days = options.log_retention_days
        self.allow(["logs:CreateLogStream", "logs:PutLogEvents"], self.logs.log_group_arn)
        invoked = any(isinstance(trigger, InvokeTrigger) for trigger in spec.triggers)
        self.resource = lambda_.Function(
            self,
            "Function",
            description=f"{options.name} {spec.name}",
            runtime=lambda_.Runtime.PYTHON_3_13,
            architecture=lambda_.Architecture.ARM_64,
            code=code,
            handler=f"{spec.module}.handler",
            memory_size=spec.memory_mb,
            timeout=Duration.seconds(spec.timeout_seconds),
            reserved_concurrent_executions=options.reserved_concurrency.get(spec.name),
            environment={"FANLOG_STACK": options.name},
            role=self.role,
            # Lambda would otherwise end a chain of wake-ups and timers after about 16 rounds.
            recursive_loop=lambda_.RecursiveLoop.ALLOW if invoked else None,
            log_group=self.logs,
            # Lambda's own three lines for each successful invocation would be a twentieth of the bill.
            logging_format=lambda_.LoggingFormat.JSON,
            system_log_level_v2=lambda_.SystemLogLevel.WARN,
        )
        accept(self.resource, "L1", "The bundle's wheels and bytecode are built and tested for Python 3.13.")

    def allow(
        self,
        actions: Iterable[str],
        *resources: str,
        when: Mapping[str, Any] | None = None,
        why_wildcard: str | None = None,
    ) -> None:
        """`why_wildcard` is the reason that cdk-nag requires for a resource with a `*` in it."""
        self.role.add_to_principal_policy(
            iam.PolicyStatement(actions=sorted(actions), resources=list(resources), conditions=when)
        )
        if why_wildcard:
            for resource in resources:
                accept_wildcard(self.role, resource, why_wildcard)

    def allow_invoking_itself(self) -> None:
        """In a policy of its own, since the function is made after its role's main policy."""
        statement = iam.PolicyStatement(
            actions=["lambda:InvokeFunction"], resources=[self.resource.function_arn]
        )
        iam.Policy(self, "InvokeItself", roles=[self.role], statements=[statement])

    def deny(self, actions: Iterable[str], *resources: str) -> None:
        self.role.add_to_principal_policy(
            iam.PolicyStatement(effect=iam.Effect.DENY, actions=sorted(actions), resources=list(resources))
        )

    def set(self, setting: str, value: str) -> None:
        self.resource.add_environment(setting, value)
