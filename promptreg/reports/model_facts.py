"""What is known of the models that answered, and where each fact is from."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from promptreg.core.formats.identity import Identity
from promptreg.core.formats.run import Run
from promptreg.core.text import clip

# The label of each field of an Identity, in the order shown.
_LABELS = {
    "model": "model",
    "served": "served as",
    "system_fingerprint": "fingerprint",
    "file": "file",
    "sha256": "SHA-256",
    "other_parts": "other parts",
    "build": "build",
    "flags": "flags",
    "settings": "settings",
    "defaults": "defaults",
    "watch_fingerprint": "watched files",
}
# A report promises the hash and the flags, so it says why if they are missing.
_WHY_MISSING = {
    "sha256": "no file hash, since the weights are hosted or not visible from here",
    "flags": "none known",
}


class Fact(NamedTuple):
    """One fact about a model, such as its file's hash."""

    label: str
    value: str | None  # None if it is not known
    remark: str  # where the value is from, or why it is missing
    was: str | None = None  # the blessed value, if that differs


class ModelFacts(NamedTuple):
    """A model's heading in a report, and the facts under it."""

    title: str
    facts: list[Fact]


def models_of_run(run: Run) -> list[ModelFacts]:
    """Each model, judge and embedding model of a run once, with the blessed value beside each fact that differs."""
    models = []
    for prompt in run.prompts:
        for role in ("model", "judge", "embeddings"):
            identity = getattr(prompt.models, role)
            if identity:
                models.append(_described(role, identity, getattr(prompt.blessed_models, role)))
        blessed = {identity.name: identity for identity in prompt.blessed_models.other_models}
        models += [_described("model", other, blessed.get(other.name)) for other in prompt.models.other_models]
    return _each_once(models)


def models_without_baseline(identities: Iterable[Identity | None]) -> list[ModelFacts]:
    """Each of these models once, for a report that compares them with no baseline."""
    return _each_once(_described("model", identity, None) for identity in identities if identity)


def _each_once(models: Iterable[ModelFacts]) -> list[ModelFacts]:
    distinct = []
    for model in models:
        if model not in distinct:
            distinct.append(model)
    return distinct


def _described(role: str, identity: Identity, blessed: Identity | None) -> ModelFacts:
    name = "" if identity.name == role else f" {identity.name}"
    return ModelFacts(f"{role.capitalize()}{name} ({identity.provider})", facts_of(identity, blessed))


def facts_of(identity: Identity, blessed: Identity | None) -> list[Fact]:
    """The facts that are known of a model today, or were when it was blessed."""
    facts = []
    for field, label in _LABELS.items():
        value = _field_text(identity, field)
        blessed_value = _field_text(blessed, field) if blessed else None
        was = blessed_value if blessed_value != value else None
        is_promised = field in _WHY_MISSING and identity.provider != "sentence-transformers"
        if value:
            facts.append(Fact(label, value, f"from {identity.sources.get(field, 'the config')}", was))
        elif was or is_promised:
            facts.append(Fact(label, None, _WHY_MISSING.get(field, "unknown"), was))
    return facts


def _field_text(identity: Identity, field: str) -> str | None:
    value = getattr(identity, field)
    if isinstance(value, dict):
        value = ", ".join(f"{name} {_setting_text(setting)}" for name, setting in value.items())
    return clip(value, 1000) if value else None


def _setting_text(setting: object) -> str:
    return setting if isinstance(setting, str) else json.dumps(setting)
