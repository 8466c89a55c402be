from aws_cdk import App, CfnOutput, Environment, Stack, Tags

from infra.api import Api
from infra.control import AclApplier, Indexer, Scheduler, Setup
from infra.export import Exporter
from infra.extract import Extractor
from infra.function import Shared
from infra.layers import Layers
from infra.monitoring import Alarms, Dashboard
from infra.network import Network
from infra.plan import Plan
from infra.queue import TaskQueue
from infra.source import SourceStack
from infra.storage import Storage


class SluiceStack(Stack):
    def __init__(self, app: App, plan: Plan) -> None:
        settings = plan.settings
        super().__init__(app, plan.names.stack, env=Environment(account=settings.account, region=settings.region))
        Tags.of(self).add("sluice-environment", plan.names.environment)

        network = Network(self, settings.vpc) if settings.vpc else None
        storage = Storage(self, plan, network)
        index_tasks = TaskQueue(self, plan.names.of("index"))
        shared = Shared(plan, Layers(self, plan), storage, network, index_tasks.queue.queue_url)

        setup = Setup(self, shared)
        scheduler = Scheduler(self, shared, setup)
        indexer = Indexer(self, shared, index_tasks)
        acl = AclApplier(self, shared)
        extractor = Extractor(self, shared)
        api = Api(self, shared)
        alarms = Alarms(self, plan)
        alarms.watch_scheduler(scheduler.function)
        alarms.watch_consumer(alarms, index_tasks, indexer.function)
        alarms.watch_consumer(acl, acl.tasks, acl.function)
        alarms.watch_consumer(extractor, extractor.tasks, extractor.function)
        alarms.watch_api(api.id)
        functions = [scheduler.function, indexer.function, acl.function, extractor.function, api.search, api.apikey]
        if plan.loaded.exports or plan.targets:
            exporter = Exporter(self, shared, scheduler, setup)
            alarms.watch_errors(exporter, exporter.function, "An export or a file target failed")
            functions.append(exporter.function)
            CfnOutput(self, "ExportBucket", value=exporter.bucket.bucket_name)
        for config in plan.sources.values():
            SourceStack(self, shared, config, scheduler, alarms).node.add_dependency(
                scheduler, acl.tasks, extractor.tasks
            )
        Dashboard(self, plan, functions)

        CfnOutput(self, "OpenSearchUrl", value=storage.url)
        CfnOutput(self, "AlarmTopic", value=alarms.topic.topic_arn)
