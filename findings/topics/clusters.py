"""Groups vectors without being told how many groups there are."""

from collections.abc import Iterator
from typing import Any

import numpy
from scipy.cluster.hierarchy import fcluster, linkage, to_tree

Array = Any

# The least mean similarity of two requests of one topic. A few may be alike by luck, so they need more.
_COHESIVE, _LUCK = 0.2, 0.45
_ALL_ONE = 0.6  # From this mean similarity on, a split would only tell wordings apart.
_EACH_GROUP = 0.6  # Its price. Otherwise the best silhouette can be that of many groups of near copies.
_COUNTS = (*range(2, 40), *range(40, 80, 3), *range(80, 201, 10))


def clusters(vectors: Array) -> Iterator[list[int]]:
    """The places of each group's vectors. One that is like no other is a group of its own.

    It cuts Ward's tree where the silhouette, less a price for each group, is best.
    Then it splits each group that is too loose.
    """
    waiting = _best_cut(vectors)
    while waiting:
        places = waiting.pop()
        if _cohesion(vectors[places]) >= _COHESIVE + _LUCK / len(places) ** 0.5:
            yield places.tolist()
        else:
            waiting += (places[half] for half in halves(vectors[places]))


def halves(vectors: Array) -> tuple[list[int], list[int]]:
    """The places in each of the two parts that differ most."""
    root = to_tree(linkage(vectors, "ward"))
    return root.left.pre_order(), root.right.pre_order()


def _best_cut(vectors: Array) -> list[Array]:
    if len(vectors) < 4 or _cohesion(vectors) >= _ALL_ONE:
        return [numpy.arange(len(vectors))] if len(vectors) else []
    tree = linkage(vectors, "ward")
    cuts = [fcluster(tree, count, "maxclust") - 1 for count in _COUNTS if count < len(vectors)]
    cut = max(cuts, key=lambda cut: _silhouettes(vectors, cut).mean() - _EACH_GROUP * cut.max() / len(cut))
    return [numpy.flatnonzero(cut == group) for group in numpy.unique(cut)]


def _cohesion(vectors: Array) -> float:
    count, total = len(vectors), vectors.sum(axis=0)
    return float((total @ total - count) / (count * (count - 1))) if count > 1 else 1.0


def _silhouettes(vectors: Array, groups: Array) -> Array:
    """By cosine distance, whose means follow from each group's sum. So it needs no table of all pairs."""
    sizes, own = numpy.bincount(groups), (numpy.arange(len(groups)), groups)
    sums = numpy.array([vectors[groups == group].sum(axis=0) for group in range(len(sizes))])
    distances = sizes - vectors @ sums.T
    inside = distances[own] / numpy.maximum(1, sizes[groups] - 1)
    distances[own] = numpy.inf
    outside = numpy.minimum(2, (distances / sizes).min(axis=1))
    return (sizes[groups] > 1) * (outside - inside) / numpy.maximum(1e-9, numpy.maximum(inside, outside))
