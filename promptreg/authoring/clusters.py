"""Choosing the inputs that stand for a sample: by topic first, then by whatever is still missing."""

from collections.abc import Hashable, Sequence

import numpy as np
from numpy.typing import NDArray

Vectors = NDArray[np.float32]
Cluster = list[int]  # indexes, the most typical first
_ROUNDS = 6
_SAME_TOPIC = 0.85


def cluster(vectors: Vectors, most: int) -> list[Cluster]:
    """k-means from farthest-first seeds, which gives a rare topic a cluster of its own. Largest first."""
    seeds = [int(np.argmax(vectors @ vectors.mean(axis=0)))]
    nearest = vectors @ vectors[seeds[0]]
    while len(seeds) < most and nearest.min() < _SAME_TOPIC:
        seeds.append(int(np.argmin(nearest)))
        nearest = np.maximum(nearest, vectors @ vectors[seeds[-1]])
        nearest[seeds] = 1
    centres = vectors[seeds]
    for _ in range(_ROUNDS):
        owner = np.argmax(vectors @ centres.T, axis=1)
        groups = [np.flatnonzero(owner == index) for index in np.unique(owner)]
        centres = np.stack([vectors[group].sum(axis=0) for group in groups])
        centres /= np.maximum(np.linalg.norm(centres, axis=1, keepdims=True), 1e-9)
    ordered = [
        group[np.argsort(-(vectors[group] @ centre).round(5), kind="stable")].tolist()
        for group, centre in zip(groups, centres, strict=True)
    ]
    return sorted(ordered, key=lambda members: (-len(members), members[0]))


def choose(vectors: Vectors, clusters: Sequence[Cluster], kinds: Sequence[Sequence[Hashable]], count: int) -> list[int]:
    """`kinds` has, for labels, languages and lengths, each input's. Every label is kept, even past `count`."""
    chosen = [members[0] for members in clusters]
    for position, of_each in enumerate(kinds):
        for kind in dict.fromkeys(of_each):
            if (
                kind is not None
                and (position == 0 or len(chosen) < count)
                and kind not in [of_each[at] for at in chosen]
            ):
                members = [index for index, own_kind in enumerate(of_each) if own_kind == kind]
                chosen.append(members[int(np.argmax(vectors[members] @ vectors[members].mean(axis=0)))])
    while len(chosen) < min(count, len(vectors)):
        # What is left goes to the busiest topics, each time to the input least like those already chosen.
        taken = set(chosen)
        open_ones = [members for members in clusters if not taken.issuperset(members)]
        members = max(open_ones, key=lambda members: len(members) / len(taken.intersection(members)))
        members = [index for index in members if index not in taken]
        chosen.append(members[int(np.argmin((vectors[members] @ vectors[chosen].T).max(axis=1)))])
    return chosen
