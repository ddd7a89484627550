"""Small apps on the real SDKs, unchanged and each in an environment that has no promptreg."""

import agent_model
import pytest
from projects import RIGHT, ROOT, TOOLS

APPS = [
    "openai_app.py",
    "anthropic_app.py",
    "agents_app.py",
    pytest.param("pydantic_app.py", marks=pytest.mark.slow),
    pytest.param("langgraph_app.py", marks=pytest.mark.slow),
    "openai_app.mjs",
    "vercel_app.mjs",
    "vercel_app.mjs:claude",
]
CHECKS = [
    *RIGHT,
    {
        "type": "tool-sequence",
        "value": [{"name": "find_booking", "arguments": {"code": "B7"}}],
        "config": {"mode": "exact"},
    },
    {"type": "valid-tool-calls"},
    {"type": "steps", "value": 2},
]


@pytest.mark.parametrize("function", APPS)
def test_an_apps_calls_are_traced_streamed_or_not_and_replayed(project, function):
    file = function.partition(":")[0]
    sdks = TOOLS / ("python-sdks/bin/python" if file.endswith(".py") else "node-sdks/node_modules")
    if not sdks.exists():
        pytest.skip("the SDKs are not installed; .ci/tools installs them")
    agent_model.serve(project.server)
    project.write(f"app/{file}", (ROOT / "tests/apps" / file).read_text())
    project.write(".gitignore", "node_modules")
    if file.endswith(".mjs"):
        (project.folder / "node_modules").symlink_to(sdks)
    app = {"function": f"app/{function}"} | ({"python": str(sdks)} if file.endswith(".py") else {})
    project.configure({"price": {"input": 1}}, apps={"desk": app}, samples=1, concurrency=1)  # so streams are counted
    project.cases(
        *(
            {"id": str(stream), "vars": {"input": "Where do I sit?", "stream": stream}, "assert": CHECKS}
            for stream in (False, True)
        ),
        prompt="desk",
    )
    project.bless("desk")
    assert [bool(call.body.get("stream")) for call in project.server.requests if call.method == "POST"] == [
        False,
        False,
        True,
        True,
    ]
    assert "  Be helpful." in project.baseline("desk")["sent"][0]
    project.commit()
    project.git("switch", "-q", "-c", "change")
    project.write(f"app/{file}", project.read(f"app/{file}") + "\n")
    result = project.check(code=0)
    assert result.run["calls"] == 0
    assert "the recorded requests are the same" in result.out
    for row in result.cases.values():
        (sample,) = row["samples"]
        assert (row["status"], sample["input_tokens"], sample["output_tokens"]) == ("passed", 20, 10)
        assert row["blessed"]["steps"] == ['call find_booking({"code": "B7"})', "result B7 has 12A", "say right"]


def test_a_graph_is_named_itself_and_gets_the_input_as_its_messages(project):
    if not (python := TOOLS / "python-sdks/bin/python").exists():
        pytest.skip("the SDKs are not installed; .ci/tools installs them")
    agent_model.serve(project.server)
    project.write("desk.py", (ROOT / "tests/apps/langgraph_app.py").read_text())
    project.configure(apps={"desk": {"function": "desk.py:graph.ainvoke", "python": str(python)}}, samples=1)
    project.cases({"id": "seat", "input": "Where do I sit?", "assert": CHECKS}, prompt="desk")
    assert project.check("desk", code=0).cases["seat"]["passed"]
