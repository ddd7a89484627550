"""A new user's first steps."""

import os
import re
import subprocess
import sys

import pytest
from projects import Project
from servers import Reply


@pytest.fixture
def empty(tmp_path, server):
    project = Project(tmp_path / "empty", server)
    project.git("init", "-q", "-b", "main")
    return project


def installed(requirement, tmp_path, project):
    """Installs into a new environment; gives a way to run its command in the project."""
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv"], check=True)
    pip = [sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python", "install", "--quiet"]
    subprocess.run([*pip, requirement], check=True)

    def run(*args, code=0):
        command = [tmp_path / "venv/bin/promptreg", *args]
        done = subprocess.run(command, cwd=project.folder, capture_output=True, text=True)
        assert done.returncode == code, done.stdout + done.stderr
        return done.stdout + done.stderr

    return run


@pytest.mark.online
@pytest.mark.slow
def test_it_installs_from_a_git_url_without_extras(source_repository, empty, tmp_path):
    run = installed(f"promptreg @ git+file://localhost{source_repository.folder}", tmp_path, empty)
    run("init", "--base-url", f"{empty.server.url}/v1", "--model", "m")
    assert "5 failed" in run("check", "--all", code=1)


@pytest.mark.online
@pytest.mark.slow
def test_init_bless_and_check_work_from_a_wheel(source_repository, empty, tmp_path):
    subprocess.run([sys.executable, "-m", "build", "--wheel", source_repository.folder], check=True)
    run = installed(f"{next(source_repository.folder.glob('dist/*.whl'))}[local]", tmp_path, empty)
    run("init")
    empty.replace("promptreg.yaml", "gate:", "samples: 1\ngate:")
    assert "Blessed order: 1.0.0" in run("bless")
    assert "5 passed" in run("check", "--all", "--html", "report.html")
    empty.cases({"input": "a", "assert": [{"type": "similar", "value": "b"}]})
    (line,) = [line for line in run("check", code=3).splitlines() if "extra" in line]
    assert 'needs the "semantic" extra' in line
    assert 'pip install ".[semantic]"' in line


def test_the_embedded_model_is_asked_for_by_file_name_without_a_listing(empty, tmp_path):
    empty.server.fallback = lambda call: Reply("", 404)
    empty.run("init", code=0)
    mirror = {"HF_ENDPOINT": empty.server.url, "HF_HOME": str(tmp_path / "hub"), "XDG_CACHE_HOME": str(tmp_path)}
    process = empty.spawn("bless", env=os.environ | mirror)
    assert "could not be fetched" in process.communicate()[0]
    assert process.returncode == 3
    asked = {call.path for call in empty.server.requests}
    assert asked == {"/HuggingFaceTB/SmolLM2-135M-Instruct/resolve/main/config.json"}


def test_init_for_ones_own_server_gives_a_project_that_blesses(empty):
    empty.server.answer = lambda call: f'{{"order_id": "{max(re.findall("[0-9]+", call.input), key=len)}"}}'
    empty.run("init", "--base-url", f"{empty.server.url}/v1", "--model", "1.10", code=0)
    empty.bless()
    assert set(empty.check("--all", code=0).statuses.values()) == {"passed"}
    assert empty.baseline()["model"]["model"] == "1.10"
    assert "require_bless: true" in empty.read("promptreg.yaml")


def test_init_overwrites_nothing(empty):
    empty.write("prompts/order.md", "Mine")
    empty.write(".github/workflows/promptreg.yml", "Mine")
    empty.run("init", "--github", code=0)
    empty.write("promptreg.yaml", config := empty.read("promptreg.yaml") + "# Mine\n")
    assert "Kept promptreg.yaml" in empty.run("init", code=0).out
    assert empty.read("promptreg.yaml") == config
    assert empty.read(".github/workflows/promptreg.yml") == "Mine"
    assert [path.name for path in (empty.folder / "prompts").iterdir()] == ["order.md"]


def test_init_refuses_a_key_in_place_of_its_variable(empty):
    flags = ["--base-url", empty.server.url, "--model", "m", "--api-key-env", "sk-0123456789abcdef"]
    assert "sk-0123" not in empty.run("init", *flags, code=2).out
    assert not (empty.folder / "promptreg.yaml").exists()
