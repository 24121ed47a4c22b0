"""The commonest gaps of recent runs, with the settings that would close them."""

import json
from collections import Counter, defaultdict
from typing import Any, NamedTuple

from ..model.run import gap_names
from ..store.base import Store

_RECENT = 1000
_MOST_LISTED = 5
_EXPECTED = ("spans", "capture", "parent_spans")  # These say how a run arrived, and not what it lacks.


class CommonGap(NamedTuple):
    service: str | None
    names: list[str]
    runs: int
    of_runs: int  # The service's, among the recent ones.
    reason: str
    run_id: str
    settings: dict[str, Any] | None


def common_gaps(store: Store) -> list[CommonGap]:
    """Gaps that one entry in the settings would close are listed as one."""
    totals = Counter[str | None]()
    counts = Counter[tuple[str | None, str]]()
    examples: dict[tuple[str | None, str], CommonGap] = {}
    for run in store.find_runs(store.parse("complete:true"), limit=_RECENT):
        totals[run.service] += 1
        names: defaultdict[str, list[str]] = defaultdict(list)
        for name in dict.fromkeys(name for name in gap_names(run) if name not in _EXPECTED):
            entry = run.gap_settings.get(name)
            names[json.dumps(entry, sort_keys=True) if entry else name].append(name)
        for cause, own in names.items():
            counts[run.service, cause] += 1
            entry = run.gap_settings.get(own[0])
            settings = entry and {"senders": {run.service or "*": entry}}
            example = CommonGap(run.service, own, 0, 0, run.gap(own[0]) or "", run.id, settings)
            examples.setdefault((run.service, cause), example)
    commonest = counts.most_common(_MOST_LISTED)
    return [examples[key]._replace(runs=runs, of_runs=totals[key[0]]) for key, runs in commonest]


def joined_settings(parts: list[dict[str, Any]]) -> dict[str, Any]:
    """One `senders` section that holds them all."""
    senders: defaultdict[str, dict[str, Any]] = defaultdict(dict)
    for service, entry in (item for part in parts for item in part["senders"].items()):
        for key, value in entry.items():
            known = senders[service].get(key, type(value)())
            senders[service][key] = value | known if key == "fields" else [*dict.fromkeys(known + value)]
    return {"senders": dict(senders)}
