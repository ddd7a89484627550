"""A prompt's earlier baselines, from git."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from promptreg.baselines.files import baseline_path, read_baseline
from promptreg.baselines.outline import Logged, Outline, outline
from promptreg.errors import ProjectError, suggest
from promptreg.formats.baseline import Baseline, parse
from promptreg.formats.stored import DamagedError
from promptreg.project.project import Project
from promptreg.repo.base import find_base
from promptreg.repo.blobs import read_blobs
from promptreg.repo.memo import Memo


class Blessing(NamedTuple):
    baseline: Baseline
    commit: str


class _Change(NamedTuple):
    commit: str
    date: str
    subject: str
    blob: str


def committed(project: Project, prompt: str, model: str | None, *, changing: str = "") -> Iterator[Blessing]:
    """Whole, one at a time. With `changing`, only those whose commit changed a line that matches it."""
    repo = project.tree.repo
    path = baseline_path(project, prompt, model)
    assert repo
    for commit, _, _, blob in _changes(project, path, *([f"-G{changing}"] if changing else [])):
        try:
            baseline = parse(repo.blob(blob), path)
        except DamagedError:
            continue  # a conflict that was committed is no version
        yield Blessing(baseline, commit)


def logged(
    project: Project, prompt: str, model: str | None = None, *, most: int | None = None, with_tokens: bool = False
) -> list[Logged]:
    """Newest first and across renames, in outlines, which take little time and memory. `most` counts commits."""
    path = baseline_path(project, prompt, model)
    changes = list(_changes(project, path, *([f"--max-count={most}"] if most else [])))
    outlines = _outlines(project, path, [change.blob for change in changes], with_tokens)
    earlier = [Logged(outlines[change.blob], *change) for change in changes if change.blob in outlines]
    baseline = read_baseline(project, prompt, model)
    if not baseline or (earlier and baseline == whole(project, prompt, model, earlier[0])):
        return earlier
    return [Logged(outline(project.read(path) or b"", path, with_tokens=with_tokens)), *earlier]


def _outlines(project: Project, path: str, blobs: list[str], with_tokens: bool) -> dict[str, Outline]:
    """By blob. One never changes, so each is read once in a clone. A damaged one has no outline."""
    assert project.tree.repo
    memo = Memo(project.tree.repo, "priced-outlines" if with_tokens else "outlines", project.in_tree(path), Outline)
    known = memo.read()
    new = [blob for blob in blobs if blob not in known]
    if new:
        for blob, content in zip(new, read_blobs(project.tree.repo, new), strict=True):
            with contextlib.suppress(DamagedError):
                known[blob] = outline(content, path, with_tokens=with_tokens)
        memo.write(known)
    return known


def whole(project: Project, prompt: str, model: str | None, entry: Logged) -> Baseline:
    repo = project.tree.repo
    path = baseline_path(project, prompt, model)
    assert repo
    return parse(repo.blob(entry.blob) if entry.blob else project.read(path) or b"", path)


def _changes(project: Project, path: str, *limits: str) -> Iterator[_Change]:
    assert project.tree.repo
    shape = ("--format=%x01%H %cs %s", "--raw", "--no-abbrev", "-z", "--no-show-signature", "--diff-merges=combined")
    where = (project.tree.commit or "HEAD", "--", f":(literal){project.in_tree(path)}")
    for entry in (project.tree.repo.ask("log", "--follow", *shape, *limits, *where) or "").split("\x01")[1:]:
        header, _, change = entry.partition("\0")
        commit, date, subject = header.split(" ", 2)
        blob = change.strip("\0\n").partition("\0")[0].split()[-2:-1]
        if blob and blob[0].strip("0"):
            yield _Change(commit, date, os.fsencode(subject).decode(errors="replace"), blob[0])


def by_version(project: Project, blessings: Sequence[Logged]) -> dict[str, Logged]:
    """Two branches may each bless one version. It names the baseline that later ones were derived from.

    Format 1 does not say which that was, so there it names the one that was committed on the default branch.
    """
    ranked = [*reversed(blessings)]
    if len({(blessing.baseline.version, blessing.baseline.tested) for blessing in ranked}) > len(
        {blessing.baseline.version for blessing in ranked}
    ):
        repo = project.tree.repo
        assert repo
        mainline = set((repo.ask("rev-list", "--first-parent", find_base(repo).commit or "HEAD") or "").split())
        follows = {blessing.baseline.fingerprint: blessing.baseline.follows for blessing in ranked}
        line = set()
        link = blessings[0].baseline.fingerprint
        while link in follows:
            line.add(link)
            link = follows.pop(link)
        ranked.sort(key=lambda blessing: (blessing.baseline.fingerprint in line, blessing.commit in mainline))
    return {blessing.baseline.version: blessing for blessing in ranked}


def one_each(project: Project, entries: list[Logged]) -> list[Logged]:
    """The entry that each version names, oldest first."""
    named = by_version(project, entries)
    return [entry for entry in reversed(entries) if named[entry.baseline.version] is entry]


def find_version(project: Project, prompt: str, version: str, model: str | None = None) -> Baseline:
    versions = by_version(project, logged(project, prompt, model))
    if version not in versions:
        raise ProjectError(f"{prompt} has no version {version} in this clone's history. {suggest('', versions)}")
    return whole(project, prompt, model, versions[version])
