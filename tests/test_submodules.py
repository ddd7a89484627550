"""A submodule's files count like any others, in the working tree, at the base and in the hook."""

import pytest
from projects import Project
from test_unseen_edits import regresses_against_the_old_side, with_app, with_files


@pytest.fixture
def library(tmp_path, monkeypatch):
    """A repository to use as a submodule."""
    monkeypatch.setenv("GIT_ALLOW_PROTOCOL", "file")
    library = Project(tmp_path / "library", None)
    library.git("init", "-q", "-b", "main")
    library.write("word", "right")
    library.write("order.txt", "Be helpful. {{ input }}")
    library.write("main.py", "import os\nrun = lambda _: open(os.path.dirname(__file__) + '/word').read()")
    library.commit()
    return library


def add_submodule(project, library, path):
    project.git("submodule", "add", "-q", f"file://{library.folder}", path)


def bump(project, library, path, word="wrong", prompt="BAD"):
    library.write("word", word)
    library.write("order.txt", f"{prompt} {{{{ input }}}}")
    library.commit()
    project.git("-C", path, "pull", "-q")
    project.commit()


def in_an_entry(project, library):
    add_submodule(project, library, "app/data")
    (project.folder / "prompts/order.yaml").unlink()
    project.configure(prompts={"order": {"file": "app/data/order.txt"}}, samples=1)
    return with_files(project, {})


def in_a_watched_folder(project, library):
    add_submodule(project, library, "app/data")
    return with_app(project, {}, command=["sh", "-c", "cat app/data/w*"], watch=["app"])


def as_the_function(project, library):
    add_submodule(project, library, "app/data")
    return with_app(project, {}, function="app/data/main.py", watch=["app/data"])


@pytest.mark.parametrize("use", [in_an_entry, in_a_watched_folder, as_the_function])
def test_a_bumped_submodule_regresses(project, library, use):
    bump(use(project, library).release(), library, "app/data")
    assert regresses_against_the_old_side(project)


def test_a_bumped_submodule_in_the_prompts_folder_runs_its_prompt(project, library):
    library.git("rm", "-q", "word", "main.py")
    library.commit()
    add_submodule(project, library, "prompts/shared")
    project.cases("a", prompt="shared/order")
    project.release().write("prompts/shared/order.txt", "BAD {{ input }}")
    assert project.check(code=1).prompts == ["shared/order"]


def test_a_shallow_clone_fetches_the_submodules_old_commit(project, library):
    bump(in_a_watched_folder(project, library).release(), library, "app/data")
    project.add_remote()
    project.git("push", "-q", "origin", "change")
    flags = ["--branch=change", "--recurse-submodules", "--shallow-submodules"]
    assert regresses_against_the_old_side(project.clone("clone", *flags))


@pytest.mark.parametrize("use", [in_an_entry, in_a_watched_folder])
def test_the_hook_lets_a_good_bump_pass_from_a_linked_worktree(project, library, use):
    use(project, library).release().add_remote()
    project.run("hook", "install", code=0)
    worktree = Project(project.folder.parent / "worktree", project.server)
    project.git("worktree", "add", "-q", str(worktree.folder))
    worktree.git("submodule", "update", "-q", "--init", "--remote")
    worktree.git("-C", "app/data", "switch", "-q", "main")
    bump(worktree, library, "app/data", word="right again", prompt="Be kind.")
    pushed = worktree.git("push", "origin", "HEAD", check=False)
    assert (pushed.code, "1 passed" in pushed.out) == (0, True), pushed.out
