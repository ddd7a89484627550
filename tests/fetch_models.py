"""Fetches the two models that tests use with no network: python tests/fetch_models.py"""

from promptreg.authoring.starter import EMBEDDED_MODEL
from promptreg.models._sentences import embed
from promptreg.models.hub import fetch
from promptreg.project.project import DEFAULT_EMBEDDINGS

if __name__ == "__main__":
    assert fetch(EMBEDDED_MODEL, None).is_file()
    assert [len(vector) for vector in embed(DEFAULT_EMBEDDINGS, ["Hello"])] == [384]
