"""promptfoo's tests as cases, each with the entries of the new config that it runs on."""

import re
from typing import Any, NamedTuple

from promptreg.core.data import as_text
from promptreg.core.documents.convert import convert
from promptreg.core.errors import ProjectError
from promptreg.core.formats.fingerprints import default_id
from promptreg.core.schema import CaseSpec
from promptreg.promptfoo.importer.assertion_values import transform_of
from promptreg.promptfoo.importer.assertions import AssertionConverter, AssertionTally
from promptreg.promptfoo.importer.models import ImportedModels, ImportedProvider
from promptreg.promptfoo.importer.notes import LostError
from promptreg.promptfoo.importer.original import Original
from promptreg.promptfoo.importer.params import PARAMS, params_of
from promptreg.promptfoo.importer.prompts import ImportedPrompt, as_anthropic_chat
from promptreg.promptfoo.importer.tests import PromptfooTest
from promptreg.promptfoo.importer.values import is_selected, mapping, unique, without_empty
from promptreg.promptfoo.importer.variables import convert_variable
from promptreg.promptfoo.nunjucks import as_given
from promptreg.prompts.engines.syntax import TemplateError

_CARRIED_OPTIONS = (
    "provider", "rubricPrompt", "transform", "postprocess", "prefix", "suffix", "repeat", "disableVarExpansion",
    "disableDefaultAsserts", "runSerially", "storeOutputAs", *PARAMS,
)  # fmt: skip
_UNUSED = 'The prompt "{}" uses none of the variables of this test. "{}" is left empty, as it is in promptfoo.'
_LONGEST_ID = 50


class ImportedEntry(NamedTuple):
    """One entry of the new config: a prompt, with the model and the parameters that some tests run it with."""

    prompt: ImportedPrompt
    model: str
    params: dict[str, Any]

    def is_same_as(self, other: "ImportedEntry") -> bool:
        same_prompt = self.prompt.name == other.prompt.name and self.prompt.text == other.prompt.text
        return same_prompt and self.model == other.model and self.params == other.params


class ImportedCase(NamedTuple):
    """A case as its file will have it, and the names of the entries that it runs on."""

    fields: dict[str, Any]
    entries: tuple[str, ...]


