"""How what users ask for differs between two sets of runs."""

from collections.abc import Iterator, Sequence

from ...project.topics import topic_titles
from ...store.base import Store
from .chance import FALSE_ALARMS, chance_of
from .change import Change
from .samples import Sampled

_LEAST_RATIO = 1.5


def topic_changes(store: Store, before: Sequence[Sampled], after: Sequence[Sampled]) -> Iterator[Change]:
    """Each conversation counts once. A side that mostly lacks topics may not have been placed yet."""
    sides = [list({run.cluster: run.topic for run in reversed(side)}.values()) for side in (before, after)]
    if not all(side and side.count(None) <= len(side) / 2 for side in sides):
        return
    titles = {id_: title for id_, title in topic_titles(store).items() if any(id_ in side for side in sides)}
    for topic_id, title in titles.items():
        old, new = ([float(topic == topic_id) for topic in side] for side in sides)
        was, now = sum(old) / len(old), sum(new) / len(new)
        chance = chance_of(old, new) if now > was else chance_of(new, old)
        if max(was, now) >= _LEAST_RATIO * min(was, now) and chance < FALSE_ALARMS / len(titles):
            text = f"“{title}” is the topic of {now:.0%} of conversations instead of {was:.0%}"
            yield Change(kind="topic", subject=topic_id, text=text, baseline=was, candidate=now)
