"""Vectors for texts, from sentence-transformers or from a model's endpoint: batched and cached."""

import contextlib
import importlib.util
import math
import threading
from array import array
from collections.abc import Iterable
from pathlib import Path

from promptreg import models
from promptreg.core.data import digest
from promptreg.core.errors import EvaluationError, FatalError, missing_extra
from promptreg.core.formats.identity import Identity
from promptreg.core.redact import public_name
from promptreg.core.text import tokens
from promptreg.engine.cache import Cache
from promptreg.models.connection import Connection
from promptreg.models.weights import file_sha256, with_weights
from promptreg.worker.shared import Worker

_BATCH = 64
_PIECE_TOKENS = 400  # of words, gaps and marks: within the 512 tokens that small embedding models read
_SCRIPT = str(Path(models.__file__).with_name("_sentences.py"))


class Embedder:
    """Compares texts by meaning. `source` is a model of the config, or the name of a sentence-transformers model."""

    def __init__(self, source: Connection | str, cache: Cache, home: Path) -> None:
        self._source = source
        self._cache = cache
        self._worker = Worker(lambda: home, home)
        self._vectors: dict[str, array[float]] = {}
        self._lock = threading.Lock()
        self._loading = False
        self._failure: EvaluationError | None = None
        if isinstance(source, str):
            self.identity = Identity(name="embeddings", provider="sentence-transformers", model=public_name(source))
            files = _model_files(home / source)
            self._model_key = digest(source, list(map(file_sha256, files)))
            self._lifetime = None
            weights = [file for file in files if file.suffix in (".safetensors", ".bin")]
            if weights:
                self.identity = with_weights(self.identity, weights[0], "the model's folder")
        else:
            self._model_key = digest(source.key, source.settings.params)
            self._lifetime = source.lifetime
            self.identity = source.identity

    def require(self) -> None:
        if isinstance(self._source, str) and not importlib.util.find_spec("sentence_transformers"):
            raise missing_extra("semantic", "Comparing meaning")

    def _known(self, text: str) -> bool:
        if text not in self._vectors:
            stored = self._cache.get(digest(self._model_key, text), bytes)
            if stored:
                self._vectors[text] = array("f", stored)
        return text in self._vectors

    def expect(self, text: str) -> None:
        """Start loading the model in the background as soon as it is certain to be needed."""
        if isinstance(self._source, str) and not self._loading and not self._known(text):
            self._loading = True
            threading.Thread(target=self._load, daemon=True).start()

    def _load(self) -> None:
        with contextlib.suppress(EvaluationError):  # the call that needs the vectors reports it
            self._embed([])

    def vectors(self, texts: Iterable[str]) -> "list[array[float]]":
        """Return a vector of length 1 for each text."""
        texts = list(texts)
        with self._lock:
            missing = [text for text in dict.fromkeys(texts) if not self._known(text)]
            for start in range(0, len(missing), _BATCH):
                batch = missing[start : start + _BATCH]
                for text, vector in zip(batch, self._embed(batch), strict=True):
                    unit = array("f", _unit(vector))
                    self._vectors[text] = unit
                    self._cache.put(digest(self._model_key, text), unit.tobytes(), self._lifetime)
            return [self._vectors[text] for text in texts]

    def similarity(self, a: str, b: str) -> float:
        if not (a.strip() and b.strip()):
            return float(a.strip() == b.strip())
        first, second = self.vectors([a, b])
        cosine = sum(x * y for x, y in zip(first, second, strict=True))
        return max(0.0, min(1.0, round(cosine, 6)))

    def _embed(self, texts: list[str]) -> list[list[float]]:
        if isinstance(self._source, Connection):
            return _embed_in_pieces(self._source, texts)
        self.require()
        if self._failure is None:
            try:
                vectors: list[list[float]] = self._worker.call(_SCRIPT, "embed", [self._source, texts], None)
                return vectors
            except EvaluationError as error:
                self._failure = error
        raise FatalError(f"the embedding model {self.identity.model} failed: {self._failure}")

    def close(self) -> None:
        self._worker.close()


def _model_files(folder: Path) -> list[Path]:
    """Return the files of a model in a folder, which may be trained again under its name. A hub's model has none."""
    files = [*folder.glob("[!.]*"), *folder.glob("[!.]*/[!.]*")] if folder.is_dir() else []
    return sorted(filter(Path.is_file, files), key=lambda file: (len(file.parts), file))


def _unit(vector: list[float]) -> list[float]:
    length = math.hypot(*vector) or 1.0
    return [value / length for value in vector]


def _embed_in_pieces(connection: Connection, texts: list[str]) -> list[list[float]]:
    """Embed long texts in pieces. A text's vector is the sum of those of its pieces."""
    pieces_of_texts = list(map(_pieces, texts))
    pieces = [piece for of_text in pieces_of_texts for piece in of_text]
    batches = [pieces[start : start + _BATCH] for start in range(0, len(pieces), _BATCH)]
    vectors = (_unit(vector) for batch in batches for vector in connection.embed(batch))
    sums = []
    for of_text in pieces_of_texts:
        own = [next(vectors) for _ in of_text]
        sums.append([sum(values) for values in zip(*own, strict=True)])
    return sums


def _pieces(text: str) -> list[str]:
    """Cut a text into as few pieces of equal size as a small embedding model can read."""
    parts = tokens(text)
    how_many = math.ceil(len(parts) / _PIECE_TOKENS)
    size = math.ceil(len(parts) / how_many)
    return ["".join(parts[start : start + size]) for start in range(0, len(parts), size)]
