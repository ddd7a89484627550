"""The files that make up a model's weights."""

from promptreg.core.formats.identity import Identity
from promptreg.models.weights import with_weights


def test_a_split_model_has_only_its_own_parts(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    for name in ("m-Q4_K", "m-Q4_K_M"):
        for part in (1, 2):
            (tmp_path / f"{name}-0000{part}-of-00002.gguf").write_text(f"{name} {part}")
    identity = with_weights(Identity(name="m", provider="local"), tmp_path / "m-Q4_K-00001-of-00002.gguf", "the file")
    assert list(identity.other_parts) == ["m-Q4_K-00002-of-00002.gguf"]
