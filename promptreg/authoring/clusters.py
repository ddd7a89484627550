"""Choosing a few inputs that stand for many: by topic first, then by whatever is still missing.

An input is given as its vector, of length 1, and is named by its index.
"""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Cluster = list[int]  # the inputs of one topic, the most typical first
_ROUNDS = 6  # of k-means
_SAME_TOPIC = 0.85  # an input this similar to a seed starts no topic of its own


def normalised(vectors: Vectors) -> Vectors:
    """Return the vectors scaled to length 1. One of length 0 stays as it is."""
    lengths = np.linalg.norm(vectors, axis=1, keepdims=True)
    scaled: Vectors = vectors / np.maximum(lengths, 1e-9)
    return scaled


def cluster(vectors: Vectors, most: int) -> list[Cluster]:
    """Group the inputs by k-means into at most `most` topics, the largest first."""
    centres = vectors[_seeds(vectors, most)]
    for _ in range(_ROUNDS):
        nearest_centre = np.argmax(vectors @ centres.T, axis=1)
        groups = [np.flatnonzero(nearest_centre == index) for index in np.unique(nearest_centre)]
        centres = normalised(np.stack([vectors[group].sum(axis=0) for group in groups]))
    clusters = []
    for group, centre in zip(groups, centres, strict=True):
        similarity = (vectors[group] @ centre).round(5)
        clusters.append(group[np.argsort(-similarity, kind="stable")].tolist())
    return sorted(clusters, key=lambda members: (-len(members), members[0]))


def _seeds(vectors: Vectors, most: int) -> list[int]:
    """Return inputs that are each the farthest from those before, so that a rare topic gets a cluster of its own."""
    seeds = [_most_typical(vectors)]
    similarity = vectors @ vectors[seeds[0]]  # of each input to its nearest seed
    while len(seeds) < most and similarity.min() < _SAME_TOPIC:
        seeds.append(int(np.argmin(similarity)))
        similarity = np.maximum(similarity, vectors @ vectors[seeds[-1]])
        similarity[seeds] = 1
    return seeds


def _most_typical(vectors: Vectors) -> int:
    return int(np.argmax(vectors @ vectors.mean(axis=0)))


def least_like(vectors: Vectors, candidates: list[int], chosen: list[int]) -> int:
    """Return the candidate that is least like any of the chosen inputs."""
    similarity = (vectors[candidates] @ vectors[chosen].T).max(axis=1)
    return candidates[int(np.argmin(similarity))]


def choose(
    vectors: Vectors,
    clusters: Sequence[Cluster],
    labels: Sequence[str | None],
    traits: Sequence[Sequence[Hashable]],
    count: int,
) -> list[int]:
    """Return `count` inputs: one of each topic, label and trait, and then more of the busiest topics.

    `traits` has a list for each trait, such as language, with every input's value. Every label is kept, even past
    `count`.
    """
    chosen = [members[0] for members in clusters]
    chosen += _for_missing_values(vectors, labels, chosen)
    for values in traits:
        room = max(count - len(chosen), 0)
        chosen += _for_missing_values(vectors, values, chosen)[:room]
    while len(chosen) < min(count, len(vectors)):
        taken = set(chosen)
        unfinished = [members for members in clusters if not taken.issuperset(members)]
        busiest = max(unfinished, key=lambda members: len(members) / len(taken.intersection(members)))
        candidates = [index for index in busiest if index not in taken]
        chosen.append(least_like(vectors, candidates, chosen))
    return chosen


def _for_missing_values(vectors: Vectors, values: Sequence[Hashable], chosen: list[int]) -> list[int]:
    """Return the most typical input of each value that no chosen input has. None counts as no value."""
    covered = {values[index] for index in chosen}
    typical = []
    for value in dict.fromkeys(values):
        if value is not None and value not in covered:
            members = [index for index, own in enumerate(values) if own == value]
            typical.append(members[_most_typical(vectors[members])])
    return typical
