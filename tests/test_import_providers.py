"""What `import` makes of a provider's id, of parameters that it cannot carry over, and of Anthropic's role lines."""

import pytest
import yaml

from promptreg.promptfoo.importer.project import convert_project


@pytest.fixture
def convert(tmp_path):
    def converted(**config):
        usual = {"prompts": ["Say {{ word }}"], "providers": ["openai:chat:m"], "tests": [{"vars": {"word": "hi"}}]}
        (tmp_path / "promptfooconfig.yaml").write_text(yaml.safe_dump(usual | config))
        return convert_project(tmp_path / "promptfooconfig.yaml", tmp_path)

    return converted


def model_of(converted):
    return yaml.safe_load(converted.files["promptreg.yaml"])["models"]["default"]


@pytest.mark.parametrize("provider", ["{{ env.MODEL }}", "{{env.MODEL}}:chat:m"])
def test_a_provider_that_only_a_variable_names_is_not_guessed(convert, provider):
    assert "only the variable MODEL tells what it is" in convert(providers=[provider]).lost[0]


@pytest.mark.parametrize(
    "config",
    [
        {"providers": ["{{ env.MODEL }}"], "env": {"MODEL": "openai:chat:m"}},
        {"providers": ["{{ env.MODEL | default('openai:chat:m') }}"]},
    ],
)
def test_a_provider_in_a_variable_is_its_default(convert, config):
    assert model_of(convert(**config))["model"] == "m"


@pytest.mark.parametrize("provider", ["{{ env.HOST }}/chat", {"id": "{{ env.HOST }}", "config": {"body": {"q": "a"}}}])
def test_an_address_in_a_variable_stays_one(convert, provider):
    assert model_of(convert(providers=[provider]))["url"].startswith("${HOST}")


@pytest.mark.parametrize("key", ["tools", "response_format", "functions"])
@pytest.mark.parametrize("owner", ["provider", "prompt", "test"])
def test_a_case_that_lost_part_of_its_task_is_quarantined(convert, owner, key):
    lost = {key: "file://missing.json"}
    config = {
        "provider": {"providers": [{"id": "openai:chat:m", "config": lost}]},
        "prompt": {"prompts": [{"raw": "Say {{ word }}", "config": lost}]},
        "test": {"tests": [{"vars": {"word": "hi"}, "options": lost}]},
    }
    assert convert(**config[owner]).quarantined == 1


ROLE_LINES = "system: Be brief.\nuser: Hi\nassistant: Yes?\n\nuser: Say\n  {{ word }}"


def test_role_lines_become_a_chat_for_anthropic(convert):
    files = convert(prompts=[ROLE_LINES], providers=["anthropic:messages:claude-x"]).files
    chat = [(message["role"], message["content"]) for message in yaml.safe_load(files["prompts/prompt.yaml"])]
    assert chat == [("system", "Be brief."), ("user", "Hi"), ("assistant", "Yes?"), ("user", "Say\n{{ word }}")]


def test_role_lines_stay_one_text_for_openai(convert):
    assert convert(prompts=[ROLE_LINES]).files["prompts/prompt.txt"].decode().strip() == ROLE_LINES
