"""The refactors that a run in this clone has shown to send the blessed requests, so that none is run a second time.

`bless` writes nothing for a refactor, so the baseline goes on naming the older code. Each refactor is an empty file
under git's directory. If that is lost, the app is run once more.
"""

import contextlib
from pathlib import Path

from promptreg.core.data import fingerprint
from promptreg.core.formats.baseline import Baseline
from promptreg.project.project import Project
from promptreg.project.subject import Subject


def is_known_refactor(baseline: Baseline, project: Project, app: Subject) -> bool:
    """True if today's code of an app was seen to send the requests of this baseline."""
    return baseline.prompt.is_app and _file(baseline, project, app).exists()


def remember_refactor(baseline: Baseline, project: Project, app: Subject) -> None:
    file = _file(baseline, project, app)
    with contextlib.suppress(OSError):
        file.parent.mkdir(parents=True, exist_ok=True)
        file.touch()


def _file(baseline: Baseline, project: Project, app: Subject) -> Path:
    assert project.tree.repo
    return project.tree.repo.common_dir / "promptreg" / "refactors" / fingerprint(baseline, app.fingerprint)
