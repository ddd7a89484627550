"""A prompt's earlier baselines, read from git's history."""

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from promptreg.baselines.files import baseline_path, read_baseline
from promptreg.baselines.outline import Logged, outline_of
from promptreg.core.errors import ProjectError, suggest
from promptreg.core.formats.baseline import Baseline, parse
from promptreg.core.formats.stored import DamagedError
from promptreg.git.base import find_base
from promptreg.git.repo import is_object_id
from promptreg.project.project import Project

# With these flags, git writes for each commit: \x01 ID DATE SUBJECT \0 :MODES OLD_BLOBS NEW_BLOB STATUS \0 PATHS
_LOG_FLAGS = ("--format=%x01%H %cs %s", "--raw", "--no-abbrev", "-z", "--no-show-signature", "--diff-merges=combined")


class Blessing(NamedTuple):
    """A baseline, and the commit that wrote it. `blob` is git's id of the file."""

    baseline: Baseline
    commit: str
    date: str
    subject: str
    blob: str


def committed(
    project: Project, prompt: str, model: str | None, *, changing: str = "", most: int | None = None
) -> Iterator[Blessing]:
    """Yield a prompt's committed baselines one at a time, newest first and across renames.

    `changing` keeps only the commits that changed a line which matches it. `most` limits the number of commits.
    """
    repo = project.tree.repo
    assert repo
    path = baseline_path(project, prompt, model)
    flags = ["--follow", *_LOG_FLAGS]
    if changing:
        flags.append(f"-G{changing}")
    if most:
        flags.append(f"--max-count={most}")
    log = repo.ask("log", *flags, project.tree.commit or "HEAD", "--", f":(literal){project.in_tree(path)}") or ""
    for entry in log.split("\x01")[1:]:
        header, _, change = entry.partition("\0")
        commit, date, subject = header.split(" ", 2)
        blob = _new_blob(change)
        if not blob:
            continue
        try:
            baseline = parse(repo.blob(blob), path)
        except DamagedError:
            continue  # a conflict that was committed is no version
        printable_subject = os.fsencode(subject).decode(errors="replace")
        yield Blessing(baseline, commit, date, printable_subject, blob)


def _new_blob(change: str) -> str | None:
    """Return the file's id after a commit, or None if the commit deleted the file or shows no change of it."""
    fields = change.strip("\0\n").partition("\0")[0].split()
    if len(fields) < 2:
        return None
    blob = fields[-2]
    return blob if is_object_id(blob) else None


def logged(project: Project, prompt: str, model: str | None = None, *, most: int | None = None) -> list[Logged]:
    """Return a prompt's log, newest first. It starts with today's baseline if that is not committed yet."""
    entries = []
    for blessing in committed(project, prompt, model, most=most):
        outline = outline_of(blessing.baseline)
        entries.append(Logged(outline, blessing.commit, blessing.date, blessing.subject, blessing.blob))
    current = read_baseline(project, prompt, model)
    if not current:
        return entries
    is_committed = bool(entries) and current == whole(project, prompt, model, entries[0])
    return entries if is_committed else [Logged(outline_of(current)), *entries]


def whole(project: Project, prompt: str, model: str | None, entry: Logged) -> Baseline:
    """Return the whole baseline that an entry of the log outlines."""
    repo = project.tree.repo
    assert repo
    path = baseline_path(project, prompt, model)
    content = repo.blob(entry.blob) if entry.blob else project.read(path)
    return parse(content or b"", path)


def by_version(project: Project, entries: Sequence[Logged]) -> dict[str, Logged]:
    """Return the entry of the log that each version names, which is usually the newest with that version.

    Two branches may each bless the same version. It then names the baseline that later ones were derived from. Format 1
    does not say which that was, so there it names the one that was committed on the default branch.
    """
    ranked = list(reversed(entries))  # of the entries with one version, the last in this list wins
    if _has_rival_versions(entries):
        lineage = _lineage(entries)
        mainline = _mainline(project)
        ranked.sort(key=lambda entry: (entry.baseline.fingerprint in lineage, entry.commit in mainline))
    return {entry.baseline.version: entry for entry in ranked}


def _has_rival_versions(entries: Sequence[Logged]) -> bool:
    """True if some version was blessed with two different prompts or models."""
    versions = {entry.baseline.version for entry in entries}
    contents = {(entry.baseline.version, entry.baseline.tested) for entry in entries}
    return len(contents) > len(versions)


def _lineage(entries: Sequence[Logged]) -> set[str]:
    """Return the fingerprints of the newest baseline and of all those that it was derived from."""
    follows = {entry.baseline.fingerprint: entry.baseline.follows for entry in reversed(entries)}
    lineage = set()
    fingerprint = entries[0].baseline.fingerprint
    while fingerprint in follows and fingerprint not in lineage:
        lineage.add(fingerprint)
        fingerprint = follows[fingerprint]
    return lineage


def _mainline(project: Project) -> set[str]:
    """Return the commits that were made on the default branch itself, and not merged into it."""
    repo = project.tree.repo
    assert repo
    tip = find_base(repo).commit or "HEAD"
    commits = repo.ask("rev-list", "--first-parent", tip) or ""
    return set(commits.split())


def one_each(project: Project, entries: list[Logged]) -> list[Logged]:
    """Return one entry of the log for each version, oldest first."""
    named = by_version(project, entries)
    return [entry for entry in reversed(entries) if named[entry.baseline.version] is entry]


def find_version(project: Project, prompt: str, version: str, model: str | None = None) -> Baseline:
    """Return the baseline that a version names, or raise ProjectError with the versions that there are."""
    versions = by_version(project, logged(project, prompt, model))
    if version not in versions:
        raise ProjectError(f"{prompt} has no version {version} in this clone's history. {suggest('', versions)}")
    return whole(project, prompt, model, versions[version])
