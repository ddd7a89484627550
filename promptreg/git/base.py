"""Finding the base: the commit that a change is compared with. docs/gate.md has the rules as a table."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from promptreg.core.errors import ProjectError
from promptreg.git.ci import default_branch_in_ci, github_event, runs_default_branch
from promptreg.git.repo import Repo, is_object_id

_FULL_ID_LENGTH = 40  # of a SHA-1 id; a SHA-256 id is longer


class Base(NamedTuple):
    """The commit that a change is compared with.

    `commit` is None when there is no base. `problem` then says why, unless the repository is simply new.
    """

    commit: str | None
    on_default_branch: bool = False
    problem: str = ""


class Push(NamedTuple):
    """One ref that is being pushed. `remote_commit` is the commit that it replaces, or None for a new ref."""

    commit: str
    remote: str
    remote_ref: str
    remote_commit: str | None


class _Branch(NamedTuple):
    """A branch's name, such as "main", and the best ref for it: the remote's, if there is one."""

    name: str
    ref: str


def find_base(repo: Repo, ref: str | None = None, push: Push | None = None) -> Base:
    """Return the base of a push, or else of the working tree. `ref` is the one given with --base."""
    head = push.commit if push else repo.commit("HEAD")
    merging = [] if push else _commits_being_merged(repo)
    if ref is not None:
        return _named_base(repo, ref, head, merging)
    if head is None:
        return Base(None, on_default_branch=True)
    from_ci = None if push else _ci_base(repo, head)
    if from_ci:
        return from_ci

    branch = push.remote_ref if push else _current_branch(repo)
    default = _default_branch(repo, push.remote if push else None, branch)
    if default is None:
        return Base(None, problem="the default branch is unknown; name it with --base")
    if branch == f"refs/heads/{default.name}":
        commit = _pushed_over(repo, push, default) if push else _last_published(repo, head, merging)
        return Base(commit, on_default_branch=True)

    base = _fork_point(repo, default.ref, head, *merging)
    # A detached checkout of the default branch's tip, as in CI, must not pass for an empty change.
    is_on_a_branch = branch is not None and branch.startswith("refs/heads/")
    return base._replace(on_default_branch=base.commit == head and not is_on_a_branch)


def is_shallow(repo: Repo) -> bool:
    """True if the clone has only a part of the history."""
    return (repo.common_dir / "shallow").exists()


def fetched_commit(repo: Repo, commit: str) -> str | None:
    """Return the id of a commit, which is fetched if the clone lacks it, or None if it cannot be had."""
    if is_object_id(commit) and not repo.commit(commit):
        depth = ["--depth=1"] if is_shallow(repo) else []
        _fetch(repo, depth, commit)
    return repo.commit(commit)


def _current_branch(repo: Repo) -> str | None:
    """Return the ref of the branch that is checked out, or None if HEAD is detached."""
    return repo.ask("symbolic-ref", "--quiet", "HEAD")


def _commits_being_merged(repo: Repo) -> list[str]:
    """Return the other parent of a merge that is under way, if there is one.

    The working tree already holds both parents then, so the base is that of the commit to come.
    """
    if not (repo.git_dir / "MERGE_HEAD").exists():
        return []
    commit = repo.commit("MERGE_HEAD")
    return [commit] if commit else []


def _pushed_over(repo: Repo, push: Push, default: _Branch) -> str | None:
    """Return the commit that a push to the default branch replaces, or the fork point if this clone lacks that."""
    if not push.remote_commit:
        return None
    return repo.commit(push.remote_commit) or repo.ask("merge-base", default.ref, push.commit)


def _last_published(repo: Repo, head: str, merging: list[str]) -> str:
    """Return the last commit that the default branch shares with its upstream, or the head if it has no upstream."""
    shared = repo.ask("merge-base", "@{upstream}", head, *merging)
    if shared:
        return shared
    # A revert brings its own baseline along, so it never looks stale. Only its parent shows what it changed.
    subject = repo.run("log", "-1", "--no-show-signature", "--format=%s", head)
    if subject.startswith(("Revert ", "Reapply ")):
        return repo.commit(f"{head}^") or head
    return head


def _named_base(repo: Repo, ref: str, head: str | None, merging: list[str]) -> Base:
    """Return the base for --base. A shallow clone may still be able to fetch a ref that it does not know."""
    if not repo.commit(ref) and not is_shallow(repo):
        raise ProjectError(f'--base: git knows no commit "{ref}". Check the name, or fetch it.')
    if head is None:
        return Base(None, on_default_branch=True)
    on_default_branch = runs_default_branch() or _is_default_branch_checked_out(repo)
    return _fork_point(repo, ref, head, *merging)._replace(on_default_branch=on_default_branch)


def _is_default_branch_checked_out(repo: Repo) -> bool:
    branch = _current_branch(repo)
    default = _default_branch(repo, None, branch)
    return default is not None and branch == f"refs/heads/{default.name}"


def _default_branch(repo: Repo, remote: str | None, current: str | None) -> _Branch | None:
    """Return the default branch: the one that a remote or CI names, one with a usual name, or the only one."""
    refs = _branch_refs(repo)
    known_remotes = sorted({ref.split("/")[2] for ref in refs if ref.startswith("refs/remotes/")})
    remote_prefixes = [f"refs/remotes/{name}/" for name in (remote, "origin", *known_remotes) if name in known_remotes]
    for prefix in remote_prefixes:
        target = refs.get(f"{prefix}HEAD")
        if target:
            return _Branch(target.removeprefix(prefix), target)

    named_by_ci = default_branch_in_ci()
    names = [named_by_ci] if named_by_ci else _usual_default_names(repo)
    for name in names:
        for prefix in (*remote_prefixes, "refs/heads/"):
            if prefix + name in refs:
                return _Branch(name, prefix + name)
    if named_by_ci:
        return _Branch(named_by_ci, f"origin/{named_by_ci}")

    local_branches = [ref for ref in refs if ref.startswith("refs/heads/")]
    if current and local_branches == [current] and not is_shallow(repo):
        return _Branch(current.removeprefix("refs/heads/"), current)
    return None


def _branch_refs(repo: Repo) -> dict[str, str]:
    """Return each local and remote branch's ref, with the ref that it points to if it is symbolic, or else ""."""
    listing = repo.run("for-each-ref", "--format=%(refname) %(symref)", "refs/heads", "refs/remotes")
    refs = {}
    for line in listing.splitlines():
        ref, _, target = line.partition(" ")
        refs[ref] = target
    return refs


