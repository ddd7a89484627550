"""The new config's models: each provider under test, the graders, and the embeddings."""

import posixpath
import re
from typing import Any, NamedTuple

from promptreg.core.schema import CONFIG_NAME
from promptreg.promptfoo.importer.custom import custom_model
from promptreg.promptfoo.importer.hosted import hosted_model
from promptreg.promptfoo.importer.notes import LostError, Place
from promptreg.promptfoo.importer.original import Original
from promptreg.promptfoo.importer.values import FROM_ENV, is_selected, mapping, unique

_CARRIED_KEYS = ("id", "label", "config", "prompts", "transform")
_ADDRESS_SETTINGS = frozenset({"url", "method", "body", "queryParams", "request", "transformResponse"})
_PLACEHOLDER = {"provider": "openai", "base_url": "${BASE_URL}", "model": "${MODEL}"}
# The providers that promptfoo 0.126 asks where an assertion names none.
_DEFAULT_GRADER = "openai:chat:gpt-6-sol"
_DEFAULT_GRADER_FOR_CLAUDE = "anthropic:messages:claude-sonnet-5"
_DEFAULT_EMBEDDINGS = "openai:embedding:text-embedding-3-large"
_HUGGING_FACE_EMBEDDINGS = r"(?:huggingface|hf):(?:feature-extraction|sentence-similarity):(.+)"
_LONGEST_NAME = 60


class ImportedProvider(NamedTuple):
    """A provider that is carried over. `name` is that of its model in the new config.

    `written` has its id, label, prompts and transform. It is empty for the placeholder that stands in for none.
    `lost` has the reasons to quarantine the cases that run on it.
    """

    name: str
    written: dict[str, Any]
    lost: tuple[str, ...] = ()


