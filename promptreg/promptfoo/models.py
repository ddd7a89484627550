"""What a model with `provider: promptfoo` may say in the config. The registry names this file."""

import re

from promptreg.core.schema import Model

_EXEC = "exec:"


def model_problem(model: Model) -> str | None:
    """What is missing from the model's entry, if anything."""
    if model.function or model.url or model.model == "echo" or command_of(model.model or ""):
        return None
    return 'the provider promptfoo needs a "function", a "url", or as its "model" echo or exec:COMMAND.'


def command_of(model: str) -> list[str]:
    """The words of promptfoo's `exec:COMMAND`, in which quotes group and a backslash is no escape."""
    if not model.startswith(_EXEC):
        return []
    words = re.findall(r"""'([^']*)'|"([^"]*)"|([^\s"']+)""", model.removeprefix(_EXEC))
    return ["".join(groups) for groups in words]
