"""Vectors from the letters of texts alone, for when no embedding model is at hand."""

import math
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from promptreg.authoring.clusters import Vectors, normalised
from promptreg.authoring.reservoir import duplicate_key
from promptreg.core.text import tokens

_DIMENSIONS = 1024
_RUN_LENGTH = 4  # letters: "refund" then meets "refunded", in any language that adds endings
_CHARACTERS_READ = 2000  # of each text, so that a long one costs no more time


def vectors_by_words(texts: Sequence[str]) -> Vectors:
    """Return a vector of length 1 for each text.

    Each run of letters is hashed to a dimension and a sign. It counts for more the fewer texts have it.
    """
    texts_with = Counter(run for text in texts for run in _letter_runs(text))
    vectors = np.zeros((len(texts), _DIMENSIONS), dtype=np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        for run in _letter_runs(text):
            slot = zlib.crc32(run.encode()) % (2 * _DIMENSIONS)
            is_positive, dimension = divmod(slot, _DIMENSIONS)
            weight = math.log((len(texts) + 1) / texts_with[run])
            vector[dimension] += weight if is_positive else -weight
    return normalised(vectors)


def _letter_runs(text: str) -> list[str]:
    """Return the distinct runs of letters in the text's words, each of which has a space at both ends."""
    runs: set[str] = set()
    for word in tokens(duplicate_key(text[:_CHARACTERS_READ])):
        if word.strip():
            padded = f" {word} "
            starts = range(max(1, len(padded) - _RUN_LENGTH + 1))
            runs.update(padded[start : start + _RUN_LENGTH] for start in starts)
    return sorted(runs)
