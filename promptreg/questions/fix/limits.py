"""What no patch may touch: the config, the baselines, the cases and their checks."""

from collections.abc import Collection, Sequence

from promptreg.core.errors import ProjectError
from promptreg.core.schema import CONFIG_NAME, FILE_PREFIX
from promptreg.core.text import quote
from promptreg.project.project import Project
from promptreg.targets.hunks.change import Change


def refuse_hunks_of_the_config(hunks: Sequence[Change]) -> None:
    """Raise ProjectError if a hunk is in the config, and say how to take it back by hand."""
    steps = []
    for hunk in (hunk.shown for hunk in hunks if hunk.shown.path == CONFIG_NAME):
        old = quote(" ".join(map(str.strip, hunk.removed)), 200)
        new = quote(" ".join(map(str.strip, hunk.added)), 200)
        if not hunk.added:
            steps.append(f"at {hunk.path}:{hunk.line}, put {old} back")
        elif not hunk.removed:
            steps.append(f"at {hunk.path}:{hunk.line}, remove {new}")
        else:
            steps.append(f"at {hunk.path}:{hunk.line}, change {new} back to {old}")
    if steps:
        raise ProjectError(f"The guilty line is in the config, which `fix` never edits. By hand, {'; '.join(steps)}.")


def refuse_edits_of_the_test(today: Project, patched: Project, paths: Collection[str], names: Sequence[str]) -> None:
    """Raise ProjectError if a patch of these paths changes how the prompts with these names are tested."""
    touched = sorted(_own_files(today).intersection(paths))
    if touched:
        raise ProjectError(f"The guilty line is in {touched[0]}, which `fix` never edits. Take it back by hand.")
    for name in names:
        if _test_of(today, name) != _test_of(patched, name):
            problem = f"An edit of {', '.join(paths)} would change the cases or checks of {name} too"
            raise ProjectError(f"{problem}, which `fix` never does. Take the guilty line back by hand.")


def _own_files(project: Project) -> set[str]:
    config = project.config
    named = [CONFIG_NAME, *config.links]
    if config.judge_template:
        named.append(config.judge_template.removeprefix(FILE_PREFIX))
    real = {project.tree.resolve(project.in_tree(path)) for path in named}
    for files in project.case_files.values():
        real.update(project.tree.resolve(project.in_tree(path)) for path in files)
    real.update(path for name, path in project.files["baselines"].items() if name.endswith(".json"))
    return real


def _test_of(project: Project, name: str) -> object:
    """Return all that decides how a prompt is tested. A prompt's own file may hold cases and settings of the gate."""
    settings = project.prompt(name).settings
    cases = {key: (case.fingerprint, case.helpers) for key, case in project.cases(name).items()}
    return settings.gate, settings.samples, settings.version, settings.model, cases
