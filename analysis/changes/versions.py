"""What changed with a version of an agent."""

from collections import defaultdict
from itertools import pairwise

from pydantic import BaseModel

from ...store.aggregates import Statistic
from ...store.base import Store
from ...store.conditions import OPEN, AllOf, Condition, Equals, Exists, Not
from ...store.fields import RUN_FIELDS
from .between import changes_between
from .change import Change
from .releases import Release, in_order
from .samples import having, without_rehearsals

_AGENT, _VERSION, _TIME = (RUN_FIELDS[name] for name in ("agent", "version", "time"))


class VersionStep(BaseModel):
    agent: str | None
    previous: str
    version: str


class VersionChanges(VersionStep):
    changes: list[Change]


def version_before(store: Store, where: Condition, version: str | None = None) -> VersionStep | None:
    """Among these runs, for the agent with most runs of that version. With no version, for the newest."""
    versioned = AllOf((without_rehearsals(store, where), Exists(_VERSION)))
    releases = defaultdict(list)
    times = [Statistic("min", _TIME), Statistic("max", _TIME)]
    for (agent, name), runs, (first, last) in store.aggregate(versioned, [_AGENT, _VERSION], times):
        releases[agent].append(Release(name, runs, first, last))
    steps = []
    for agent, own in releases.items():
        ordered = in_order(own)
        for previous, release in pairwise(ordered):
            if release.version == version or (version is None and release is ordered[-1]):
                step = VersionStep(agent=agent, previous=str(previous.version), version=str(release.version))
                steps.append((release.first_ms if version is None else release.runs, step))
    return max(steps, key=lambda one: one[0])[1] if steps else None


def version_changes(store: Store, where: Condition, version: str | None = None) -> VersionChanges | None:
    """Since the version before it, if these runs have one."""
    if not (step := version_before(store, where, version)):
        return None
    own = AllOf((where, Not(OPEN), having(_AGENT, step.agent)))
    sides = (AllOf((own, Equals(_VERSION, name))) for name in (step.previous, step.version))
    return VersionChanges(**dict(step), changes=changes_between(store, *sides))
