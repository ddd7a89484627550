"""Requests as the docs and `import` write them are ones that the services accept."""

import json
import re

import openai
import pytest
import yaml
from projects import Project
from replies import message, posted, response, said, serve, text

from promptreg.authoring.starter import new_config

QUESTION = [{"role": "user", "content": "a"}]


@pytest.mark.parametrize(
    ("params", "headers", "version"),
    [
        ({"temperature": 0}, {}, "2023-06-01"),
        ({"top_p": 0.9}, {}, "2023-06-01"),
        ({"top_k": 5}, {}, "2023-06-01"),
        ({"temperature": None}, {}, "2026-10-21"),
        ({"temperature": 0}, {"Anthropic-Version": "2030-01-01"}, "2030-01-01"),
    ],
)
def test_anthropic_is_asked_in_the_version_that_takes_the_parameters(project, params, headers, version):
    serve(project, "messages", message(text()), params, {"headers": headers}).check(code=0)
    assert posted(project, "messages")[0].headers["anthropic-version"] == version


SCHEMA = {"type": "object", "properties": {"id": {"type": "string"}}}
FUNCTION = {"name": "find", "description": "Finds it.", "parameters": SCHEMA}
OWN_TOOL = {"name": "find", "description": "Finds it.", "input_schema": SCHEMA}
OWN_PARAMS = {
    "tools": [OWN_TOOL, {"type": "web_search_20250305", "name": "web_search"}],
    "tool_choice": {"type": "any"},
    "stop_sequences": ["END"],
}
FORMAT = {"type": "json_schema", "json_schema": {"name": "reply", "schema": SCHEMA}}


@pytest.mark.parametrize(
    ("written", "sent"),
    [
        (
            {"tools": [{"type": "function", "function": FUNCTION}], "tool_choice": "required", "stop": "END"},
            {"tools": [OWN_TOOL], "tool_choice": {"type": "any"}, "stop_sequences": ["END"]},
        ),
        (
            {"tools": [{"type": "function", **FUNCTION}], "tool_choice": {"type": "function", "name": "find"}},
            {"tools": [OWN_TOOL], "tool_choice": {"type": "tool", "name": "find"}},
        ),
        (
            {"tools": [OWN_TOOL], "parallel_tool_calls": False},
            {"tools": [OWN_TOOL], "tool_choice": {"type": "auto", "disable_parallel_tool_use": True}},
        ),
        (
            {"response_format": FORMAT, "output_config": {"effort": "low"}},
            {"output_config": {"effort": "low", "format": {"type": "json_schema", "schema": SCHEMA}}},
        ),
        ({"max_tokens": None, "max_completion_tokens": 5}, {"max_tokens": 5}),
        (OWN_PARAMS, OWN_PARAMS),
    ],
)
def test_anthropic_gets_a_yaml_prompts_parameters_in_its_own_words(project, written, sent):
    project.write("prompts/order.yaml", yaml.safe_dump({"messages": QUESTION, "params": written}))
    serve(project, "messages", message(text())).check(code=0)
    assert posted(project, "messages")[0].body == {"model": "m", "messages": QUESTION, "max_tokens": 99, **sent}


@pytest.mark.parametrize("prefix", ["", "/gateway"])
def test_azures_responses_api_gets_what_its_sdk_sends(project, server, prefix):
    project.write("prompts/order.yaml", yaml.safe_dump({"messages": QUESTION}))
    server.routes[f"{prefix}/openai/responses"] = response(said())
    url = f"{server.url}{prefix}/openai/deployments/prod?api-version=2025-04-01-preview"
    serve(project, "responses", None, model={"base_url": url}).check(code=0)
    client = openai.AzureOpenAI(
        azure_endpoint=server.url + prefix, azure_deployment="prod", api_version="2025-04-01-preview", api_key="k"
    )
    client.responses.create(model="prod", input=QUESTION, max_output_tokens=99)
    ours, theirs = server.requests[-2:]
    assert (ours.path, ours.body) == (theirs.path, theirs.body)


def imported(tmp_path, provider, **test):
    """Return the config that `import` writes for a provider."""
    project = Project(tmp_path / "theirs", None)
    project.git("init", "-q")
    tests = [{"vars": {"q": "a"}, **test}]
    project.write(
        "promptfooconfig.yaml", yaml.safe_dump({"prompts": ["{{q}}"], "providers": [provider], "tests": tests})
    )
    project.run("import", "promptfooconfig.yaml", code=0)
    return yaml.safe_load(project.read("promptreg.yaml"))


GEMINI = "https://generativelanguage.googleapis.com/v1beta/openai"


@pytest.mark.parametrize(
    "provider",
    [
        "google:gemini-3-pro",
        "mistral:mistral-large-latest",
        {"id": "google:gemini-3-pro", "config": {"generationConfig": {"seed": 1}}},
        {"id": "openai:chat:gemini-3-pro", "config": {"apiBaseUrl": GEMINI}},
    ],
)
def test_import_sends_no_seed_to_a_service_that_refuses_one(tmp_path, provider):
    config = imported(tmp_path, provider, options={"seed": 2})
    assert re.findall(r'"seed": (\w+)', json.dumps(config)) == ["false"]


def test_import_keeps_mistrals_own_seed(tmp_path):
    config = imported(tmp_path, {"id": "mistral:mistral-large-latest", "config": {"random_seed": 7}})
    assert config["models"]["default"]["params"]["random_seed"] == 7


def test_import_gives_azures_responses_api_the_address_that_promptfoo_uses(tmp_path):
    config = imported(tmp_path, {"id": "azure:responses:prod", "config": {"apiHost": "shop.invalid"}})
    assert config["models"]["default"]["base_url"] == "https://shop.invalid/openai/v1?api-version=preview"


def test_init_sends_no_seed_to_a_service_that_refuses_one():
    config = yaml.safe_load(new_config({"provider": "openai", "base_url": GEMINI, "model": "m"}))
    assert config["models"]["default"]["seed"] is False
