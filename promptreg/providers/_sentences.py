"""Embeddings by sentence-transformers. Runs in a `Worker`, so that its slow import does not hold up sampling."""

import functools
import os
import threading
from typing import Any

import numpy

_lock = threading.Lock()


@functools.cache
def _model(name: str) -> Any:
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    from sentence_transformers import SentenceTransformer

    try:
        return SentenceTransformer(name, local_files_only=True)
    except (OSError, ValueError):
        return SentenceTransformer(name)


def _pieces(model: Any, text: str) -> list[str]:
    """The model reads only so many tokens, and ignores the rest without a word."""
    spans = model.tokenizer(text, add_special_tokens=False, return_offsets_mapping=True)["offset_mapping"]
    count = -(-len(spans) // (model.max_seq_length - 8)) or 1
    starts = [0, *(spans[len(spans) * index // count][0] for index in range(1, count))]
    return [text[start:end] for start, end in zip(starts, [*starts[1:], len(text)], strict=True)]


def embed(name: str, texts: list[str]) -> list[list[float]]:
    with _lock:
        model = _model(name)
        pieces = [_pieces(model, text) for text in texts]
        flat = [piece for group in pieces for piece in group]
        vectors = iter(model.encode(flat, normalize_embeddings=True, show_progress_bar=False) if flat else [])
        return [numpy.sum([next(vectors) for _ in group], axis=0).tolist() for group in pieces]
