import os
import shutil
import sys

import pytest
from hypothesis import HealthCheck, settings
from projects import ROOT, Project
from servers import Server

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_configure(config):
    """Keep each of xdist's workers on one core, since handing Python's lock between cores costs a quarter more time."""
    worker = os.environ.get("PYTEST_XDIST_WORKER")
    if worker and hasattr(os, "sched_setaffinity"):
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, [cores[int(worker.removeprefix("gw")) % len(cores)]])


@pytest.fixture(autouse=True)
def clean_environment(monkeypatch):
    """No test sees the CI system, git settings or keys of the machine that runs it."""
    for name in list(os.environ):
        if name == "CI" or name.startswith(("CI_", "GITHUB_", "GH_", "GITLAB_", "GITEA_", "PRE_COMMIT", "GIT_DIR")):
            monkeypatch.delenv(name)
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.invalid")
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    # A version manager's stand-in for `python` takes many times as long to start.
    monkeypatch.setenv("PATH", os.path.dirname(sys.executable), prepend=os.pathsep)
    monkeypatch.setenv("PROMPTREG_DEBUG", "1")
    monkeypatch.setenv("COLUMNS", "200")
    monkeypatch.setenv("PIP_COMPILE", "0")  # most of an install's time, for modules that are never imported


@pytest.fixture
def new_server():
    started = []

    def start():
        started.append(Server())
        return started[-1]

    yield start
    for server in started:
        server.stop()


@pytest.fixture
def server(new_server):
    return new_server()


@pytest.fixture
def project(tmp_path, server):
    """The prompt `order` with the cases a, b and c; nothing is committed or blessed."""
    return Project(tmp_path / "repo", server).start()


@pytest.fixture
def blessed(project):
    """The same, blessed on main, and now on a branch."""
    return project.release()


@pytest.fixture
def source_repository(tmp_path):
    """promptreg's own files, as they are on disk, committed to a new repository."""
    source = Project(tmp_path / "source", None)
    shutil.copytree(ROOT / "promptreg", source.folder / "promptreg", ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "action.yml", ".pre-commit-hooks.yaml"):
        shutil.copy(ROOT / name, source.folder)
    source.git("init", "-q", "-b", "main")
    source.commit()
    return source
