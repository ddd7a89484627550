"""check, blame and compare agree on what a prompt or an app was at a commit, and on what has changed since."""

import pytest
from servers import obedient
from test_apps import app, doing
from test_ways import BUILDER, guilty_places, is_worse, main_and_today, pass_rates, place_of

RENAMED = """\
from llm import ask


def run(question):
    asked = question
    # The rules are the same for all.
    rules = "Be helpful."
    # An empty question gets no answer.
    assert asked
    # The model is asked once.
    return ask(rules, asked)["content"]
"""


def test_compare_runs_the_old_script_of_an_exec_provider(project):
    script = {"provider": "promptfoo", "model": "exec:sh s.sh", "watch": ["s.sh"]}
    project.configure(models={"default": script})
    project.write("s.sh", "echo right")
    project.release().write("s.sh", "echo wrong")
    assert pass_rates(project) == [1.0, 0.0]


def test_blame_names_the_line_of_an_apps_env(project):
    source = doing(['return ask(os.environ["RULES"], question)["content"]'])
    app(project, source, cases=["a"], env={"SHOP": "Corner", "RULES": "Be helpful."}).release()
    project.replace("promptreg.yaml", "Corner", "Kiosk")
    project.replace("promptreg.yaml", "Be helpful.", "Be BAD.")
    assert guilty_places(project.check("--blame", code=1)) == [place_of(project, "promptreg.yaml", "Be BAD.")]


def test_blame_names_the_line_of_a_built_prompts_params(project):
    project.server.answer = lambda call: "wrong" if call.body["temperature"] > 1 else obedient(call)
    start = {"function": "app/main.py:build", "returns": "prompt"}
    app(project, BUILDER, start, ["a"], params={"top_p": 0.5, "temperature": 0}).release()
    project.replace("promptreg.yaml", "top_p: 0.5", "top_p: 0.9")
    project.replace("promptreg.yaml", "temperature: 0", "temperature: 2")
    assert guilty_places(project.check("--blame", code=1)) == [place_of(project, "promptreg.yaml", "temperature: 2")]


def test_blame_leaves_out_a_rename_whose_parts_crash_alone(project):
    app(project, RENAMED, cases=["a"]).release()
    project.replace("app/main.py", "asked = ", "text = ")
    project.replace("app/main.py", "assert asked", "assert text")
    project.replace("app/main.py", "rules, asked", "rules, text")
    project.replace("app/main.py", "Be helpful.", "Be BAD.")
    assert guilty_places(project.check("--blame", code=1)) == [place_of(project, "app/main.py", "Be BAD.")]


def test_a_harmless_edit_is_not_worse(blessed):
    blessed.edit("Really.")
    assert not is_worse(*main_and_today(blessed))


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("texts.py", 'RULES = "Be \\"kind\\".\\nBe brief."\n'),
        ("texts.py", 'RULES = (\r\n    "Be kind.\\n"\r\n    "Be brief."\r\n)\r\n'),
        ("texts.ts", "export const RULES = `Be kind.\nBe brief.`;\n"),
        ("texts.json", '{"RULES": "Be kind.\\nBe brief."}\n'),
    ],
)
def test_writing_back_the_older_text_restores_its_file(project, path, source):
    project.write(path, source.encode())
    project.git("clean", "-qf", "prompts")
    project.configure(prompts={"order": {"file": path, "symbol": "RULES"}})
    project.commit()
    project.write(path, source.replace("brief", "BAD").encode())
    older, _ = main_and_today(project)
    assert older.write_back() == {path: source.encode()}
