"""The new config's models: each provider under test, the graders, and the embeddings."""

import posixpath
import re
from typing import Any, NamedTuple

from promptreg.authoring.promptfoo.custom import custom_model
from promptreg.authoring.promptfoo.hosted import hosted_model
from promptreg.authoring.promptfoo.source import LostError, Place, Source, is_named, mapping, unique
from promptreg.project.config import CONFIG_NAME

_PLACEHOLDER = {"provider": "openai", "base_url": "${BASE_URL}", "model": "${MODEL}"}
_GRADERS = {"openai": "openai:chat:gpt-6-sol", "anthropic": "anthropic:messages:claude-sonnet-5"}  # promptfoo 0.126's
_EMBEDDINGS = "openai:embedding:text-embedding-3-large"


class Provider(NamedTuple):
    """`name` is that of its model. `written` has its id, label, prompts and transform."""

    name: str
    written: dict[str, Any]


class Models:
    def __init__(self, source: Source, value: Any, place: Place) -> None:
        self._source = source
        self.config: dict[str, Any] = {"models": {}}
        self.tested: list[Provider] = []
        entries = source.entries(value, place)
        self.written = len(entries)
        for entry, at in entries:
            try:
                self.tested.append(self.add(entry, at, "default" if len(entries) == 1 else None, is_new=True))
            except LostError as error:
                source.lose(at, str(error))
        self.carried = len(self.tested)
        if not self.tested:
            self.config["models"]["default"] = _PLACEHOLDER
            self.tested = [Provider("default", {})]
            source.change(place, f'No provider came over. Fill in the model "default" in {CONFIG_NAME}.')
        if len({str(provider.written.get("transform")) for provider in self.tested}) > 1:
            source.change(place, "The providers differ in their transforms. A case keeps that of the first.")

    def __getitem__(self, name: str) -> dict[str, Any]:
        return dict(self.config["models"][name])

    def add(self, entry: Any, place: Place, name: str | None = None, *, is_new: bool = False) -> Provider:
        """A model with the same settings is used again, unless `is_new`. Raises LostError."""
        entry, place = next(iter(self._source.entries(entry, place)), (None, place))
        written = {"id": entry} if isinstance(entry, str) else mapping(entry, place, "a provider")
        if "id" not in written and len(written) == 1:
            ((key, options),) = written.items()
            written = {**mapping(options, place, "a provider"), "id": key}
        identifier = str(written.get("id"))
        config = mapping(written.get("config"), place, '"config"')
        try:
            model = custom_model(self._source, identifier, config, place) or hosted_model(
                self._source, identifier, config, place
            )
        except LostError as error:
            raise LostError(f'the provider "{re.sub(r"(?s)://.*@|[?].*", "", identifier)}": {error}') from None
        self._source.lose_keys(written, ("id", "label", "config", "prompts", "transform"), place, "the provider's")
        models = self.config["models"]
        if is_new or not (known := next((key for key, other in models.items() if other == model), None)):
            models[known := unique(name or _name(written.get("label"), model), models)] = model
        return Provider(known, written)

    def for_test(self, settings: dict[str, Any], place: Place, *labels: Any) -> Provider | None:
        """The test's own provider, or else the first that both it and the prompt with these labels run on."""
        if "provider" in settings:
            return self.add(settings["provider"], place)
        for provider in self.tested:
            names = provider.written.get("id"), provider.written.get("label")
            if not provider.written or (
                is_named(settings.get("providers"), *names) and is_named(provider.written.get("prompts"), *labels)
            ):
                return provider
        return None

    def judge(self, grader: Any, place: Place) -> dict[str, str]:
        """What a graded check must say for that grader to score it. The first one is the config's `judge`."""
        grader = grader.get("text") if isinstance(grader, dict) and grader.keys() & {"text", "embedding"} else grader
        self._source.change(place, "Graded checks are put to the judge in promptreg's words, so scores may differ.")
        if not grader:
            only_claude = all(self[provider.name]["provider"] == "anthropic" for provider in self.tested)
            grader = _GRADERS["anthropic" if only_claude else "openai"]
            self._source.change(place, f"No grader is named, so promptfoo's default judges: {grader}. See `judge`.")
        name = self.add(grader, place, None if "judge" in self.config else "judge").name
        return {} if self.config.setdefault("judge", name) == name else {"judge": name}

    def embed_with(self, provider: Any, place: Place) -> None:
        provider = provider.get("embedding", provider) if isinstance(provider, dict) else provider
        identifier = provider.get("id") if isinstance(provider, dict) else provider
        local = re.fullmatch(r"(?:huggingface|hf):(?:feature-extraction|sentence-similarity):(.+)", str(identifier))
        if local:
            name = local[1]
        else:
            name = self.add(provider if "embedding" in str(identifier) else _EMBEDDINGS, place, "embeddings").name
        if self.config.setdefault("embeddings", name) != name:
            raise LostError("a project has one model for embeddings, and an earlier assertion names another.")


def _name(label: Any, model: dict[str, Any]) -> str:
    own = model.get("function") and posixpath.splitext(posixpath.basename(model["function"]))[0]
    name = re.sub(r"^exec:.*", "command", str(label or own or model.get("model") or "endpoint"))
    return re.sub(r"[^\w.-]+", "-", name).strip("-.")[:60] or "model"
