"""Which stored scores an evaluator's older versions gave. A rate over two versions is that of neither."""

from collections import defaultdict

from ...store.base import Store
from ...store.conditions import OF_EARLIER_FORMAT, AllOf, AnyOf, Condition, Equals, Exists, Not
from ...store.fields import RUN_FIELDS, SCORE_VERSIONS, Field

Outdated = dict[str, Condition]

# On OpenSearch, a run of an earlier format does not say which versions scored it until it is written again.
_UNSAID = AllOf((Exists(RUN_FIELDS["verdict"]), OF_EARLIER_FORMAT, Not(Exists(SCORE_VERSIONS))))


def outdated_scores(store: Store, where: Condition) -> Outdated:
    """For each score that several versions gave to these runs: the runs that lack the newest of those."""
    versions: defaultdict[str, list[str]] = defaultdict(list)
    for (version,), _, _ in store.groups(AllOf((where, Exists(SCORE_VERSIONS))), [SCORE_VERSIONS], ()):
        name, _, fingerprint = version.rpartition("=")
        versions[name].append(fingerprint)
    outdated: Outdated = {}
    for name, fingerprints in versions.items():
        if not any(fingerprints):  # It came with the evidence.
            continue
        unsaid = AllOf((_UNSAID, Exists(Field("status", "keyword", score=name))))
        if len(fingerprints) == 1 and not store.count_runs(AllOf((where, unsaid))):
            continue
        if len(last_used := store.last_scored(name)) > 1:
            newest = max(fingerprints, key=lambda version: (last_used.get(version, 0), version))
            older = [Equals(SCORE_VERSIONS, f"{name}={one}") for one in fingerprints if one != newest]
            outdated[name] = AnyOf((*older, unsaid))
    return outdated
