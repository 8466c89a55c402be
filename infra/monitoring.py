"""Alarms, the topic that they go to, and the dashboard."""

from typing import Any, cast

from aws_cdk import Duration, Stack
from aws_cdk import aws_cloudwatch as cloudwatch
from aws_cdk import aws_cloudwatch_actions as actions
from aws_cdk import aws_iam as iam
from aws_cdk import aws_sns as sns
from aws_cdk import aws_sns_subscriptions as subscriptions
from constructs import Construct

from infra.function import Function
from infra.plan import Plan
from infra.queue import TaskQueue
from sluice.model.settings import SourceConfig
from sluice.runtime.aws.names import METRIC_NAMESPACE
from sluice.store.runs import SHARED_LANES

_PERIOD = Duration.minutes(15)  # Three ticks, so that one late tick leaves no gap.
_GAUGES = {
    "RunFailures": "The last run had failures. See `sluice status`, then run `sluice retry`",
    "Overdue": "No run has ended for two periods of the schedule. See `sluice status`",
    "HeldDeletions": "A mass deletion is held. If it is right, run `sluice sync --allow-deletes`",
    "AgeingPermissions": "Permissions are half way to being too old, which hides documents. Run `sluice acl sync`",
}


def _metric(namespace: str, name: str, statistic: str = "Maximum", **dimensions: str) -> cloudwatch.Metric:
    return cloudwatch.Metric(
        namespace=namespace, metric_name=name, dimensions_map=dimensions, statistic=statistic, period=_PERIOD
    )


class Alarms(Construct):
    def __init__(self, scope: Construct, plan: Plan) -> None:
        super().__init__(scope, "Alarms")
        self._names = plan.names
        self.topic = sns.Topic(self, "Topic", topic_name=plan.names.of("alarms"), enforce_ssl=True)
        # The policy that enforces TLS replaces the default one, which is what lets alarms publish.
        self.topic.add_to_resource_policy(
            iam.PolicyStatement(
                actions=["sns:Publish"],
                principals=[cast(iam.IPrincipal, iam.ServicePrincipal("cloudwatch.amazonaws.com"))],
                resources=[self.topic.topic_arn],
                conditions={"StringEquals": {"aws:SourceAccount": Stack.of(self).account}},
            )
        )
        for email in plan.settings.alarm_emails:
            self.topic.add_subscription(subscriptions.EmailSubscription(email))

    def watch_source(self, scope: Construct, config: SourceConfig) -> None:
        source = config.name
        for gauge, advice in _GAUGES.items():
            if gauge == "AgeingPermissions" and not config.scan.role:
                continue
            metric = _metric(METRIC_NAMESPACE, gauge, service=self._names.stack, source=source)
            # The gauges stop when the tick fails, which is no sign that all is well.
            keep_state = cloudwatch.TreatMissingData.IGNORE
            self._alarm(scope, self._names.crawl(source), gauge, metric, advice, treat_missing_data=keep_state)

    def watch_consumer(self, scope: Construct, tasks: TaskQueue, function: Function) -> None:
        waiting = _metric(
            "AWS/SQS", "ApproximateNumberOfMessagesVisible", QueueName=self._names.dead_letters(tasks.name)
        )
        self._alarm(
            scope, tasks.name, "DeadLetters", waiting, "Tasks kept failing. See the logs, then run `sluice retry`"
        )
        dropped = _metric("AWS/Lambda", "RecursiveInvocationsDropped", "Sum", FunctionName=function.name)
        self._alarm(scope, tasks.name, "LoopsCut", dropped, "Lambda's loop detection is on. Deploy again")

    def watch_scheduler(self, function: Function) -> None:
        self.watch_errors(self, function, "Runs cannot be started or tended")
        self._alarm(
            self,
            function.name,
            "Silent",
            _metric("AWS/Lambda", "Invocations", "Sum", FunctionName=function.name),
            "The regular tick has stopped, and with it the other alarms' data. Deploy again",
            comparison_operator=cloudwatch.ComparisonOperator.LESS_THAN_THRESHOLD,
            treat_missing_data=cloudwatch.TreatMissingData.BREACHING,
        )

    def watch_errors(self, scope: Construct, function: Function, meaning: str) -> None:
        errors = _metric("AWS/Lambda", "Errors", "Sum", FunctionName=function.name)
        self._alarm(scope, function.name, "Errors", errors, f"{meaning}. See the logs")

    def watch_api(self, api_id: str) -> None:
        errors = _metric("AWS/ApiGateway", "5xx", "Sum", ApiId=api_id)
        self._alarm(self, self._names.of("api"), "ServerErrors", errors, "Requests are failing. See the logs")

    def _alarm(
        self, scope: Construct, owner: str, name: str, metric: cloudwatch.Metric, advice: str, **how: Any
    ) -> None:
        alarm = cloudwatch.Alarm(
            scope,
            f"Alarm{name}",
            alarm_name=f"{owner}-{name}",
            alarm_description=f"{advice} (with --env {self._names.environment}).",
            metric=metric,
            threshold=1,
            evaluation_periods=1,
            **{"treat_missing_data": cloudwatch.TreatMissingData.NOT_BREACHING, **how},
        )
        alarm.add_alarm_action(actions.SnsAction(self.topic))


class Dashboard(Construct):
    def __init__(self, scope: Construct, plan: Plan, functions: list[Function]) -> None:
        super().__init__(scope, "Dashboard")
        names = plan.names
        crawlers = [names.crawl(source) for source in plan.sources]
        queues = [*map(names.of, SHARED_LANES), *crawlers]
        everyone = [*(function.name for function in functions), *crawlers]
        outcomes = ("Indexed", "Unchanged", "Skipped", "Failed")
        graphs = {
            "Items": [_metric(METRIC_NAMESPACE, f"Items{outcome}", "Sum", service=names.stack) for outcome in outcomes],
            **{
                gauge: [_metric(METRIC_NAMESPACE, gauge, service=names.stack, source=source) for source in plan.sources]
                for gauge in _GAUGES
            },
            "Oldest task (seconds)": [_metric("AWS/SQS", "ApproximateAgeOfOldestMessage", QueueName=q) for q in queues],
            "Dead letters": [
                _metric("AWS/SQS", "ApproximateNumberOfMessagesVisible", QueueName=names.dead_letters(q))
                for q in queues
            ],
            **{
                f"Function {name.lower()}": [_metric("AWS/Lambda", name, "Sum", FunctionName=f) for f in everyone]
                for name in ("Errors", "Throttles")
            },
        }
        widgets = [
            cloudwatch.GraphWidget(title=title, left=lines, width=12) for title, lines in graphs.items() if lines
        ]
        cloudwatch.Dashboard(self, "Dashboard", dashboard_name=names.stack, widgets=[widgets])
