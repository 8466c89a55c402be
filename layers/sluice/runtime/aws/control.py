"""What can be asked of the schedule and export functions, by EventBridge or by the command line."""

from typing import Any

from msgspec import Struct, field

from sluice.export.manifest import Report
from sluice.store.runs import Mode, Options


class _Request(Struct, tag_field="action", forbid_unknown_fields=True):
    pass


class StartRun(_Request, tag="start"):
    source: str
    options: Options = field(default_factory=Options)
    is_scheduled: bool = False
    mode: Mode = "content"


class Tick(_Request, tag="tick"):
    pass


class Redrive(_Request, tag="redrive"):
    """Sends every open task again, which makes the dead letters worthless, and so clears them."""


class ReadStatus(_Request, tag="status"):
    sources: list[str]
    mode: Mode = "content"


class ReadOverview(_Request, tag="overview"):
    pass


class Describe(_Request, tag="describe"):
    pass


Request = StartRun | Tick | Redrive | ReadStatus | ReadOverview | Describe


class Description(Struct):
    url: str
    index_prefix: str
    signs_requests: bool
    sources: dict[str, str]  # The index of each that runs on Lambda.
    local_sources: dict[str, str]
    group_files: list[str]  # Those of both kinds that have no documents.
    lagging: list[str]  # Those on Lambda that can say how far behind the index is.
    exports: list[str] = []
    has_targets: bool = False


class StartExport(_Request, tag="start"):
    export: str


class ReadExport(_Request, tag="status"):
    export: str


class WriteTargets(_Request, tag="targets"):
    pass


ExportRequest = StartExport | ReadExport | WriteTargets


class ExportRun(Struct, omit_defaults=True):
    id: str = ""
    settings: dict[str, Any] = {}  # A deployment meanwhile does not change them.
    report: Report | None = None
    step: int = 0
    attempts: int = 0  # At this step.
    updated: float = 0
    leased_until: float = 0
    error: str | None = None

    @property
    def is_over(self) -> bool:
        return self.report is None or bool(self.report.finished or self.error)
