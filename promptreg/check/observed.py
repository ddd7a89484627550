"""What a report says of the files that an app, or the code behind a model, was seen to open."""

import re
from collections.abc import Iterable, Iterator

from msgspec import UNSET, structs

from promptreg.check.planning.ignored import notes_on_ignored
from promptreg.check.planning.plan import PromptPlan
from promptreg.core.code import CODE_SUFFIX
from promptreg.core.data import digest
from promptreg.core.formats.run import Note, PromptResult
from promptreg.core.text import listing
from promptreg.engine.models import ModelPool
from promptreg.git.left_out import leave_out, modified_since
from promptreg.project.footprint import Footprint
from promptreg.project.project import Project

# Code, but for installed packages and TypeScript's declarations, which are read and never run.
_CODE = re.compile(rf"(?!.*(node_modules|site-packages)/|.*\.d\.ts$).*{CODE_SUFFIX}")
# Files that may hold a prompt, but for those of installed packages and in hidden folders.
_WORDING = re.compile(
    r"(?!.*(node_modules|site-packages|\.egg-info)/|(.*/)?\.).*\.(txt|md|j2|jinja2?|hbs|prompty?|ya?ml)"
)


def with_what_it_opened(result: PromptResult, prompt: PromptPlan, pool: ModelPool, *, blessing: bool) -> PromptResult:
    """Add to a result the files that its code used though nothing said so, and the notes on what it read and wrote."""
    head = pool.head
    assert prompt.subject
    model = prompt.subject.model
    uses: set[str] = set()
    notes: list[Note] = []
    for footprint in head.footprints(prompt.name, model):
        used = footprint.unforeseen()
        if footprint is head.model_footprint(model):
            used = _with_those_of_cached_answers(used, pool, model)
        uses.update(used)
        notes += _unwatched_notes(head, [path for path in used if not footprint.was_seen(path)])
        notes += _written_notes(head, footprint)
        if blessing:
            notes += notes_on_ignored(_ignored_wording(head, footprint))
        if prompt.edited_code or head.tree.commit:
            notes += _built_notes(head, footprint, prompt.name)
    return structs.replace(result, uses=_from_project(head, uses) or UNSET, notes=result.notes + notes)


def _with_those_of_cached_answers(used: list[str], pool: ModelPool, model: str) -> list[str]:
    """Add what a model's code used when it gave the answers that are cached, since it does not run for those."""
    if not pool.is_open(pool.head, model):
        return used
    key = digest("uses", pool.connection(pool.head, model).key)
    all_used = sorted({*used, *(pool.cache.get(key, list[str]) or [])})
    pool.cache.put(key, all_used, None)
    return all_used


def _unwatched_notes(head: Project, paths: list[str]) -> Iterator[Note]:
    if paths:
        remedy = "Add that to its `watch`, so that no edit there goes unseen."
        text = f"Its code was seen to use {listing(_from_project(head, paths), 5)}. {remedy}"
        yield Note(level="review", kind="unwatched", text=text)


def _written_notes(head: Project, footprint: Footprint) -> Iterator[Note]:
    """Yield a note on its files that changed during the run, and leave out from now on those that it wrote itself."""
    started = footprint.observation.started
    repo = head.tree.repo
    if not started or not repo or head.tree.commit:
        return
    changed = list(filter(footprint.has, modified_since(repo, started)))
    if not changed:
        return
    leave_out(repo, footprint.observation.opened(repo.top).written.intersection(changed))
    remedy = "If it writes that itself, have git ignore it, or each run will call for the next."
    text = f"{listing(_from_project(head, changed), 5)} changed while it ran. {remedy}"
    yield Note(level="info", kind="files", text=text)


def _ignored_wording(head: Project, footprint: Footprint) -> list[str]:
    """Return the files that it read, that may hold a prompt, and that git does not see. No edit of them runs it."""
    if not footprint.observation.started:
        return []
    top = head.tree.top
    opened = footprint.observation.opened(top)
    untracked = opened.read.difference(head.tree.object_ids(), opened.written)
    return sorted(path for path in filter(_WORDING.fullmatch, untracked) if (top / path).is_file())


def _built_notes(head: Project, footprint: Footprint, name: str) -> Iterator[Note]:
    """Yield a note on code that it ran, and that was built before the run, such as a workspace's `dist`."""
    started = footprint.observation.started
    if not started:
        return
    top = head.tree.top
    app = head.config.apps.get(name)
    named = map(head.in_tree, [*app.command, *app.start] if app else [])  # these have a note of their own
    untracked = footprint.observation.opened(top).read.difference(head.tree.object_ids(), named)
    built = []
    for path in sorted(filter(_CODE.fullmatch, untracked)):
        file = top / path
        if file.is_file() and file.resolve() == file and file.stat().st_mtime_ns < started:
            built.append(path)
    if built:
        problem = f"It runs {listing(_from_project(head, built), 3)}, which git does not track."
        text = f"{problem} An edit of the sources is tested only once they are built again, and there is no old side."
        yield Note(level="review", kind="recorded", text=text)


def _from_project(head: Project, paths: Iterable[str]) -> list[str]:
    """Return paths of the tree as `watch` takes them, from the project's folder. A folder keeps its last slash."""
    relative = []
    for path in sorted(paths):
        slash = "/" if path.endswith("/") else ""
        relative.append(head.in_project(path) + slash)
    return relative
