"""What is known of the models that answered, and where each fact is from."""

import json
from collections.abc import Iterable
from typing import NamedTuple

from promptreg.formats.identity import Identity, Models
from promptreg.formats.run import PromptResult, Run
from promptreg.text import clip


class Fact(NamedTuple):
    """`value` is None for a fact that is not known; `remark` is its source, or why it is missing."""

    label: str
    value: str | None
    remark: str
    was: str | None = None


def _fact_text(identity: Identity, key: str) -> str | None:
    value = getattr(identity, key)
    if isinstance(value, dict):
        value = ", ".join(
            f"{name} {item if isinstance(item, str) else json.dumps(item)}" for name, item in value.items()
        )
    return clip(value, 1000) if value else None


def facts_of(now: Identity, blessed: Identity | None) -> list[Fact]:
    missing = {
        "sha256": "no file hash, since the weights are hosted or not visible from here",
        "flags": "none known",
    }
    labels = {
        "model": "model", "served": "served as", "system_fingerprint": "fingerprint", "file": "file",
        "sha256": "SHA-256", "other_parts": "other parts", "build": "build", "flags": "flags", "settings": "settings",
        "defaults": "defaults", "watch_fingerprint": "watched files",
    }  # fmt: skip
    listed = []
    for key, label in labels.items():
        value = _fact_text(now, key)
        old = _fact_text(blessed, key) if blessed else None
        if value or old or (key in missing and now.provider != "sentence-transformers"):
            source = f"from {now.sources.get(key, 'the config')}" if value else missing.get(key, "unknown")
            listed.append(Fact(label, value, source, old if old != value else None))
    return listed


def models(run: Run) -> list[tuple[str, list[Fact]]]:
    """Each model once, with what was blessed beside what differs."""
    listed: list[tuple[str, list[Fact]]] = []
    for prompt in run.prompts:
        for role in ("model", "judge", "embeddings"):
            now = getattr(prompt.models, role)
            blessed = getattr(prompt.blessed_models, role)
            name = "" if now is None or now.name == role else f" {now.name}"
            if now and (entry := (f"{role.capitalize()}{name} ({now.provider})", facts_of(now, blessed))) not in listed:
                listed.append(entry)
    return listed


def identities(used: Iterable[Identity | None]) -> list[tuple[str, list[Fact]]]:
    """The same for models that are compared with no baseline."""
    return models(Run(verdict="pass", prompts=[PromptResult(name="", models=Models(model=model)) for model in used]))
