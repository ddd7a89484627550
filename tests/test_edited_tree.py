"""A tree with some files replaced, added or removed in memory."""

import os

import pytest

from promptreg.core.errors import ProjectError
from promptreg.git.repo import Repo
from promptreg.git.trees import CommitTree, WorkTree

EDITS = {"app/run.sh": b"new", "app/gone.txt": None, "app/deep/er/added.txt": b""}


@pytest.fixture(params=["working tree", "commit"])
def tree(request, project):
    for name in ("app/run.sh", "app/gone.txt", "app/kept.txt", "build/one.txt", "build/two.txt"):
        project.write(name, "old")
    project.write(".gitignore", "build/\n")
    (project.folder / "app/run.sh").chmod(0o755)
    (project.folder / "shortcut").symlink_to(project.folder / "app")
    (project.folder / "link.txt").symlink_to(project.folder / "app/kept.txt")
    project.commit()
    repo = Repo(project.folder)
    return CommitTree(repo, repo.commit("HEAD")) if request.param == "commit" else WorkTree(repo.top, repo)


def files_in(folder):
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in folder.rglob("*") if file.is_file()}


def test_reads_see_the_edits(tree):
    edited = tree.with_files(EDITS)
    read = {name: edited.read(path) for name, path in edited.walk("app")}
    assert read == {"run.sh": b"new", "kept.txt": b"old", "deep/er/added.txt": b""}


def test_the_tracked_files_follow_the_edits(tree):
    tracked = [path for path in tree.with_files(EDITS).tracked() if path.startswith("app/")]
    assert tracked == ["app/deep/er/added.txt", "app/kept.txt", "app/run.sh"]


def test_a_checkout_has_the_edits(tree):
    edited = tree.with_files(EDITS)
    assert files_in(edited.checkout() / "app") == {"run.sh": b"new", "kept.txt": b"old", "deep/er/added.txt": b""}


def test_an_edited_script_stays_executable(tree):
    edited = tree.with_files(EDITS)
    assert os.access(edited.checkout() / "app/run.sh", os.X_OK)


def test_the_first_tree_stays_as_it_was(tree):
    tree.with_files(EDITS)
    assert [name for name, _ in tree.walk("app")] == ["gone.txt", "kept.txt", "run.sh"]


def test_edits_add_up(tree):
    edited = tree.with_files(EDITS).with_files({"app/gone.txt": b"back", "app/deep/er/added.txt": None})
    assert files_in(edited.checkout() / "app") == {"run.sh": b"new", "kept.txt": b"old", "gone.txt": b"back"}


def test_an_edit_below_a_linked_folder_reaches_the_real_file(tree):
    assert tree.with_files({"shortcut/kept.txt": b"new"}).read("app/kept.txt") == b"new"


def test_an_edit_in_an_ignored_folder_keeps_the_rest_of_it(tree):
    edited = tree.with_files({"build/one.txt": b"new"})
    assert files_in(edited.checkout() / "build") == {"one.txt": b"new", "two.txt": b"old"}


def test_a_checkout_never_writes_to_the_working_tree(tree):
    before = files_in(tree.top)
    through_links = {"shortcut/kept.txt": b"new", "link.txt": b"new", "build/one.txt": b"new", "build/two.txt": None}
    tree.with_files(EDITS | through_links).checkout()
    assert files_in(tree.top) == before


def test_a_path_outside_the_repository_is_refused(project):
    for path in ("../file", "/file", ".git/config", ".git", "prompts/.."):
        with pytest.raises(ProjectError, match="repository"):
            WorkTree(project.folder).with_files({path: b""})


def test_a_checkout_of_the_working_tree_has_its_uncommitted_changes(project):
    project.write("app/deleted.txt", "old")
    project.commit()
    (project.folder / "app/deleted.txt").unlink()
    project.write("app/untracked.txt", "new")
    edited = WorkTree(project.folder, Repo(project.folder)).with_files({"app/added.txt": b"new"})
    assert files_in(edited.checkout() / "app") == {"untracked.txt": b"new", "added.txt": b"new"}
