"""A change in the model that a file or an app's code asks for is a change of the model."""

import pytest
from test_apps import app

FILES = {
    "prompts/order.prompty": "---\nmodel: {id: big}\n---\nuser:\n{{input}}\n",
    "prompts/order.prompt": "---\nmodel: openai/big\n---\n{{input}}\n",
    "prompts/order.prompt.yml": "model: big\nmessages: [{role: user, content: '{{input}}'}]\n",
}


def with_file(project, path, model):
    (project.folder / "prompts/order.yaml").unlink()
    project.write(path, FILES[path])
    project.configure({"model": model})
    return project.release()


def with_app(project, model):
    return app(project, cases=["a"], model={"model": model}, settings={"samples": 1}).release()


def for_review(result):
    return [note["text"] for note in result.run["prompts"][0]["notes"] if note["level"] == "review"]


@pytest.mark.parametrize(("path", "model"), list(zip(FILES, ["big", "m", "m"], strict=True)))
def test_a_files_new_model_that_the_config_overrides_is_for_review(project, path, model):
    with_file(project, path, model).replace(path, "big", "tiny")
    [text] = for_review(project.check(code=0))
    assert f"tiny, where it named big. That change was not tested, since the config sends {model}" in text


def test_a_files_new_model_is_tested_where_the_config_names_none(project):
    path = "prompts/order.prompty"
    with_file(project, path, None).replace(path, "big", "tiny")
    assert project.check(code=0).run["prompts"][0]["reasons"] == ["its model changed"]
    assert {call.body["model"] for call in project.server.chats} == {"tiny"}


def test_a_file_that_comes_to_name_the_configs_model_needs_no_review(project):
    with_file(project, "prompts/order.prompty", "tiny").replace("prompts/order.prompty", "big", "tiny")
    assert project.check(code=0).run["verdict"] == "pass"


def test_an_apps_new_model_that_the_config_overrides_is_for_review(project):
    with_app(project, "m").replace("app/llm.py", "theirs", "tiny")
    [text] = for_review(project.check(code=0))
    assert "tiny, where it asked for theirs. That change was not tested, since the config sends m" in text


def test_it_stays_for_review_once_the_branch_is_blessed(project):
    with_app(project, "m").replace("app/llm.py", "theirs", "tiny")
    project.bless()
    assert project.check(code=0).notes("review") == ["model_replaced"]


def test_an_apps_new_wording_on_the_same_model_needs_no_review(project):
    with_app(project, "m").replace("app/main.py", "Be brief.", "Be short.")
    assert project.check(code=0).run["verdict"] == "pass"


def test_an_apps_new_model_is_blessed_as_a_change_of_the_model(project):
    with_app(project, None).replace("app/llm.py", "theirs", "tiny")
    assert "1.0.0 → 1.1.0 (the model changed)" in project.bless().out
