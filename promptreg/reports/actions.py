"""GitHub Actions' annotations and step outputs."""

import posixpath
from collections.abc import Iterator

from promptreg.core.formats.run import Run
from promptreg.core.text import clip
from promptreg.reports import cause_text
from promptreg.reports.advice import from_folder
from promptreg.reports.causes import find_causes
from promptreg.reports.escape import visible
from promptreg.reports.rows import all_cases, notes_of

_MOST_ANNOTATIONS = 10  # GitHub shows no more of each level, for one step of a job


def annotations(run: Run) -> list[str]:
    """The workflow commands that mark the causes, the guilty lines and the notes to review."""
    errors = list(_errors(run))
    warnings = [_command("warning", note.text, title=about or "promptreg") for about, note in notes_of(run, "review")]
    return errors[:_MOST_ANNOTATIONS] + warnings[:_MOST_ANNOTATIONS]


def warning(message: str) -> str:
    return _command("warning", message, title="promptreg")


def outputs(run: Run) -> str:
    """The lines for the file that GITHUB_OUTPUT names."""
    statuses = [case.status for case in all_cases(run)]
    values = {
        "verdict": run.verdict,
        "cases": len(statuses),
        "regressed": statuses.count("regressed"),
        "calls": run.calls,
    }
    return "".join(f"{key}={value}\n" for key, value in values.items())


def _errors(run: Run) -> Iterator[str]:
    """An annotation for each cause, at its example, and then for each guilty line."""
    for cause in find_causes(run):
        message = f"{clip(cause.text, 600)}\n{from_folder(cause.next_step, run.project)}"
        title = cause_text.title(cause)
        if cause.has_answers:
            case = cause.rows[0].case
            yield _command("error", message, file=_from_root(run, case.path), line=case.line, title=title)
        else:
            yield _command("error", message, title=title)
    for prompt in run.prompts:
        if prompt.blame and not prompt.blame.commit:  # the lines of an old commit may have moved since
            for hunk in prompt.blame.hunks:
                file = _from_root(run, hunk.path)
                yield _command("error", prompt.blame.evidence, file=file, line=hunk.line, title="This breaks cases")


def _from_root(run: Run, path: str) -> str:
    """A path in the project, as a path from the repository's root."""
    return posixpath.normpath(posixpath.join(run.project, path)) if path else ""


def _command(level: str, message: str, **properties: object) -> str:
    """A workflow command. Properties that are empty are left out."""
    listed = ",".join(f"{key}={_escaped_property(str(value))}" for key, value in properties.items() if value)
    return f"::{level} {listed}::{_escaped(clip(message, 1000))}"


def _escaped(text: str) -> str:
    return visible(text).replace("%", "%25").replace("\n", "%0A").replace("##[", "##\\[")


def _escaped_property(text: str) -> str:
    return _escaped(text).replace(":", "%3A").replace(",", "%2C")
