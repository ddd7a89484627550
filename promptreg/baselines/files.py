"""Where a project keeps its baselines."""

from msgspec import structs

from promptreg.core.copies import one_copy, with_one_copy
from promptreg.core.formats.baseline import Baseline, Record, parse
from promptreg.project.project import Project


def _file_name(prompt: str, model: str | None) -> str:
    return f"{prompt}.{model}.json" if model else f"{prompt}.json"


def baseline_path(project: Project, prompt: str, model: str | None = None) -> str:
    """Return the path of a prompt's baseline in the project. A `model` of None stands for the prompt's usual one."""
    return project.path("baselines", _file_name(prompt, model))


def read_baseline(project: Project, prompt: str, model: str | None = None) -> Baseline | None:
    path = baseline_path(project, prompt, model)
    content = project.read(path)
    if content is None:
        return None
    baseline = parse(content, path, f"promptreg bless --model {model}" if model else "promptreg bless")
    return structs.replace(baseline, cases={key: _with_shared_parts(record) for key, record in baseline.cases.items()})


def _with_shared_parts(record: Record) -> Record:
    """Return a record that takes less memory, since most records of a suite have the same checks and scores."""
    case = record.case and {key: one_copy(part) for key, part in record.case.items()}
    return with_one_copy(structs.replace(record, case=case), "status", "scores", "history", "warnings", "steps")


def baseline_models(project: Project, prompt: str) -> list[str | None]:
    """Return the models for which a prompt has a baseline. None stands for its usual one."""
    files = project.files["baselines"]
    # If there is a prompt named "order.small", then order.small.json is its baseline and not one of "order".
    models = [model for model in project.config.models if f"{prompt}.{model}" not in project.prompt_files]
    return [model for model in (None, *models) if _file_name(prompt, model) in files]


def orphans(project: Project, of: Project | None = None) -> list[str]:
    """Return the names of a project's baselines that have no prompt in `of`, which is by default the same project."""
    owned = set()
    for prompt in (of or project).prompt_files:
        owned.add(prompt)
        owned.update(f"{prompt}.{model}" for model in project.config.models)
    names = [file.removesuffix(".json") for file in project.files["baselines"] if file.endswith(".json")]
    return [name for name in names if name not in owned]
