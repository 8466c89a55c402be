"""`sluice explain`."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated
from urllib.parse import quote, unquote

import typer
from typer import Argument

from sluice.cli.options import Config, Env, Json, flag
from sluice.cli.output import print_json, printable, warn
from sluice.cli.place import Place

if TYPE_CHECKING:
    from sluice.api.explain import Explanation, Finding

MAX_NAMES = 6


def explain(
    url: Annotated[str, Argument(metavar="URL", help="Or a file's path, or an item's id from a report.")],
    email: Annotated[str | None, flag("--as", metavar="EMAIL", help="Also say why this person sees it or not.")] = None,
    as_json: Json = False,
    config: Config = None,
    env: Env = None,
) -> None:
    """Say why something is or is not indexed, and who may see it.

    \b
    Example: sluice explain https://example.com/docs/pay --as ann@example.com
    """
    from sluice.api.explain import Explanation
    from sluice.api.operations import Explain

    place, addresses = Place(env, config), _spellings(printable(url.strip()))
    items = [scan.item_of(address) for scan in place.scans.values() for address in addresses]
    addresses = list(dict.fromkeys([*addresses, *items]))
    found = place.perform(Explain(addresses, email), Explanation)
    found.findings = found.findings or list(_kept_out(place, addresses, found))
    warn(found.notices)
    if as_json:
        verdict = {"visible": any(finding.visible for finding in found.findings)} if email else {}
        is_indexed = any(finding.indexed for finding in found.findings)
        print_json({"url": found.url, "indexed": is_indexed, **verdict, "findings": found.findings})
        return
    for finding in found.findings:
        state = typer.style(
            "indexed" if finding.indexed else "not indexed", fg="green" if finding.indexed else "red", bold=True
        )
        typer.echo(f"{printable(finding.source)} -> {finding.index}: {state}")
        typer.echo("\n".join(f"  {printable(line)}" for line in _details(finding, email)))
    if not found.findings:
        typer.echo(f"{found.url} is not indexed: no source has met it, and it lies under no configured site or folder.")


def _spellings(typed: str) -> list[str]:
    from sluice.sources.web.urls import resolve

    as_file = [Path(os.path.abspath(os.path.expanduser(typed))).as_uri()] if "://" not in typed else []  # noqa: PTH100, PTH111
    written = [typed, *as_file, *filter(None, [resolve(typed, typed)]), quote(unquote(typed), safe=":/")]
    # With and without a final slash, as a browser's address bar may show it.
    return list(
        dict.fromkeys([*written, *(url.removesuffix("/") if url.endswith("/") else f"{url}/" for url in written)])
    )


def _kept_out(place: Place, addresses: list[str], found: "Explanation") -> Iterator["Finding"]:
    """For an address that no run has met, from the sources' settings and their last runs."""
    from sluice.api.explain import Finding
    from sluice.sources.web.settings import WebScan

    # A source of `sluice crawl` is named after its site.
    crawled = (status for status in place.statuses() if "://" in status.source)
    scans = place.scans | {s.source: WebScan.model_validate({"basePath": s.source, "index": s.index}) for s in crawled}
    for name, scan in scans.items():
        if reason := next(filter(None, map(scan.why_missing, addresses)), None):
            said = " ".join(found.limits.get(name, ["The source has not been synced yet."]))
            yield Finding(name, scan.index, indexed=False, reason=f"{reason}. {said}".strip())


def _details(finding: "Finding", email: str | None) -> Iterator[str]:
    if finding.indexed_at:
        yield f"written {finding.indexed_at[:19].replace('T', ' ')} UTC, as {finding.id}"
    if finding.found_from:
        yield f"found from {finding.found_from}"
    if finding.reason:
        yield finding.reason
    for number, gate in enumerate(finding.gates, 1):
        chain = f" ({' > '.join(gate.chain)})" if gate.chain else ""
        result = {None: "", True: f": passed{chain}", False: ": NOT passed"}[gate.passed]
        yield f"gate {number} admits {_few(gate.admits) or 'nobody'}{result}"
    if finding.deny:
        result = f": DENIED ({' > '.join(finding.denied_by)})" if finding.denied_by else ": not denied" * bool(email)
        yield f"denies {_few(finding.deny)}{result}"
    if finding.visible is not None:
        yield f"{email} {'can' if finding.visible else 'cannot'} see it"


def _few(names: list[str]) -> str:
    return ", ".join(names[:MAX_NAMES]) + f" and {len(names) - MAX_NAMES} more" * (len(names) > MAX_NAMES)
