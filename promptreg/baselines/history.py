"""A prompt's earlier baselines, from git."""

import os
from collections.abc import Iterator
from typing import NamedTuple

from promptreg.baselines.files import baseline_path, read_baseline
from promptreg.errors import ProjectError, suggest
from promptreg.formats.baseline import Baseline, parse
from promptreg.formats.stored import DamagedError
from promptreg.project.project import Project


class Blessing(NamedTuple):
    """`commit` is None for a baseline that is not committed yet."""

    baseline: Baseline
    commit: str | None = None
    date: str = ""
    subject: str = ""


def history(project: Project, prompt: str, model: str | None = None) -> list[Blessing]:
    """Newest first, across renames."""
    committed = list(_committed(project, project.in_tree(baseline_path(project, prompt, model))))
    current = read_baseline(project, prompt, model)
    return (
        [Blessing(current), *committed]
        if current and not (committed and committed[0].baseline == current)
        else committed
    )


def _committed(project: Project, path: str) -> Iterator[Blessing]:
    repo = project.tree.repo
    assert repo
    shape = ("--format=%x01%H %cs %s", "--raw", "--no-abbrev", "-z", "--no-show-signature", "--diff-merges=combined")
    log = repo.ask("log", "--follow", *shape, project.tree.commit or "HEAD", "--", f":(literal){path}") or ""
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


def find_version(project: Project, prompt: str, version: str, model: str | None = None) -> Baseline:
    versions = {blessing.baseline.version: blessing.baseline for blessing in reversed(history(project, prompt, model))}
    if version not in versions:
        raise ProjectError(f"{prompt} has no version {version} in this clone's history. {suggest('', versions)}")
    return versions[version]
