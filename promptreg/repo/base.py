"""Finding the commit that a change is compared with."""

import itertools
import os
from typing import NamedTuple

from promptreg.errors import ProjectError
from promptreg.repo.ci import github_event, is_commit_id, runs_default_branch, told_default_branch
from promptreg.repo.git import Repo


class Base(NamedTuple):
    """`commit` is None when there is no base; `problem` then says why, unless the repository is simply new."""

    commit: str | None
    on_default_branch: bool = False
    problem: str = ""


class Push(NamedTuple):
    """One ref that is being pushed."""

    commit: str
    remote: str
    remote_ref: str
    remote_commit: str | None


def find_base(repo: Repo, ref: str | None = None, push: Push | None = None) -> Base:
    head = push.commit if push else repo.commit("HEAD")
    # During a merge the working tree already holds both parents, so the base is that of the commit to come.
    is_merging = not push and (repo.git_dir / "MERGE_HEAD").exists()
    merging = list(filter(None, [repo.commit("MERGE_HEAD")])) if is_merging else []
    if ref is not None:
        return _named_base(repo, ref, head, merging)
    if head is None:
        return Base(None, on_default_branch=True)
    if push is None and (from_ci := _ci_base(repo, head)):
        return from_ci
    remote = push.remote if push else None
    branch = push.remote_ref if push else repo.ask("symbolic-ref", "--quiet", "HEAD")
    default, default_ref = _default_branch(repo, remote, branch)
    if default is None:
        return Base(None, problem="the default branch is unknown; name it with --base")
    if branch != f"refs/heads/{default}":
        base = _fork_point(repo, default_ref, head, *merging)
        # A detached checkout of the default branch's tip, as in CI, must not pass for an empty change.
        return base._replace(on_default_branch=base.commit == head and not (branch or "").startswith("refs/heads/"))
    if push:
        over = push.remote_commit and (repo.commit(push.remote_commit) or repo.ask("merge-base", default_ref, head))
        return Base(over or None, on_default_branch=True)
    upstream = repo.ask("merge-base", "@{upstream}", head, *merging)
    # A revert brings its own baseline along, so it never looks stale. With no upstream, its parent is all there is.
    is_revert = not upstream and repo.run("log", "-1", "--no-show-signature", "--format=%s", head).startswith(
        ("Revert ", "Reapply ")
    )
    return Base(upstream or (is_revert and repo.commit(f"{head}^")) or head, on_default_branch=True)


def _named_base(repo: Repo, ref: str, head: str | None, merging: list[str]) -> Base:
    if not repo.commit(ref) and not is_shallow(repo):
        raise ProjectError(f'--base: git knows no commit "{ref}". Check the name, or fetch it.')
    if head is None:
        return Base(None, on_default_branch=True)
    branch = repo.ask("symbolic-ref", "--quiet", "HEAD")
    on_default = runs_default_branch() or branch == f"refs/heads/{_default_branch(repo, None, branch)[0]}"
    return _fork_point(repo, ref, head, *merging)._replace(on_default_branch=on_default)


def _default_branch(repo: Repo, remote: str | None, current: str | None) -> tuple[str | None, str]:
    """The default branch's name and the best ref for it: the remote's, if there is one."""
    listing = repo.run("for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes")
    refs = dict(line.partition(" ")[::2] for line in listing.splitlines())
    known = sorted({name.split("/")[2] for name in refs if name.startswith("refs/remotes/")})
    places = [f"refs/remotes/{name}/" for name in (remote, "origin", *known) if name in known]
    for place in places:
        target = refs.get(f"{place}HEAD")
        if target:
            return target.removeprefix(place), target
    told = told_default_branch()
    configured = map(repo.ask, ["config"], ["init.defaultBranch"])  # asked only if it comes to that
    for name in [told] if told else itertools.chain(["main", "master", "trunk"], configured):
        for place in (*places, "refs/heads/"):
            if f"{place}{name}" in refs:
                return name, f"{place}{name}"
    if told:
        return told, f"origin/{told}"
    if current and [name for name in refs if name.startswith("refs/heads/")] == [current] and not is_shallow(repo):
        return current.removeprefix("refs/heads/"), current
    return None, ""


def _ci_base(repo: Repo, head: str) -> Base | None:
    env = os.environ
    target = env.get("GITHUB_BASE_REF")
    if target:
        # The checkout is a merge whose first parent is the base. The event's own base.sha can lag behind it.
        header = repo.run("cat-file", "commit", head).partition("\n\n")[0]
        parents = [line.split()[1] for line in header.split("\n") if line.startswith("parent ")]
        if len(parents) == 2 and head == env.get("GITHUB_SHA", head) != github_event("pull_request", "head", "sha"):
            return _exact(repo, parents[0])
        return _fork_point(repo, f"origin/{target}", head)
    # Only where GitLab checks out the merged result does it name the target's commit. Else the fork point is the base.
    merge_request = env.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") or env.get("CI_MERGE_REQUEST_DIFF_BASE_SHA")
    commit = github_event("merge_group", "base_sha") or merge_request
    if commit:
        return _exact(repo, commit)
    if runs_default_branch():
        before = github_event("before") or env.get("CI_COMMIT_BEFORE_SHA")
        return _exact(repo, before if before and is_commit_id(before) else head)._replace(on_default_branch=True)
    return None


def _exact(repo: Repo, commit: str) -> Base:
    if is_commit_id(commit) and not repo.commit(commit):
        repo.ask("fetch", "--quiet", "--no-tags", *(["--depth=1"] if is_shallow(repo) else []), "origin", commit)
    fetched = repo.commit(commit)
    return Base(fetched, problem="" if fetched else f"the base commit {commit[:12]} could not be fetched")


def _fork_point(repo: Repo, ref: str, head: str, *merging: str) -> Base:
    def look() -> str | None:
        tip = repo.commit(ref) or repo.commit(f"origin/{ref}")
        return repo.ask("merge-base", tip, head, *merging) if tip and tip != head else tip

    commit = look()
    if commit is None and is_shallow(repo):
        branch = ref.removeprefix("refs/remotes/").removeprefix("refs/heads/").removeprefix("origin/")
        wanted = ref if len(ref) >= 40 and is_commit_id(ref) else f"+refs/heads/{branch}:refs/remotes/origin/{branch}"
        for depth in ("--depth=100", "--unshallow"):
            if repo.ask("fetch", "--quiet", "--no-tags", depth, "origin", wanted, head) is None:
                repo.ask("fetch", "--quiet", "--no-tags", depth, "origin", wanted)  # the head may be unpushed
            commit = look()
            if commit:
                break
    return Base(commit, problem="" if commit else f"no commit in common with {ref} was found")


def is_shallow(repo: Repo) -> bool:
    return (repo.common_dir / "shallow").exists()