class ImportedModels:
    """The models of the new config, starting with those of promptfoo's `providers`, which are `tested`.

    `config` has the keys `models`, `judge` and `embeddings`. Of the `written` providers, `carried` came over.
    """

    def __init__(self, original: Original, providers: Any, place: Place) -> None:
        self._original = original
        self._notes = original.notes
        self.config: dict[str, Any] = {"models": {}}
        self.tested: list[ImportedProvider] = []
        entries = original.entries(providers, place)
        name = "default" if len(entries) == 1 else None
        for entry, entry_place in entries:
            try:
                self.tested.append(self._add(entry, entry_place, name, reuse=False))
            except LostError as error:
                self._notes.lose(entry_place, str(error))
        self.written = len(entries)
        self.carried = len(self.tested)
        if not self.tested:
            self.config["models"]["default"] = _PLACEHOLDER
            self.tested = [ImportedProvider("default", {})]
            self._notes.change(place, f'No provider came over. Fill in the model "default" in {CONFIG_NAME}.')
        transforms = {str(provider.written.get("transform")) for provider in self.tested}
        if len(transforms) > 1:
            self._notes.change(place, "The providers differ in their transforms. A case keeps that of the first.")

    def __getitem__(self, name: str) -> dict[str, Any]:
        return dict(self.config["models"][name])

    def _add(self, entry: Any, place: Place, name: str | None = None, *, reuse: bool = True) -> ImportedProvider:
        """Add a provider's model, or `reuse` one that has the same settings. Raises LostError."""
        entries = self._original.entries(entry, place)  # the entry may name a file that holds the provider
        entry, place = entries[0] if entries else (None, place)
        written = _with_id(entry, place)
        lost: list[str] = []
        model = self._model(written, place, lost)
        self._notes.lose_keys(written, _CARRIED_KEYS, place, "the provider's")
        models = self.config["models"]
        same = [known for known, settings in models.items() if settings == model]
        if reuse and same:
            return ImportedProvider(same[0], written, tuple(lost))
        name = unique(name or _name_for(written.get("label"), model), models)
        models[name] = model
        return ImportedProvider(name, written, tuple(lost))

    def _model(self, written: dict[str, Any], place: Place, lost: list[str]) -> dict[str, Any]:
        identifier = str(written.get("id"))
        config = mapping(written.get("config"), place, '"config"')
        try:
            known_id = self._known_id(identifier, config, place)
            custom = custom_model(self._original, known_id, config, place)
            return custom or hosted_model(self._original, known_id, config, place, lost)
        except LostError as error:
            without_secrets = re.sub(r"(?s)://.*@|[?].*", "", identifier)  # an address's login, and its query
            raise LostError(f'the provider "{without_secrets}": {error}') from None

    def _known_id(self, identifier: str, config: dict[str, Any], place: Place) -> str:
        """Return an id whose start tells its kind. A variable there stays only in an address. Raises LostError."""
        tag = re.match(FROM_ENV, identifier)
        if not tag:
            return identifier
        default = self._original.env_default(tag)
        rest = identifier[tag.end() :]
        if default is not None and not str(default).startswith("http"):
            self._notes.change(place, f"The provider is the default of {tag[1]}. That variable is no longer read.")
            return f"{default}{rest}"
        if default is None and not re.match(r"(:\d+)?/", rest) and _ADDRESS_SETTINGS.isdisjoint(config):
            raise LostError(f"only the variable {tag[1]} tells what it is. Give that a value under `env`.")
        return identifier

    def for_test(self, settings: dict[str, Any], place: Place, *prompt_labels: Any) -> ImportedProvider | None:
        """Return the test's own provider, or else the first that both the test and the prompt run on."""
        if "provider" in settings:
            return self._add(settings["provider"], place)
        for provider in self.tested:
            written = provider.written
            is_for_test = is_selected(settings.get("providers"), written.get("id"), written.get("label"))
            is_for_prompt = is_selected(written.get("prompts"), *prompt_labels)
            if not written or (is_for_test and is_for_prompt):
                return provider
        return None

    def judge_with(self, grader: Any, place: Place) -> dict[str, str]:
        """Add a grader, and return the keys that a check needs to be scored by it.

        The first grader becomes the config's `judge`, so its checks need none.
        """
        if isinstance(grader, dict) and ("text" in grader or "embedding" in grader):
            grader = grader.get("text")
        self._notes.change(place, "Graded checks are put to the judge in promptreg's words, so scores may differ.")
        if not grader:
            only_claude = all(self[provider.name]["provider"] == "anthropic" for provider in self.tested)
            grader = _DEFAULT_GRADER_FOR_CLAUDE if only_claude else _DEFAULT_GRADER
            self._notes.change(place, f"No grader is named, so promptfoo's default judges: {grader}. See `judge`.")
        if "judge" not in self.config:
            self.config["judge"] = self._add(grader, place, "judge").name
            return {}
        name = self._add(grader, place).name
        return {} if name == self.config["judge"] else {"judge": name}

    def embed_with(self, provider: Any, place: Place) -> None:
        """Make the provider of a `similar` assertion the config's `embeddings`. Raises LostError."""
        if isinstance(provider, dict):
            provider = provider.get("embedding", provider)
        identifier = str(provider.get("id") if isinstance(provider, dict) else provider)
        hugging_face = re.fullmatch(_HUGGING_FACE_EMBEDDINGS, identifier)
        if hugging_face:
            name = hugging_face[1]
        else:
            name = self._add(provider if "embedding" in identifier else _DEFAULT_EMBEDDINGS, place, "embeddings").name
        if self.config.setdefault("embeddings", name) != name:
            raise LostError("a project has one model for embeddings, and an earlier assertion names another.")


def _with_id(entry: Any, place: Place) -> dict[str, Any]:
    """Return a provider as a mapping with an `id`. It may also be written as the id alone, or as `ID: {…}`."""
    if isinstance(entry, str):
        return {"id": entry}
    written = mapping(entry, place, "a provider")
    if "id" in written or len(written) != 1:
        return written
    [identifier] = written
    return mapping(written[identifier], place, "a provider") | {"id": identifier}


def _name_for(label: Any, model: dict[str, Any]) -> str:
    file_stem = posixpath.splitext(posixpath.basename(model.get("function", "")))[0]
    title = str(label or file_stem or model.get("model") or "endpoint")
    title = re.sub(r"^exec:.*", "command", title)
    return re.sub(r"[^\w.-]+", "-", title).strip("-.")[:_LONGEST_NAME] or "model"
