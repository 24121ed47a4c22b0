"""Which stored scores an evaluator's older versions gave. A rate over two versions is that of neither."""

from collections import defaultdict

from ...store.base import Store
from ...store.conditions import AllOf, AnyOf, Condition, Equals, Exists
from ...store.fields import SCORE_VERSIONS

Outdated = dict[str, Condition]


def outdated_scores(store: Store, where: Condition) -> Outdated:
    """For each score that several versions gave to these runs: the runs that lack the newest of those."""
    versions: defaultdict[str, list[str]] = defaultdict(list)
    for (version,), _, _ in store.groups(AllOf((where, Exists(SCORE_VERSIONS))), [SCORE_VERSIONS], ()):
        name, _, fingerprint = version.rpartition("=")
        versions[name].append(fingerprint)
    outdated: Outdated = {}
    for name, fingerprints in versions.items():
        if len(fingerprints) > 1 and len(last_used := store.last_scored(name)) > 1:
            newest = max(fingerprints, key=lambda version: (last_used.get(version, 0), version))
            older = [Equals(SCORE_VERSIONS, f"{name}={one}") for one in fingerprints if one != newest]
            outdated[name] = AnyOf(tuple(older))
    return outdated
