"""The HTTP API, with its search and apikey functions."""

import json

from aws_cdk import CfnOutput, RemovalPolicy, Stack
from aws_cdk import aws_apigatewayv2 as gateway
from aws_cdk import aws_lambda as lambda_
from aws_cdk import aws_logs as logs
from constructs import Construct

from infra.function import ROLL, Function, Shared
from infra.waivers import waive
from sluice.model.names import EVERY_INDEX, IDENTITY_INDEX, STATE_INDEX

# Without the path and the query, which hold addresses and people's searches.
_ACCESS_LOG = {
    name: f"$context.{field}"
    for name, field in {
        "id": "requestId",
        "time": "requestTime",
        "from": "identity.sourceIp",
        "caller": "identity.userArn",
        "route": "routeKey",
        "status": "status",
        "ms": "responseLatency",
    }.items()
}
_ANY_PERSON = "There is a record for each person."


class Api(Construct):
    def __init__(self, scope: Construct, shared: Shared) -> None:
        super().__init__(scope, "Api")
        plan = shared.plan
        self.search, self.apikey = (self._reader(shared, name) for name in ("search", "apikey"))
        records = [f"{IDENTITY_INDEX}/_doc/{kind}-*" for kind in ("key", "audit")]
        self.apikey.allow_opensearch("PUT", *records, wildcard=_ANY_PERSON)
        self.apikey.allow_opensearch("GET", f"{IDENTITY_INDEX}/_mapping")
        self.apikey.allow_opensearch(
            "POST",
            *(f"{index}/_{verb}" for index in (IDENTITY_INDEX, STATE_INDEX) for verb in ("mget", "refresh", "search")),
        )

        self._api = gateway.CfnApi(self, "Http", name=plan.names.stack, protocol_type="HTTP")
        self.id = self._api.ref
        self._route("Search", "$default", self._integrate(self.search))
        keys = self._integrate(self.apikey)
        self._route("OwnKey", "POST /me/apikey", keys)
        self._route("Status", "GET /status.json", keys)
        self._route("Metrics", "GET /metrics", keys)
        self._route("Keys", "ANY /apikey/{email}", keys, "AWS_IAM")

        access_log = logs.CfnLogGroup(self, "AccessLog", retention_in_days=plan.settings.log_retention_days)
        access_log.apply_removal_policy(RemovalPolicy.DESTROY)
        rate = plan.settings.api_requests_per_second
        gateway.CfnStage(
            self,
            "Stage",
            api_id=self._api.ref,
            stage_name="$default",
            auto_deploy=True,
            access_log_settings=gateway.CfnStage.AccessLogSettingsProperty(
                destination_arn=access_log.attr_arn, format=json.dumps(_ACCESS_LOG)
            ),
            default_route_settings=gateway.CfnStage.RouteSettingsProperty(
                throttling_rate_limit=rate, throttling_burst_limit=2 * rate
            ),
        )
        CfnOutput(scope, "ApiUrl", value=self._api.attr_api_endpoint)

    def _reader(self, shared: Shared, name: str) -> Function:
        function = Function(self, shared, name, seconds=29)
        function.allow_opensearch("GET", f"{EVERY_INDEX}/_mapping", ROLL)
        records = [f"{IDENTITY_INDEX}/_doc/{kind}-*" for kind in ("key", "person")]
        function.allow_opensearch("GET", *records, wildcard=_ANY_PERSON)
        function.allow_opensearch("POST", f"{EVERY_INDEX}/_search")
        return function

    def _integrate(self, function: Function) -> gateway.CfnIntegration:
        lambda_.CfnPermission(
            function,
            "FromGateway",
            action="lambda:InvokeFunction",
            function_name=function.function.function_arn,
            principal="apigateway.amazonaws.com",
            source_arn=Stack.of(self).format_arn(service="execute-api", resource=self._api.ref, resource_name="*"),
        )
        return gateway.CfnIntegration(
            function,
            "Integration",
            api_id=self._api.ref,
            integration_type="AWS_PROXY",
            integration_uri=function.function.function_arn,
            payload_format_version="2.0",
        )

    def _route(self, name: str, key: str, target: gateway.CfnIntegration, authorization: str = "NONE") -> None:
        route = gateway.CfnRoute(
            self,
            name,
            api_id=self._api.ref,
            route_key=key,
            target=f"integrations/{target.ref}",
            authorization_type=authorization,
        )
        if authorization == "NONE":
            waive(
                route, "APIG4", "The function checks each key or token, uncached, so that a removed one fails at once."
            )
