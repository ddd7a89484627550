"""The refactors that a run in this clone has shown to send the blessed requests, so that none is run a second time.

`bless` writes nothing for a refactor, so the baseline goes on naming the older code.
"""

from promptreg.core.data import fingerprint
from promptreg.core.formats.baseline import Baseline
from promptreg.git.marks import Mark
from promptreg.project.project import Project
from promptreg.project.subject import Subject


def is_known_refactor(baseline: Baseline, project: Project, app: Subject) -> bool:
    """True if today's code of an app was seen to send the requests of this baseline."""
    return baseline.prompt.is_app and _mark(baseline, project, app).exists()


def remember_refactor(baseline: Baseline, project: Project, app: Subject) -> None:
    _mark(baseline, project, app).leave()


def _mark(baseline: Baseline, project: Project, app: Subject) -> Mark:
    return Mark(project.tree, "refactors", fingerprint(baseline, app.fingerprint))
