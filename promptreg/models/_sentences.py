"""Embeddings by sentence-transformers. Runs in a `Worker`, so that its slow import does not hold up sampling."""

import functools
import itertools
import math
import os
import threading
from typing import Any

import numpy

_SPARE_TOKENS = 8  # room in each piece for the tokens that the model adds
_lock = threading.Lock()


@functools.cache
def _model(name: str) -> Any:
    """Return the model from the cache on disk, or else download it."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(name, local_files_only=True)
    except (OSError, ValueError):
        return SentenceTransformer(name)


def _pieces(model: Any, text: str) -> list[str]:
    """Cut a text into even pieces that the model can read whole. It would ignore the rest of a long text."""
    token_spans = model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    tokens_in_a_piece = model.max_seq_length - _SPARE_TOKENS
    count = math.ceil(len(token_spans) / tokens_in_a_piece)
    cuts = []
    for number in range(1, count):
        start, _ = token_spans[len(token_spans) * number // count]
        cuts.append(start)
    return [text[start:end] for start, end in itertools.pairwise([0, *cuts, len(text)])]


def embed(name: str, texts: list[str]) -> list[list[float]]:
    """Return a vector for each text, which is the sum of its pieces' vectors."""
    with _lock:
        model = _model(name)
        if not texts:
            return []
        pieces_by_text = [_pieces(model, text) for text in texts]
        all_pieces = [piece for pieces in pieces_by_text for piece in pieces]
        vectors = iter(model.encode(all_pieces, normalize_embeddings=True, show_progress_bar=False))
    sums = []
    for pieces in pieces_by_text:
        own_vectors = [next(vectors) for _ in pieces]
        sums.append(numpy.sum(own_vectors, axis=0).tolist())
    return sums
