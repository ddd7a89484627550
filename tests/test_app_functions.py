"""Functions that need help to be called: those in TypeScript, and graphs."""

import json

import pytest
from projects import RIGHT, TOOLS
from test_apps import app, doing

NODE_MODULES = TOOLS / "node-sdks/node_modules"
PYTHON = TOOLS / "python-sdks/bin/python"
GRAPH = """
from typing import TypedDict

from langgraph.graph import START, StateGraph


class State(TypedDict):
    documents: list
    question: str
    answer: str


builder = StateGraph(State)
builder.add_node("reply", lambda state: {"answer": f"right about {state['question']}"})
builder.add_edge(START, "reply")
graph = builder.compile()
"""


@pytest.mark.skipif(not (NODE_MODULES / "tsx").exists(), reason="tsx is not installed; .ci/tools installs it")
@pytest.mark.parametrize("package_type", ["module", "commonjs"])
def test_a_typescript_function_runs_with_the_projects_tsx(project, package_type):
    project.write(".gitignore", "node_modules")
    (project.folder / "node_modules").symlink_to(NODE_MODULES)
    project.write("package.json", json.dumps({"type": package_type}))
    project.write("app/words.ts", "export enum Word { Right = 'right' }")
    project.write("app/main.ts", "import { Word } from './words';\nexport const run = (text: string) => Word.Right;")
    project.configure(apps={"desk": {"function": "app/main.ts:run"}}, samples=1)
    project.cases("a", prompt="desk")
    assert project.check("desk", code=0).cases["a"]["output"] == "right"


@pytest.mark.skipif(not PYTHON.exists(), reason="the SDKs are not installed; .ci/tools installs them")
def test_a_graph_without_messages_gets_the_input_as_its_first_text_and_variables_by_name(project):
    project.write("graph.py", GRAPH)
    entry = {"function": "graph.py:graph.invoke", "python": str(PYTHON)}
    project.configure(apps={"desk": entry}, samples=1, concurrency=1)
    project.cases("a", {"id": "b", "vars": {"question": "b"}, "assert": RIGHT}, prompt="desk")
    rows = project.check("desk", code=0).cases
    assert [json.loads(row["output"])["answer"] for row in rows.values()] == ["right about a", "right about b"]


def test_a_generated_file_of_type_declarations_is_not_taken_for_a_build(project):
    project.write(".gitignore", "next-env.d.ts")
    project.write("next-env.d.ts", "")
    app(project, doing(["open('next-env.d.ts').close()", "return 'right'"]), cases="a").release()
    project.replace("app/main.py", "Hello", "Hi")
    assert "which git does not track" not in project.check(code=0).out
