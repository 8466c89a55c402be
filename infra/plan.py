"""What one environment is to hold, checked before any resource is made."""

import ipaddress
import sys
from dataclasses import dataclass
from pathlib import Path
from urllib.parse import urlsplit

from sluice.config.environments import Environment, read_environment
from sluice.config.load import Config, load
from sluice.config.validate import suggestion
from sluice.errors import SourceError, UsageError
from sluice.model.export import Target
from sluice.model.schedule import parse_schedule
from sluice.model.settings import SourceConfig
from sluice.runtime.aws.deployment import Deployment
from sluice.runtime.aws.names import Names
from sluice.sources import places
from sluice.sources.groups.settings import GroupsScan
from sluice.sources.groups.table import read_members


@dataclass(frozen=True)
class Plan:
    names: Names
    settings: Environment
    sources: dict[str, SourceConfig]  # Those that run on Lambda.
    local_sources: dict[str, str]  # The index of each of the others.
    loaded: Config

    @property
    def index_prefix(self) -> str:
        return self.settings.index_prefix or f"{self.names.environment}-"

    @property
    def targets(self) -> dict[str, Target]:
        return {name: target for name, target in self.loaded.targets.items() if name in self.sources}

    def in_vpc(self, source: str | None = None) -> bool:
        """Whether a source's function, or else a shared one, is placed in the VPC."""
        vpc = self.settings.vpc
        return vpc is not None and (vpc.domain or (source is not None and source in (vpc.sources or [source])))

    def deployment(self) -> Deployment:
        settings, endpoint = self.settings, self.settings.endpoint
        uses_iam = endpoint is None or endpoint.domain_arn is not None
        gaps = {
            name: parse_schedule(c.schedule).longest_gap
            for name, c in self.sources.items()
            if c.schedule and c.scan.has_documents
        }
        return Deployment(
            environment=self.names.environment,
            index_prefix=self.index_prefix,
            signs_requests=uses_iam,
            checks_explicit_index=uses_iam and not (endpoint and endpoint.allow_explicit_index),
            workers=settings.crawl_workers,
            max_run_seconds=settings.max_run_hours * 3600,
            max_run_tasks=settings.max_run_tasks,
            local_sources=self.local_sources,
            overdue_after={name: 2 * gap + 3600 for name, gap in gaps.items()},
            group_files=[name for name, config in self.loaded.sources.items() if not config.scan.has_documents],
            api=self.loaded.api.model_dump(mode="json", by_alias=True),
            exports={name: found.model_dump(mode="json", by_alias=True) for name, found in self.loaded.exports.items()},
            targets={name: target.model_dump() for name, target in self.targets.items()},
        )


def make_plan(name: str, config: Path | None) -> Plan:
    _, settings, overrides = read_environment(name)
    # No variables: what is deployed must not depend on the shell that deploys it.
    loaded = load(config or Path(settings.config), {}, overrides)
    for notice in loaded.notices:
        print(f"note: {notice}", file=sys.stderr)
    for source in (settings.vpc.sources or []) if settings.vpc else []:
        if source not in loaded.sources:
            raise UsageError(
                f"cdk.json: vpc.sources: there is no source {source!r}; {suggestion(source, loaded.sources)}"
            )
    for acl in {found.acl for found in loaded.sources.values() if found.scan.role and found.run_on == "aws"}:
        if parse_schedule(acl.schedule).longest_gap > acl.max_seconds / 2:
            raise UsageError(f"acl.schedule is {acl.schedule}, but must come at least twice in acl.maxAge")
    on_lambda = {source: found for source, found in loaded.sources.items() if found.run_on == "aws"}
    local = {source: found.scan.index for source, found in loaded.sources.items() if source not in on_lambda}
    plan = Plan(Names(name), settings, on_lambda, local, loaded)
    for source, found in on_lambda.items():
        for file in set(found.scan.tables.values()) - set(found.scan.bucket_paths):
            _check_table(found, file)
        if obstacle := _obstacle(plan, found):
            raise UsageError(
                f"Lambda cannot reach the source {source}: {obstacle}. Or give it `runOn: local` and run "
                f"`sluice sync {source} --env {name}` on a machine that can"
            )
    return plan


def _check_table(source: SourceConfig, file: str) -> None:
    """It is deployed with the settings, where a mistake could be mended only by deploying again."""
    how = source.scan if isinstance(source.scan, GroupsScan) else GroupsScan.model_construct(group_members_file=file)
    try:
        read_members(places.read(file, source.query.max_bytes), how)
    except SourceError as error:
        raise UsageError(f"{source.name}: {error}") from None


def _obstacle(plan: Plan, source: SourceConfig) -> str | None:
    leave_out = f'Leave it out with "sources": {{"{source.name}": false}} in cdk.json'
    if source.scan.needs_this_machine:
        return f"it is a folder on this machine. {leave_out}"
    if source.scan.origin is None:
        return None
    host = urlsplit(source.query.proxy or source.scan.origin).hostname or ""
    try:
        address = ipaddress.ip_address("127.0.0.1" if host.rpartition(".")[2] == "localhost" else host)
    except ValueError:
        return None
    if address.is_loopback:
        endpoint = plan.settings.endpoint
        is_emulated = endpoint and endpoint.url.startswith("http://127.0.0.1")
        return None if is_emulated else f"{host} is this machine. {leave_out}"
    if address.is_private and not plan.in_vpc(source.name):
        return f"{host} is on a private network. Give the environment a `vpc` in cdk.json"
    return None
