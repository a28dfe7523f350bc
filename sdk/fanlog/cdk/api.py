"""The HTTP API. It only chooses a function: signatures cover the body, which an authorizer never sees.

A REST API would not do: it drops an Authorization header that holds a SigV4 signature.
"""

from aws_cdk import Stack
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_iam as iam
from aws_cdk import aws_lambda as lambda_
from constructs import Construct

from fanlog.cdk.function import Function
from fanlog.cdk.nag import accept
from fanlog.cdk.options import Options
from fanlog_service.ids import digest
from fanlog_service.topology import HttpTrigger


class Api(Construct):
    def __init__(self, scope: Construct, id: str, *, options: Options) -> None:
        super().__init__(scope, id)
        self._options = options
        self._api = gateway.CfnApi(self, "Http", name=options.name, protocol_type="HTTP")
        self.id = self._api.ref
        self.url = f"https://{options.domain_name}" if options.domain_name else self._api.attr_api_endpoint
        # A named stage would prefix the path that callers sign.
        stage = gateway.CfnStage(self, "Stage", api_id=self.id, stage_name="$default", auto_deploy=True)
        accept(
            stage,
            "APIG1",
            "The functions log failures. A line for every publish would add a tenth to its price.",
        )
        accept(self, "APIG4", "The functions verify SigV4 themselves, body included.")
        self.domain = self._custom_domain(stage) if options.domain_name else None

    def route(self, function: Function, trigger: HttpTrigger) -> None:
        target: lambda_.IFunction = function.resource
        if provisioned := self._options.provisioned_concurrency.get(function.spec.name):
            target = function.resource.add_alias("live", provisioned_concurrent_executions=provisioned)
        target.add_permission(
            "Api",
            principal=iam.ServicePrincipal("apigateway.amazonaws.com"),
            source_arn=Stack.of(self).format_arn(service="execute-api", resource=self.id, resource_name="*"),
        )
        integration = gateway.CfnIntegration(
            self,
            function.node.id,
            api_id=self.id,
            integration_type="AWS_PROXY",
            integration_uri=target.function_arn,
            payload_format_version="2.0",
        )
        # Traffic must not move to an alias before the API may call it.
        integration.node.add_dependency(target.permissions_node.find_child("Api"))
        for key in trigger.route_keys:
            # Named for its key alone, so that moving a route to another function is an update, not a clash.
            gateway.CfnRoute(
                self,
                f"Route{digest(key, digits=8)}",
                api_id=self.id,
                route_key=key,
                target=f"integrations/{integration.ref}",
            )

    def _custom_domain(self, stage: gateway.CfnStage) -> gateway.CfnDomainName:
        assert self._options.domain_name
        domain = gateway.CfnDomainName(
            self,
            "Domain",
            domain_name=self._options.domain_name,
            domain_name_configurations=[
                gateway.CfnDomainName.DomainNameConfigurationProperty(
                    certificate_arn=self._options.certificate_arn,
                    endpoint_type="REGIONAL",
                    security_policy="TLS_1_2",
                )
            ],
        )
        gateway.CfnApiMapping(self, "RootMapping", api_id=self.id, domain_name=domain.ref, stage=stage.ref)
        return domain
