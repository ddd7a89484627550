"""GitHub Actions' annotations and step outputs."""

import posixpath

from promptreg.formats.run import Run
from promptreg.reports import wording
from promptreg.reports.escape import visible
from promptreg.text import clip

_SHOWN = 10  # of each level, in one step


def _data(text: str) -> str:
    return visible(text).replace("%", "%25").replace("\n", "%0A").replace("##[", "##\\[")


def _command(level: str, message: str, **properties: object) -> str:
    escaped = {key: _data(str(to)).replace(":", "%3A").replace(",", "%2C") for key, to in properties.items() if to}
    return f"::{level} {','.join(f'{key}={to}' for key, to in escaped.items())}::{_data(clip(message, 1000))}"


def warning(message: str) -> str:
    return _command("warning", message, title="promptreg")


def annotations(run: Run) -> list[str]:
    def file(path: str) -> str:
        return path and posixpath.normpath(posixpath.join(run.project, path))

    errors = [
        _command("error", prompt.blame.evidence, file=file(hunk.path), line=hunk.line, title="This breaks cases")
        for prompt in run.prompts
        if prompt.blame
        for hunk in prompt.blame.hunks
    ]
    errors += [
        _command("error", note.text, title=about or "promptreg") for about, note in wording.notes(run, "block", "error")
    ]
    errors += [
        _command(
            "error", case.reason, file=file(case.path), line=case.line, title=f"{prompt.name}: {case.id} {case.status}"
        )
        for prompt, case in wording.rows(run)[:_SHOWN]
        if case.blocks
    ]
    review = wording.notes(run, "review")[:_SHOWN]
    return errors[:_SHOWN] + [_command("warning", note.text, title=about or "promptreg") for about, note in review]


def outputs(run: Run) -> str:
    cases = [case for prompt in run.prompts for case in prompt.cases]
    values = {
        "verdict": run.verdict,
        "cases": len(cases),
        "regressed": sum(case.status == "regressed" for case in cases),
        "calls": run.calls,
    }
    return "".join(f"{key}={value}\n" for key, value in values.items())
