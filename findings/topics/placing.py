"""Puts runs into the topics that are known."""

from collections.abc import Sequence

import numpy

from ...project.topics import read_topics, standing_for
from ...store.base import Store
from ...store.records import Build
from .learning import centres
from .requests import request_of, turns_so_far
from .space import Space

# The similarity to a topic's centre from which a first request joins it, and a later turn moves to it.
_FITS, _CHANGES_SUBJECT = 0.4, 0.7


def place(store: Store, space: Space, builds: Sequence[Build]) -> list[Build]:
    """Sets each one's topic. Gives those that changed."""
    known, records = centres(store, space), read_topics(store)
    if not (ids := [topic_id for topic_id in known if topic_id in records]):
        return []
    turns = turns_so_far(store, [build.run for build in builds if build.run])
    vectors = space.vectors({request_of(turn): turn.id for own in turns.values() for turn in own})
    middles, changed = numpy.array([known[topic_id] for topic_id in ids]), []
    for build in builds:
        topic = None
        for at, turn in enumerate(turns.get(build.id, ())):
            likeness = middles @ vectors[request_of(turn)]
            if likeness.max() >= (_CHANGES_SUBJECT if at else _FITS):
                topic = standing_for(records, ids[likeness.argmax()])
        if topic != build.topic:
            build.topic = topic
            changed.append(build)
    return changed