class ImportedSuite:
    """The `cases` that the tests become, by id, and the `entries` that those need, by name."""

    def __init__(
        self, original: Original, models: ImportedModels, prompts: list[ImportedPrompt], tests: list[PromptfooTest]
    ) -> None:
        self._original = original
        self._notes = original.notes
        self._models = models
        self._prompts = prompts
        self._stored_answers = {test.options["storeOutputAs"] for test in tests if "storeOutputAs" in test.options}
        self.tally = AssertionTally()
        self.entries: dict[str, ImportedEntry] = {}
        self.cases: dict[str, ImportedCase] = {}
        for test in tests:
            self._add(test)

    def _add(self, test: PromptfooTest) -> None:
        """Add the test's case. The methods that are given `lost` add to it each reason to quarantine the case."""
        lost = list(test.lost)
        for key in test.options:
            if key not in _CARRIED_OPTIONS:
                self._notes.change(test.place, f'The option "{key}" is left out.')
        written_variables, variables = self._variables(test, lost)
        self._note_stored_answers(test, lost)
        providers = self._providers_by_entry(test, variables, lost)
        provider = next(iter(providers.values()), self._models.tested[0])
        is_own_code = self._models[provider.name]["provider"] == "promptfoo"
        converter = AssertionConverter(self._original, self._models, self.tally, variables, test.options, is_own_code)
        description = as_text(test.settings.get("description", ""))
        given = {
            "description": description,
            "dialect": "promptfoo",
            "vars": written_variables,
            "transform": self._transforms(test, provider, lost),
            "assert": converter.convert(test.assertions),
            "metadata": test.metadata,
        }
        fields = without_empty(given) | self._numbers(test, lost)
        if not providers:
            for assertion, _ in test.assertions:
                self.tally.add(assertion, is_carried=False)
            return
        reasons = dict.fromkeys(lost + converter.lost)
        if reasons:
            fields["quarantine"] = f"Not carried over from {' '.join(reasons)}"
        case_id = unique(_id_for(description) or default_id(written_variables, []), self.cases)
        self.cases[case_id] = ImportedCase({"id": case_id, **fields}, tuple(providers))

    def _variables(self, test: PromptfooTest, lost: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
        """Return the variables as the case file has them, and as they are when the case runs."""
        written = {}
        loaded = {}
        for name, value in test.vars.items():
            try:
                written[name], loaded[name] = convert_variable(self._original, value)
            except (LostError, ProjectError) as error:
                lost.append(self._notes.lose(test.place, f'the variable "{name}": {error}'))
        return written, as_given(written, loaded)

    def _note_stored_answers(self, test: PromptfooTest, lost: list[str]) -> None:
        """Note each variable that the test may read, and that another test fills with `storeOutputAs`."""
        test_text = str([test.vars, test.assertions])
        in_prompts = {name for prompt in self._prompts if prompt.template for name in prompt.template.variables}
        for name in sorted(map(str, self._stored_answers - test.vars.keys())):
            is_read = name in in_prompts or name in test_text
            if is_read and name != test.options.get("storeOutputAs"):
                why = "it is the answer of another test. Write both as one case with `turns`."
                lost.append(self._notes.lose(test.place, f'the variable "{name}": {why}'))

    def _providers_by_entry(
        self, test: PromptfooTest, variables: dict[str, Any], lost: list[str]
    ) -> dict[str, ImportedProvider]:
        """Add the entries that the test runs on, and return the provider of each by the entry's name."""
        providers = {}
        is_loss_noted = False
        for prompt in self._prompts:
            if not is_selected(test.settings.get("prompts"), *prompt.labels):
                continue
            try:
                provider = self._models.for_test(test.settings, test.place, *prompt.labels)
                if provider:
                    sent = self._as_sent(test, prompt, provider, variables)
                    entry = ImportedEntry(sent, provider.name, self._params(test, prompt, provider, lost))
                    providers[self._add_entry(entry)] = provider
            except (LostError, TemplateError) as error:
                self._notes.lose(test.place, f'this test, for the prompt "{prompt.name}": {error}')
                is_loss_noted = True
        if not providers and not is_loss_noted:
            self._notes.lose(test.place, "this test: none of its prompts or providers came over.")
        return providers

    def _as_sent(
        self, test: PromptfooTest, prompt: ImportedPrompt, provider: ImportedProvider, variables: dict[str, Any]
    ) -> ImportedPrompt:
        """Return the prompt as promptfoo sends it to the provider for this test."""
        prefix = as_text(test.options.get("prefix") or "")
        suffix = as_text(test.options.get("suffix") or "")
        prompt = prompt.between(prefix, suffix)
        chat = as_anthropic_chat(prompt) if self._models[provider.name]["provider"] == "anthropic" else None
        if chat:
            self._notes.change(prompt.place, f'The prompt "{prompt.name}" was copied as the chat that Anthropic gets.')
            prompt = chat
        if prompt.template:
            prompt.template.messages(variables)  # raises TemplateError if the case could not be run
            used = prompt.template.variables
            if variables and used and used.isdisjoint(variables):
                self._notes.change(test.place, _UNUSED.format(prompt.name, min(used)))
        return prompt

    def _params(
        self, test: PromptfooTest, prompt: ImportedPrompt, provider: ImportedProvider, lost: list[str]
    ) -> dict[str, Any]:
        config = mapping(prompt.config, prompt.place, '"config"')
        model = self._models[provider.name]
        self._notes.lose_keys(config, PARAMS, prompt.place, "the prompt's setting")
        lost += provider.lost
        params = params_of(self._original, config | test.options, model, test.place, lost)
        if "seed" in params and model.get("seed", True):
            self._notes.change(test.place, "Each sample gets a seed of its own, in place of a test's or a prompt's.")
            del params["seed"]
        return params

    def _add_entry(self, entry: ImportedEntry) -> str:
        """Add the entry unless the same one is there, and return its name."""
        for name, other in self.entries.items():
            if entry.is_same_as(other):
                return name
        name = entry.prompt.name
        if name in self.entries:
            if self.entries[name].model != entry.model:
                name = f"{name}-{entry.model}"
            name = unique(name, {*self.entries, *(prompt.name for prompt in self._prompts)})
        self.entries[name] = entry
        return name

    def _transforms(self, test: PromptfooTest, provider: ImportedProvider, lost: list[str]) -> list[str]:
        """Return the provider's transform and then the test's, as far as they have one."""
        of_provider = provider.written.get("transform")
        of_test = test.options.get("transform") or test.options.get("postprocess")
        try:
            transforms = [transform_of(self._original, written) for written in (of_provider, of_test)]
        except LostError as error:
            lost.append(self._notes.lose(test.place, f"the transform: {error}"))
            return []
        return [transform for transform in transforms if transform]

    def _numbers(self, test: PromptfooTest, lost: list[str]) -> dict[str, Any]:
        """Return the case's `threshold` and `samples`, as far as the test gives them."""
        given = {"threshold": test.settings.get("threshold"), "samples": test.options.get("repeat")}
        try:
            spec = convert(given, CaseSpec, test.place.path, line=test.place.line)
        except ProjectError as error:
            lost.append(self._notes.lose(test.place, str(error).removeprefix(f"{test.place}: ")))
            return {}
        return {key: getattr(spec, key) for key in given if given[key] is not None}


def _id_for(description: str) -> str:
    words = re.findall(r"\w+", description.lower())
    return "-".join(words)[:_LONGEST_ID].strip("-")
