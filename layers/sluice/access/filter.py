"""The one filter through which every read on a person's behalf goes."""

from typing import Any

from sluice.access.viewer import Viewer

MAX_TERMS = 65_536  # OpenSearch's limit for one clause.


def visible_to(viewer: Viewer) -> dict[str, Any]:
    principals = sorted(viewer.principals)
    # A position is skipped only by the stored count. An empty gate has no field either, and must stay shut.
    gates = [
        {
            "bool": {
                "should": [
                    *_any_of(f"sluice.gate_{position}", principals),
                    {"range": {"sluice.gate_count": {"lte": position}}},
                ]
            }
        }
        for position in range(viewer.positions)
    ]
    has_gates = {"range": {"sluice.gate_count": {"gte": 1, "lte": viewer.positions}}}
    return {"bool": {"filter": [has_gates, *gates], "must_not": _denials(viewer)}}


def _denials(viewer: Viewer) -> list[dict[str, Any]]:
    if viewer.denied_as is None:
        return [{"exists": {"field": "sluice.deny"}}]
    in_doubt = [{"prefix": {"sluice.deny": start}} for start in viewer.might_be]
    return [*_any_of("sluice.deny", sorted(viewer.denied_as)), *in_doubt]


def _any_of(field: str, values: list[str]) -> list[dict[str, Any]]:
    return [{"terms": {field: values[start : start + MAX_TERMS]}} for start in range(0, len(values), MAX_TERMS)]
