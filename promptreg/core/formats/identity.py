"""What is known of the models of a run."""

from typing import Any

from msgspec import structs

from promptreg.core.data import Sparse


class Identity(Sparse, frozen=True, kw_only=True):
    """What is known of a model. A fact that could not be found stays None.

    `name` is the model's name in the config, `model` the name that was asked for, and `served` the one that the server
    reported. `sources` says where each fact came from.
    """

    name: str = ""
    provider: str = ""
    model: str | None = None
    served: str | None = None
    system_fingerprint: str | None = None
    file: str | None = None
    sha256: str | None = None
    other_parts: dict[str, str] = {}
    build: str | None = None
    flags: str | None = None
    settings: dict[str, Any] = {}
    defaults: dict[str, Any] = {}
    watch_fingerprint: str | None = None
    sources: dict[str, str] = {}

    @property
    def pinned(self) -> tuple[Any, ...]:
        """The facts that say which model the project asks. What an alias serves is left out: the provider moves it."""
        return self.model, self.sha256, self.defaults

    def learn(self, source: str, **facts: Any) -> "Identity":
        """Return the identity with facts from one source added. Facts that are already known stay."""
        new = {key: fact for key, fact in facts.items() if fact and not getattr(self, key)}
        return structs.replace(self, sources=self.sources | dict.fromkeys(new, source), **new)


class Models(Sparse, frozen=True, kw_only=True):
    """The model that answered a prompt, and those that scored its answers. An app may have `other_models` too."""

    model: Identity | None = None
    other_models: list[Identity] = []
    judge: Identity | None = None
    embeddings: Identity | None = None
