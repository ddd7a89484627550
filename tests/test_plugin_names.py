"""What a name means when a plugin shares it with a built-in, or with another plugin."""

import importlib.metadata
import sys

import pytest
import yaml
from projects import case

from promptreg.checks import CHECKS
from promptreg.core.registry import PROVIDERS

FIRST_CHECKS = """consistent contains contains-all contains-any contains-json ends-with equals factuality finish-reason
    icontains icontains-all icontains-any is-json is-refusal json-field keywords levenshtein llm-rubric number python
    regex similar starts-with tool-call word-count"""
FIRST_PROVIDERS = "openai anthropic ollama local http python"
LATER_CHECKS = sorted(CHECKS.built_in.keys() - FIRST_CHECKS.split())
LATER_PROVIDERS = sorted(PROVIDERS.built_in.keys() - FIRST_PROVIDERS.split())
PLUGIN = """
from promptreg.plugin import Answer, Provider, Score

def check(context):
    return Score(False, "the plugin ran")

class Model(Provider):
    def complete(self, request):
        return Answer(output="right, says the plugin")
"""


def forget_plugins():
    for registry in (CHECKS, PROVIDERS):
        vars(registry).pop("_plugins", None)


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install a package that gives its check and its provider under these names."""
    packages = []

    def install_package(package, checks=(), providers=()):
        folder = tmp_path / package / f"{package}-1.dist-info"
        folder.mkdir(parents=True)
        points = ["[promptreg.checks]", *(f"{name} = {package}:check" for name in checks)]
        points += ["[promptreg.providers]", *(f"{name} = {package}:Model" for name in providers)]
        (folder / "entry_points.txt").write_text("\n".join(points))
        (folder / "METADATA").write_text(f"Name: {package}\nVersion: 1\n")
        (folder.parent / f"{package}.py").write_text(PLUGIN)
        monkeypatch.syspath_prepend(folder.parent)
        packages.append(package)
        forget_plugins()

    yield install_package
    forget_plugins()
    for package in packages:
        sys.modules.pop(package, None)


def test_a_plugins_check_keeps_a_name_that_became_a_built_ins_later(project, install):
    install("mine", checks=LATER_CHECKS)
    project.cases(*(case(name, {"type": name, "value": 1}) for name in LATER_CHECKS))
    reasons = {name: row["reason"] for name, row in project.check(code=1).cases.items()}
    assert reasons == {name: f"{name}: the plugin ran" for name in LATER_CHECKS}


@pytest.mark.parametrize("name", LATER_PROVIDERS)
def test_a_plugins_provider_keeps_a_name_that_became_a_built_ins_later(project, install, name):
    install("mine", providers=[name])
    project.write("promptreg.yaml", yaml.safe_dump({"models": {"default": {"provider": name}}}))
    assert project.check(code=0).cases["a"]["output"] == "right, says the plugin"


def test_a_name_of_the_first_release_still_means_the_built_in(project, install):
    install("mine", checks=["contains"], providers=["openai"])
    assert project.check(code=0).cases["a"]["output"] == "right about a"


def test_a_name_of_the_first_release_needs_no_search_for_plugins(monkeypatch):
    forget_plugins()
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda group: pytest.fail("it searched"))
    assert all(map(CHECKS.is_built_in, FIRST_CHECKS.split()))
    assert all(map(PROVIDERS.is_built_in, FIRST_PROVIDERS.split()))


def test_a_change_that_affects_nothing_needs_no_search_for_plugins(project, monkeypatch):
    project.configure(models={"own": {"provider": "promptfoo", "model": "echo"}})
    project.cases(case("a", {"type": "steps", "value": 1}))
    project.release().write("notes.txt", "Nothing that a prompt reads.")
    forget_plugins()
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda group: pytest.fail("it searched"))
    assert project.check(code=0).prompts == []


def test_an_imported_check_means_promptfoos_whatever_a_plugin_is_called(project, install):
    install("mine", checks=["latency"])
    project.cases(case("a", {"type": "latency", "max": 60}, dialect="promptfoo"))
    assert project.check(code=0).statuses == {"a": "new"}


@pytest.mark.parametrize("name", ["is-loud", "steps"])
def test_two_plugins_with_one_check_are_both_named(project, install, name):
    install("one", checks=[name])
    install("other", checks=[name])
    project.cases(case("a", {"type": name, "value": 1}))
    assert f'several plugins have a check "{name}": one:check and other:check.' in project.run("check", code=2).out


def test_a_check_of_two_plugins_in_a_table_is_not_taken_for_an_expected_answer(project, install):
    install("one", checks=["is-loud"])
    install("other", checks=["is-loud"])
    project.write("cases/order/more.csv", "input,__expected\nd,is-loud\n")
    assert "several plugins" in project.run("check", code=2).out


def test_two_plugins_with_one_provider_are_both_named(project, install):
    install("one", providers=["shout"])
    install("other", providers=["shout"])
    project.write("promptreg.yaml", "models: {default: {provider: shout}}")
    assert 'several plugins have a provider "shout": one:Model and other:Model.' in project.run("check", code=2).out


def test_two_plugins_may_share_a_name_that_the_project_does_not_use(project, install):
    install("one", checks=["is-loud"])
    install("other", checks=["is-loud"])
    project.cases(case("a", {"type": "steps", "value": 1}))
    assert project.check(code=0).statuses == {"a": "new"}
