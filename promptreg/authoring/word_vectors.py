"""Vectors from the letters of texts alone, for when no embedding model is at hand."""

import math
import zlib
from collections import Counter
from collections.abc import Sequence

import numpy as np

from promptreg.authoring.clusters import Vectors
from promptreg.authoring.reservoir import sameness
from promptreg.text import tokens

_WIDTH = 1024
_RUN = 4  # letters: "refund" then meets "refunded", in any language that adds endings
_LONGEST = 2000


def vectors_by_words(texts: Sequence[str]) -> Vectors:
    """Each of length 1. Runs of letters are hashed into place, and count for more the fewer texts have them."""
    seen = Counter(run for text in texts for run in _runs(text))
    vectors = np.zeros((len(texts), _WIDTH), dtype=np.float32)
    for vector, text in zip(vectors, texts, strict=True):
        for run in _runs(text):
            sign, place = divmod(zlib.crc32(run.encode()) % (2 * _WIDTH), _WIDTH)
            vector[place] += (2 * sign - 1) * math.log((len(texts) + 1) / seen[run])
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-9)
    return vectors


def _runs(text: str) -> list[str]:
    words = [f" {word} " for word in tokens(sameness(text[:_LONGEST])) if word.strip()]
    return sorted({word[at : at + _RUN] for word in words for at in range(max(1, len(word) - _RUN + 1))})
