"""Where a project keeps its baselines."""

from promptreg.formats.baseline import Baseline, parse
from promptreg.project.project import Project


def baseline_path(project: Project, prompt: str, model: str | None = None) -> str:
    return project.path("baselines", f"{prompt}.{model}.json" if model else f"{prompt}.json")


def read_baseline(project: Project, prompt: str, model: str | None = None) -> Baseline | None:
    path = baseline_path(project, prompt, model)
    content = project.read(path)
    if content is None:
        return None
    return parse(content, path)


def baseline_models(project: Project, prompt: str) -> list[str | None]:
    """The models for which a prompt has a baseline; None stands for its usual one."""
    files = project.files["baselines"]
    named = [model for model in project.config.models if f"{prompt}.{model}" not in project.prompt_files]
    return [model for model in (None, *named) if f"{prompt}{f'.{model}' if model else ''}.json" in files]


def orphans(project: Project, of: Project | None = None) -> list[str]:
    """The names of a project's baselines for which `of` (by default the project itself) has no prompt."""
    prompts = (of or project).prompt_files
    models = project.config.models
    names = [file.removesuffix(".json") for file in project.files["baselines"] if file.endswith(".json")]
    owned = {*prompts, *(f"{prompt}.{model}" for prompt in prompts for model in models)}
    return [name for name in names if name not in owned]
