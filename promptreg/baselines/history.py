"""A prompt's earlier baselines, from git."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from promptreg.baselines.files import baseline_path, read_baseline
from promptreg.errors import ProjectError, suggest
from promptreg.formats.baseline import Baseline, parse
from promptreg.formats.stored import DamagedError
from promptreg.project.project import Project
from promptreg.repo.base import find_base


class Blessing(NamedTuple):
    """`commit` is None for a baseline that is not committed yet."""

    baseline: Baseline
    commit: str | None = None
    date: str = ""
    subject: str = ""


def history(project: Project, prompt: str, model: str | None = None) -> list[Blessing]:
    """Newest first, across renames."""
    earlier, current = list(committed(project, prompt, model)), read_baseline(project, prompt, model)
    return [Blessing(current), *earlier] if current and not (earlier and earlier[0].baseline == current) else earlier


def committed(project: Project, prompt: str, model: str | None, *, changing: str = "") -> Iterator[Blessing]:
    """With `changing`, only those whose commit changed a line that matches it."""
    repo, path = project.tree.repo, project.in_tree(baseline_path(project, prompt, model))
    assert repo
    shape = ("--format=%x01%H %cs %s", "--raw", "--no-abbrev", "-z", "--no-show-signature", "--diff-merges=combined")
    log = (
        repo.ask(
            "log",
            "--follow",
            *shape,
            *([f"-G{changing}"] if changing else []),
            project.tree.commit or "HEAD",
            "--",
            f":(literal){path}",
        )
        or ""
    )
    for entry in log.split("\x01")[1:]:
        header, _, change = entry.partition("\0")
        commit, date, subject = header.split(" ", 2)
        blob = change.strip("\0\n").partition("\0")[0].split()[-2:-1]
        if blob and blob[0].strip("0"):
            try:
                baseline = parse(repo.blob(blob[0]), path)
            except DamagedError:
                continue  # a conflict that was committed is no version
            yield Blessing(baseline, commit, date, os.fsencode(subject).decode(errors="replace"))


def versions_of(project: Project, blessings: list[Blessing]) -> dict[str, Baseline]:
    """Two branches may each bless one version. It names the baseline that later ones were derived from.

    Format 1 does not say which that was, so there it names the one that was committed on the default branch.
    """
    ranked = blessings[::-1]
    if len({(blessing.baseline.version, blessing.baseline.tested) for blessing in ranked}) > len(
        {blessing.baseline.version for blessing in ranked}
    ):
        repo = project.tree.repo
        assert repo
        mainline = set((repo.ask("rev-list", "--first-parent", find_base(repo).commit or "HEAD") or "").split())
        by_fingerprint, line = {blessing.baseline.fingerprint: blessing.baseline for blessing in ranked}, []
        baseline: Baseline | None = blessings[0].baseline
        while baseline and by_fingerprint.pop(baseline.fingerprint, None):
            line.append(baseline.fingerprint)
            baseline = by_fingerprint.get(baseline.follows)
        ranked.sort(key=lambda blessing: (blessing.baseline.fingerprint in line, blessing.commit in mainline))
    return {blessing.baseline.version: blessing.baseline for blessing in ranked}


def find_version(project: Project, prompt: str, version: str, model: str | None = None) -> Baseline:
    versions = versions_of(project, history(project, prompt, model))
    if version not in versions:
        raise ProjectError(f"{prompt} has no version {version} in this clone's history. {suggest('', versions)}")
    return versions[version]
