"""Fetches the two models that tests use with no network: python tests/fetch_models.py"""

from promptreg.authoring.starter import EMBEDDED_MODEL
from promptreg.project.project import DEFAULT_EMBEDDINGS
from promptreg.providers._sentences import embed
from promptreg.providers.hub import fetch

if __name__ == "__main__":
    assert fetch(EMBEDDED_MODEL, None).is_file()
    assert [len(vector) for vector in embed(DEFAULT_EMBEDDINGS, ["Hello"])] == [384]
