"""`init` keeps the model that a file names, unless it is asked for another."""

import pytest
import yaml
from projects import Project

from promptreg.check.planning.workspace import open_project


def prompty(model):
    return f"---\nmodel: {{id: {model}}}\n---\nuser:\n{{{{input}}}}\n"


@pytest.fixture
def repository(tmp_path, server):
    project = Project(tmp_path / "repo", server)
    project.git("init", "-q", "-b", "main")
    project.write("src/chat.prompty", prompty("big"))
    return project


def models(project):
    """The provider and the model that each prompt is sent to."""
    opened = open_project(project.folder)
    settings = {name: opened.config.model(opened.prompt(name).model) for name in opened.prompt_files}
    return {name: f"{model.provider} {model.model}" for name, model in settings.items()}


def test_with_a_server_and_no_model_the_files_model_is_sent(repository):
    repository.run("init", "--scan", "--base-url", f"{repository.server.url}/v1", code=0)
    repository.bless()
    assert {call.body["model"] for call in repository.server.chats} == {"big"}
    assert list(yaml.safe_load(repository.read("promptreg.yaml"))["models"]) == ["default"]


def test_with_no_flag_only_prompts_that_name_no_model_run_on_the_embedded_one(repository):
    repository.write("prompts/write.prompty", prompty("claude-x"))
    repository.write("app.py", 'TITLE_PROMPT = "Give this text a short title."')
    assert "chat runs on big, which its file names" in repository.run("init", "--scan", code=0).out
    assert models(repository) == {
        "chat": "openai big",
        "write": "anthropic claude-x",
        "title": "local HuggingFaceTB/SmolLM2-135M-Instruct",
    }


@pytest.mark.parametrize("folder", ["repo", "repo/below", "no repository"])
def test_a_plain_init_keeps_the_model_of_a_file_in_the_prompts_folder(repository, tmp_path, folder):
    project = Project(tmp_path / folder, None)
    project.write("prompts/write.prompty", prompty("claude-x"))
    assert "write runs on claude-x, which its file names" in project.run("init", code=0).out
    repository.git("init", "-q", str(tmp_path))
    assert models(project) == {"write": "anthropic claude-x", "order": "local HuggingFaceTB/SmolLM2-135M-Instruct"}


def test_a_plain_init_replaces_the_files_model_when_asked_and_says_so(repository):
    repository.write("prompts/write.prompty", prompty("big"))
    result = repository.run("init", "--provider", "openai", "--model", "m", code=0)
    assert 'write names the model big, but runs on "default"' in result.out
    assert models(repository)["write"] == "openai m"


def test_a_scan_after_a_plain_init_keeps_the_files_model_too(repository):
    repository.run("init", code=0)
    repository.run("init", "--scan", code=0)
    assert models(repository)["chat"] == "openai big"


@pytest.mark.parametrize(
    ("flags", "sent"),
    [(["--provider", "openai", "--model", "m"], "openai m"), (["--provider", "local"], "local HuggingFaceTB")],
)
def test_a_model_that_is_asked_for_replaces_the_files_and_the_scan_says_so(repository, flags, sent):
    assert 'chat names the model big, but runs on "default"' in repository.run("init", "--scan", *flags, code=0).out
    assert models(repository)["chat"].startswith(sent)


def test_a_server_with_no_model_is_refused_if_no_file_names_one(repository):
    repository.write("src/chat.prompty", "---\nname: Chat\n---\nuser:\n{{input}}\n")
    assert "with --model" in repository.run("init", "--scan", "--provider", "openai", code=2).out
