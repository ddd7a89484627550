"""Running git: what GitPython does by default must not change what promptreg reads or says."""

import os
import threading

import pytest
from projects import PROMPT, Project

from promptreg.core.errors import ProjectError
from promptreg.git.repo import Repo


def prompt_blob(project):
    project.commit()
    return project.git("rev-parse", "HEAD:prompts/order.yaml")


def test_a_missing_git_is_named(project, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path / "empty"))
    assert "git was not found. Install it" in project.run("check", code=2).out


def test_a_git_that_cannot_start_is_named(project, tmp_path):
    broken = tmp_path / "git"
    broken.write_text("#!/bin/sh\nexit 1\n")
    broken.chmod(0o755)
    process = project.spawn("check", env=os.environ | {"PATH": str(tmp_path)})
    out, _ = process.communicate()
    assert process.returncode == 2
    assert "git cannot be started" in out


def test_a_missing_folder_does_not_open_the_repository_of_the_current_one(project, monkeypatch):
    monkeypatch.chdir(project.folder)
    with pytest.raises(ProjectError, match="missing or cannot be opened"):
        Repo(project.folder / "gone")


def test_a_variable_in_a_folder_name_is_not_expanded(tmp_path, server):
    project = Project(tmp_path / "$HOME", server).start()
    assert Repo(project.folder).top == project.folder.resolve()


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_a_blob_is_read_whatever_the_length_of_its_id(tmp_path, server, object_format):
    project = Project(tmp_path / "repo", server).start(f"--object-format={object_format}")
    assert Repo(project.folder).blob(prompt_blob(project)) == PROMPT.encode()


def test_a_missing_blob_does_not_spoil_the_next_one(project):
    blob = prompt_blob(project)
    repo = Repo(project.folder)
    with pytest.raises(ProjectError, match="cannot read the object"):
        repo.blob("1" * 40)
    assert repo.blob(blob) == PROMPT.encode()


def test_reading_blobs_does_not_hang_when_git_writes_many_messages(project, monkeypatch):
    blob = prompt_blob(project)
    project.git("repack", "-adq")
    monkeypatch.setenv("GIT_TRACE_PACK_ACCESS", "1")  # a line for each blob, and more in all than a pipe holds
    repo = Repo(project.folder)
    read = []
    reader = threading.Thread(target=lambda: read.extend(map(repo.blob, [blob] * 1000)), daemon=True)
    reader.start()
    reader.join(60)
    assert read == [PROMPT.encode()] * 1000


def test_a_pointer_that_git_lfs_cannot_follow_gives_nothing(project):
    pointer = b"version https://git-lfs.github.com/spec/v1\noid sha256:%s\nsize 5\n" % (b"a" * 64)
    assert Repo(project.folder).from_lfs(pointer) is None
