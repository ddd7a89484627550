"""Reading `uses` from baselines: the files that an app or a model was seen to use. Nothing else in them is parsed."""

import contextlib

import msgspec

from promptreg.project.files import ProjectFiles


class _ModelName(msgspec.Struct):
    name: str


class _BaselineUses(msgspec.Struct):
    model: _ModelName
    uses: list[str]


def uses_of_app(project: ProjectFiles, name: str) -> list[str]:
    """Return what an app's baselines list, on any model."""
    files = [f"{name}.json", *(f"{name}.{model}.json" for model in project.config.models)]
    return [path for baseline in _with_uses(project, files) for path in baseline.uses]


def uses_of_model(project: ProjectFiles, entry: str) -> list[str]:
    """Return what the baselines of all prompts on an entry of `models` list."""
    baselines = _with_uses(project, list(project.files["baselines"]))
    return [path for baseline in baselines if baseline.model.name.partition(":")[0] == entry for path in baseline.uses]


def _with_uses(project: ProjectFiles, files: list[str]) -> list[_BaselineUses]:
    baselines = []
    for file in files:
        content = project.read(project.path("baselines", file)) or b""
        if b'"uses"' in content:
            with contextlib.suppress(msgspec.DecodeError):  # a damaged baseline is reported when it is compared with
                baselines.append(msgspec.json.decode(content, type=_BaselineUses))
    return baselines
