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
# A report promises the hash and the flags, so it says if they are missing.
_PROMISED = {"sha256": "file hash", "flags": "flags"}
_FROM_REPLIES = ("served", "system_fingerprint")  # after an outage these are missing, and have not changed
UNKNOWN = "not known"  # the label of the one fact that names them
_IN_BRIEF = ("model", "served as", "SHA-256", "flags", UNKNOWN)


class Fact(NamedTuple):
    """One fact about a model, such as its file's hash."""

    label: str
    value: str | None  # None if it is not known
    remark: str  # where the value is from, or why it is missing
    was: str | None = None  # the blessed value, if that differs

    @property
    def absence(self) -> str:
        """The few words that stand for a fact with no value."""
        return f"no {self.remark} known" if self.label == UNKNOWN else f"no {self.label}"


class ModelFacts(NamedTuple):
    """A model's heading in a report, and the facts under it."""

    title: str
    facts: list[Fact]

    @property
    def in_brief(self) -> list[Fact]:
        """The facts for a line of their own: the name, the hash and the flags, and all that is not as blessed."""
        return [fact for fact in self.facts if fact.label in _IN_BRIEF or fact.was]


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


def brief(facts: Iterable[Fact]) -> str:
    """Facts on one line of plain text."""
    return " · ".join(f"{fact.label} {fact.value}" if fact.value else fact.absence for fact in facts)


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
    missing = []
    for field, label in _LABELS.items():
        value = _field_text(identity, field)
        blessed_value = _field_text(blessed, field) if blessed else None
        was = blessed_value if blessed_value != value else None
        if value:
            facts.append(Fact(label, value, f"from {identity.sources.get(field, 'the config')}", was))
        elif was and (identity.served or field not in _FROM_REPLIES):
            facts.append(Fact(label, None, "unknown", was))
        elif field in _PROMISED and identity.provider != "sentence-transformers":
            missing.append(_PROMISED[field])
    if missing:
        facts.append(Fact(UNKNOWN, None, " or ".join(missing)))
    return facts


def _field_text(identity: Identity, field: str) -> str | None:
    value = getattr(identity, field)
    if isinstance(value, dict):
        value = ", ".join(f"{name} {_setting_text(setting)}" for name, setting in value.items())
    return clip(value, 1000) if value else None


def _setting_text(setting: object) -> str:
    return setting if isinstance(setting, str) else json.dumps(setting)
