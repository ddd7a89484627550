"""Tests as cases, each with the prompts that it runs on."""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from promptreg.authoring.promptfoo.assertions import Assertions, Tally, transform_of
from promptreg.authoring.promptfoo.hosted import PARAMS, params_of
from promptreg.authoring.promptfoo.models import Models, Provider
from promptreg.authoring.promptfoo.prompts import Imported
from promptreg.authoring.promptfoo.source import LostError, Source, is_named, mapping, unique
from promptreg.authoring.promptfoo.tests import Test, variable_of
from promptreg.data import as_text
from promptreg.errors import ProjectError
from promptreg.formats.fingerprints import default_id
from promptreg.project.convert import convert
from promptreg.project.nunjucks import as_given
from promptreg.project.syntax import TemplateError
from promptreg.schema import CaseSpec

_OPTIONS = (
    "provider", "rubricPrompt", "transform", "postprocess", "prefix", "suffix", "repeat", "disableVarExpansion",
    "disableDefaultAsserts", "runSerially", "storeOutputAs", *PARAMS,
)  # fmt: skip
_UNUSED = 'The prompt "{}" uses none of the variables of this test. "{}" is left empty, as it is in promptfoo.'


class Setting(NamedTuple):
    """A prompt as some tests run it. It becomes one entry of the config."""

    prompt: Imported
    model: str
    params: dict[str, Any]


class Cases:
    def __init__(self, source: Source, models: Models, prompts: list[Imported], tests: list[Test]) -> None:
        self._source = source
        self._models = models
        self._prompts = prompts
        self._stored = {test.options["storeOutputAs"] for test in tests if "storeOutputAs" in test.options}
        self.tally = Tally()
        self.settings: dict[str, Setting] = {}
        self.cases: dict[str, tuple[dict[str, Any], tuple[str, ...]]] = {}
        for test in tests:
            self._add(test)

    def _add(self, test: Test) -> None:
        source = self._source
        lost = list(test.lost)
        for key in (key for key in test.options if key not in _OPTIONS):
            source.change(test.place, f'The option "{key}" is left out.')
        written, variables = self._variables(test, lost)
        runs = dict(self._runs(test, variables))
        provider = next(iter(runs.values()), self._models.tested[0])
        is_own_code = self._models[provider.name]["provider"] == "promptfoo"
        assertions = Assertions(source, self._models, self.tally, variables, test.options, is_own_code)
        case = {
            "description": as_text(test.settings.get("description", "")),
            "dialect": "promptfoo",
            "vars": written,
            "transform": self._transform(test, provider, lost),
            "assert": assertions.convert(test.assertions),
            "metadata": test.metadata,
        }
        case = {key: value for key, value in case.items() if value} | self._numbers(test, lost)
        if not runs:
            for assertion, _ in test.assertions:
                self.tally.add(assertion, False)
            return
        reasons = list(dict.fromkeys(lost + assertions.lost))
        if reasons:
            case["quarantine"] = f"Not carried over from {' '.join(reasons)}"
        described = "-".join(re.findall(r"\w+", str(case.get("description", "")).lower()))[:50].strip("-")
        case_id = unique(described or default_id(written, []), self.cases)
        self.cases[case_id] = {"id": case_id, **case}, tuple(runs)

    def _variables(self, test: Test, lost: list[str]) -> tuple[dict[str, Any], dict[str, Any]]:
        """As they are written down, and as they are when the case runs."""
        written = {}
        loaded = {}
        for name, value in test.vars.items():
            try:
                written[name], loaded[name] = variable_of(self._source, value)
            except (LostError, ProjectError) as error:
                lost.append(self._source.lose(test.place, f'the variable "{name}": {error}'))
        own = str([test.vars, test.assertions])
        used = {name for prompt in self._prompts if prompt.template for name in prompt.template.variables}
        for name in sorted(map(str, self._stored - test.vars.keys())):
            if name != test.options.get("storeOutputAs") and (name in used or name in own):
                why = "it is the answer of another test. Write both as one case with `turns`."
                lost.append(self._source.lose(test.place, f'the variable "{name}": {why}'))
        return written, as_given(written, loaded)

    def _runs(self, test: Test, variables: dict[str, Any]) -> Iterator[tuple[str, Provider]]:
        """The name of each entry that it runs on, with that entry's provider."""
        is_excluded = True
        for prompt in (prompt for prompt in self._prompts if is_named(test.settings.get("prompts"), *prompt.labels)):
            try:
                provider = self._models.for_test(test.settings, test.place, *prompt.labels)
                if not provider:
                    continue
                is_excluded = False
                prompt = prompt.between(*(as_text(test.options.get(key) or "") for key in ("prefix", "suffix")))
                if prompt.template:
                    prompt.template.messages(variables)
                    if variables and (used := prompt.template.variables) and used.isdisjoint(variables):
                        self._source.change(test.place, _UNUSED.format(prompt.name, min(used)))
                yield self._name(Setting(prompt, provider.name, self._params(test, prompt, provider))), provider
            except (LostError, TemplateError) as error:
                is_excluded = False
                self._source.lose(test.place, f'this test, for the prompt "{prompt.name}": {error}')
        if is_excluded:
            self._source.lose(test.place, "this test: none of its prompts or providers came over.")

    def _params(self, test: Test, prompt: Imported, provider: Provider) -> dict[str, Any]:
        config = mapping(prompt.config, prompt.place, '"config"')
        model = self._models[provider.name]
        self._source.lose_keys(config, PARAMS, prompt.place, "the prompt's setting")
        params = params_of(self._source, config | test.options, model, test.place)
        if "seed" in params and model.get("seed", True):
            self._source.change(test.place, "Each sample gets a seed of its own, in place of a test's or a prompt's.")
            del params["seed"]
        return params

    def _name(self, setting: Setting) -> str:
        def identity(of: Setting) -> tuple[Any, ...]:
            return of.prompt.name, of.prompt.text, of.model, of.params

        known = next((name for name, other in self.settings.items() if identity(other) == identity(setting)), None)
        if known:
            return known
        name = setting.prompt.name
        if name in self.settings:
            taken = {*self.settings, *(prompt.name for prompt in self._prompts)}
            name = unique(name if self.settings[name].model == setting.model else f"{name}-{setting.model}", taken)
        self.settings[name] = setting
        return name

    def _transform(self, test: Test, provider: Provider, lost: list[str]) -> list[str]:
        written = provider.written.get("transform"), test.options.get("transform") or test.options.get("postprocess")
        try:
            return list(filter(None, [transform_of(self._source, step) for step in written]))
        except LostError as error:
            lost.append(self._source.lose(test.place, f"the transform: {error}"))
            return []

    def _numbers(self, test: Test, lost: list[str]) -> dict[str, Any]:
        given = {"threshold": test.settings.get("threshold"), "samples": test.options.get("repeat")}
        try:
            spec = convert(given, CaseSpec, test.place.path, line=test.place.line)
        except ProjectError as error:
            lost.append(self._source.lose(test.place, str(error).removeprefix(f"{test.place}: ")))
            return {}
        return {key: getattr(spec, key) for key in given if given[key] is not None}