def _usual_default_names(repo: Repo) -> Iterator[str]:
    """Yield the names that a default branch may have. Git's config is read only if the caller gets that far."""
    yield from ("main", "master", "trunk")
    configured = repo.ask("config", "init.defaultBranch")
    if configured:
        yield configured


def _ci_base(repo: Repo, head: str) -> Base | None:
    """Return the base that GitHub Actions or GitLab CI names, or None if neither names one."""
    env = os.environ
    target_branch = env.get("GITHUB_BASE_REF")
    if target_branch:
        return _pull_request_base(repo, head, target_branch)
    # GitLab names the target's commit only where it checks out the merged result. Elsewhere it names the fork point.
    merge_request_base = env.get("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") or env.get("CI_MERGE_REQUEST_DIFF_BASE_SHA")
    commit = github_event("merge_group", "base_sha") or merge_request_base
    if commit:
        return _base_at(repo, commit)
    if runs_default_branch():
        before_push = github_event("before") or env.get("CI_COMMIT_BEFORE_SHA")
        commit = before_push if before_push and is_object_id(before_push) else head
        return _base_at(repo, commit)._replace(on_default_branch=True)
    return None


def _pull_request_base(repo: Repo, head: str, target_branch: str) -> Base:
    """Return the base of a pull request on GitHub.

    GitHub checks out a merge of its own making, whose first parent is the base. The event's base.sha can lag behind
    that. A workflow may check out the branch's own tip instead, which may be a merge too.
    """
    header = repo.run("cat-file", "commit", head).partition("\n\n")[0]
    parents = [line.split()[1] for line in header.split("\n") if line.startswith("parent ")]
    is_the_events_commit = head == os.environ.get("GITHUB_SHA", head)
    is_the_branch_tip = head == github_event("pull_request", "head", "sha")
    if len(parents) == 2 and is_the_events_commit and not is_the_branch_tip:
        return _base_at(repo, parents[0])
    return _fork_point(repo, f"origin/{target_branch}", head)


def _base_at(repo: Repo, commit: str) -> Base:
    """Return this very commit as the base, and fetch it if the clone lacks it."""
    found = fetched_commit(repo, commit)
    if not found:
        return Base(None, problem=f"the base commit {commit[:12]} could not be fetched")
    return Base(found)


def _fork_point(repo: Repo, ref: str, head: str, *merging: str) -> Base:
    """Return the commit where the head left `ref`. A shallow clone is deepened until it has that commit."""
    commit = _merge_base(repo, ref, head, *merging)
    if commit is None and is_shallow(repo):
        refspec = _refspec(ref)
        for depth in ("--depth=100", "--unshallow"):
            if not _fetch(repo, [depth], refspec, head):
                _fetch(repo, [depth], refspec)  # the head may never have been pushed
            commit = _merge_base(repo, ref, head, *merging)
            if commit:
                break
    if not commit:
        return Base(None, problem=f"no commit in common with {ref} was found")
    return Base(commit)


def _merge_base(repo: Repo, ref: str, head: str, *merging: str) -> str | None:
    tip = repo.commit(ref) or repo.commit(f"origin/{ref}")
    if tip is None or tip == head:
        return tip
    return repo.ask("merge-base", tip, head, *merging)


def _refspec(ref: str) -> str:
    """Return what `git fetch` must be given to get a commit or a branch from origin."""
    if len(ref) >= _FULL_ID_LENGTH and is_object_id(ref):
        return ref
    branch = ref.removeprefix("refs/remotes/").removeprefix("refs/heads/").removeprefix("origin/")
    return f"+refs/heads/{branch}:refs/remotes/origin/{branch}"


def _fetch(repo: Repo, flags: list[str], *refspecs: str) -> bool:
    """Fetch from origin, and return whether that worked."""
    return repo.ask("fetch", "--quiet", "--no-tags", *flags, "origin", *refspecs) is not None
