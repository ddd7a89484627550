"""`init --github` writes workflows that can run the project's apps, or says what to add."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml
from projects import Project
from test_action import lint

ACTION = f"team/promptreg@{'a' * 40}"
PYTHON = {"function": "back/app/main.py:run"}
NODE = {"command": ["node", "web/cli.js"]}
MANIFESTS = [
    (PYTHON, ["requirements.txt"], ".", "pip install -r requirements.txt"),
    (PYTHON, ["requirements.txt", "back/pyproject.toml"], "back", "pip install -e ."),
    (PYTHON, ["pyproject.toml", "uv.lock"], ".", "uv sync --frozen --active"),
    ({"start": ["uvicorn", "api:app"], "url": "/", "watch": ["back"]}, ["back/poetry.lock"], "back", "poetry install"),
    (NODE, ["web/package.json", "web/package-lock.json"], "web", "npm ci"),
    (NODE, ["web/package.json", "pnpm-lock.yaml"], ".", "pnpm install --frozen-lockfile"),
    (NODE, ["web/package.json"], "web", "npm install --no-package-lock"),
]


def with_apps(project, *manifests, **apps):
    project.write("back/app/main.py", "def run(question): ...")
    project.write("web/cli.js", "")
    for name in manifests:
        project.write(name, "[project]" if name.endswith(".toml") else "")
    project.configure(apps=apps)
    return project


def init(project):
    return project.run("init", "--github", "--action", ACTION, code=0).out


def jobs(project):
    """The job of each workflow, that of pull requests last."""
    workflows = sorted(project.folder.glob(".github/workflows/*.yml"))
    return [job for path in workflows for job in yaml.safe_load(path.read_text())["jobs"].values()]


def scripts(job):
    return [step for step in job["steps"] if "run" in step]


@pytest.mark.parametrize(("entry", "manifests", "folder", "command"), MANIFESTS)
def test_both_workflows_install_an_apps_dependencies(project, entry, manifests, folder, command):
    init(with_apps(project, *manifests, desk=entry))
    for job in jobs(project):
        [step] = scripts(job)
        assert step["working-directory"] == folder
        assert command in step["run"].splitlines()


def test_the_step_makes_the_environment_that_the_config_names(project):
    init(with_apps(project, "back/requirements.txt", desk=PYTHON | {"python": "my venv/bin/python"}))
    [step] = scripts(jobs(project)[-1])
    without_pip = step["run"].replace("-m venv", "-m venv --without-pip").replace("pip install", "echo")
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    subprocess.run(["bash", "-ec", without_pip], cwd=project.folder / step["working-directory"], env=env, check=True)
    assert (project.folder / "my venv/bin/python").exists()


def test_an_app_with_no_known_manifest_gets_a_notice(project):
    out = init(with_apps(project, "requirements.txt", desk={"command": ["go", "run", "."], "watch": ["web"]}))
    assert "No list of Python or Node dependencies was found for desk. Add a step" in out


def test_every_variable_of_the_config_and_of_a_files_model_is_passed(project):
    project.write("prompts/chat.prompty", "---\nmodel: {id: '${env:DEPLOYMENT}'}\n---\nuser:\nHello\n")
    env = {"DATABASE_URL": "${TEST_DB:-sqlite://}", "SEARCH_TOKEN": "${SEARCH_TOKEN}", "DATA": "${HOME}/data"}
    with_apps(project).configure({"model": None, "base_url": "${URL}"}, apps={"desk": PYTHON | {"env": env}})
    (project.folder / "prompts/order.yaml").unlink()
    assert "add a secret for each of: DEPLOYMENT, SEARCH_TOKEN, TEST_DB, URL" in init(project)
    assert jobs(project)[-1]["steps"][-1]["env"] == {
        "DEPLOYMENT": "${{ secrets.DEPLOYMENT || vars.DEPLOYMENT }}",
        "SEARCH_TOKEN": "${{ secrets.SEARCH_TOKEN }}",
        "TEST_DB": "${{ secrets.TEST_DB || vars.TEST_DB }}",
        "URL": "${{ secrets.URL || vars.URL }}",
    }


def test_a_workflow_that_is_kept_is_told_what_it_lacks(project):
    init(project)
    out = init(with_apps(project, "requirements.txt", desk=PYTHON | {"env": {"DB": "${TEST_DB}"}}))
    assert "promptreg.yml does not run `pip install -r requirements.txt`" in out
    assert "promptreg.yml does not pass TEST_DB" in out


def test_the_jobs_of_two_projects_have_names_of_their_own(project):
    init(project)
    init(Project(project.folder / "services/shop", project.server).fill())
    assert len({job["name"] for job in jobs(project)}) == 4


def test_workflows_with_apps_and_variables_pass_the_linters(project):
    venv = PYTHON | {"python": ".venv/bin/python", "env": {"DB": "${TEST_DB}"}}
    init(with_apps(project, "uv.lock", "web/yarn.lock", desk=PYTHON, other=venv, web=NODE))
    assert lint(project.folder) == 2
