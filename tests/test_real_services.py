"""Services on FastAPI with uvicorn, and on Node with the Vercel AI SDK, each in an environment without promptreg."""

import agent_model
import pytest
from app_services import replies_in
from projects import RIGHT, ROOT, TOOLS
from servers import obedient

UVICORN = TOOLS / "python-sdks/bin/uvicorn"
NODE_MODULES = TOOLS / "node-sdks/node_modules"
TALK = {"id": "talk", "turns": [{"user": "one"}, {"user": "two"}], "assert": RIGHT}
FASTAPI = {
    "start": [str(UVICORN), "fastapi_service:app", "--port", "{{ port }}"],
    "ready": "/health",
    "url": "/chat",
    "body": {"message": "{{ input }}", "thread": "{{ session }}"},
    "output": "answer.text",
}
VERCEL = {"start": ["node", "vercel_service.mjs"], "url": "/chat", "body": {"messages": "{{ ui_messages }}"}}


def real_service(project, file, entry, *cases):
    if not (UVICORN.exists() and NODE_MODULES.exists()):
        pytest.skip("the SDKs are not installed; .ci/tools installs them")
    (project.folder / "prompts/order.yaml").unlink()
    project.write(file, (ROOT / "tests/apps" / file).read_text())
    project.write(".gitignore", "node_modules")
    (project.folder / "node_modules").symlink_to(NODE_MODULES)
    project.configure(apps={"order": entry | {"watch": [file], "processes": 1}}, samples=1)
    project.cases(*cases)
    return project


def test_fastapi_has_each_call_in_its_own_case_and_its_traceback_in_the_one_that_crashed(project):
    rows = real_service(project, "fastapi_service.py", FASTAPI, "a", "crash", TALK).check(code=3).cases
    assert replies_in(rows["a"]["samples"][0]) == ["right about a"] * 2
    assert replies_in(rows["talk"]["samples"][0]) == ["right about one"] * 2 + ["right about two"] * 2
    assert "Be helpful.\none\nright about one\ntwo" in [call.text for call in project.server.chats]
    assert rows["crash"]["reason"].endswith("\nLookupError: no such order")


def test_a_harmful_edit_of_a_service_that_streams_vercels_events_is_blamed_on_its_line(project):
    agent_model.serve(project.server, obedient)
    real_service(project, "vercel_service.mjs", VERCEL | {"output": "delta"}, TALK).release()
    project.replace("vercel_service.mjs", "Be helpful.", "Be BAD.")
    result = project.check("--blame", code=1)
    assert result.cases["talk"]["output"].endswith("wrong about two")
    assert [hunk["line"] for hunk in result.run["prompts"][0]["blame"]["hunks"]] == [6]


def test_vercels_stream_of_plain_text_needs_no_output(project):
    agent_model.serve(project.server, obedient)
    real_service(project, "vercel_service.mjs", VERCEL | {"url": "/text"}, "a")
    assert project.check(code=0).cases["a"]["output"] == "right about a"
