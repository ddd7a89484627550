"""The variables that lead an app's SDKs to the recorder, and keep the model's key from the app."""

import re
from pathlib import Path

from promptreg.core.data import as_text
from promptreg.core.redact import SECRET_NAME, remember_secret
from promptreg.core.schema import Config
from promptreg.project.config import expand
from promptreg.targets.variant import AppVariant
from promptreg.worker.environment import environment_for

_PLACEHOLDER_KEY = "promptreg-adds-the-key"
_SHORTEST_KEY = 8  # a shorter value, such as "none", is no real key, and may be part of any other variable
_NO_TRACING = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}
_PYTHON_SETTINGS = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8:backslashreplace"}
_DOTENV_ASSIGNMENT = r"""(?m)^(?:export )?(\w+) *= *["']?([^\s"']+)"""


def app_environment(variant: AppVariant, address: str) -> dict[str, str]:
    """Return the environment of an app whose model calls go to the recorder's `address`."""
    project = variant.project
    inherited = environment_for(project.checkout(), project.root)
    env = inherited | {name: expand(value) for name, value in variant.app.env.items()}
    _remember_secrets([*env.items(), *_read_dotenv(project.root)])
    env |= _placeholders(env, inherited, _key_variables(project.config))
    env.pop("ANTHROPIC_AUTH_TOKEN", None)
    return env | _recorder_variables(env, address) | _NO_TRACING | _PYTHON_SETTINGS


def _remember_secrets(variables: list[tuple[str, str]]) -> None:
    """Have the app's own keys redacted, since it may put one into a request or an answer."""
    for name, value in variables:
        if re.search(SECRET_NAME, name):
            remember_secret(value.strip())


def _key_variables(config: Config) -> set[str]:
    """Return the names of the variables from which the config's models take their keys."""
    names = set()
    for model in config.models.values():
        if model.api_key_env:
            names.add(model.api_key_env)
        referenced = re.findall(r"\$\{(\w+)", as_text([model.headers, model.base_url]))
        names.update(name for name in referenced if re.search(SECRET_NAME, name))
    return names


def _placeholders(env: dict[str, str], inherited: dict[str, str], key_variables: set[str]) -> dict[str, str]:
    """Return a placeholder for the key variables of the config and the SDKs, and for any other that holds a key."""
    values = [inherited.get(name, "").strip() for name in key_variables]
    keys = [value for value in values if len(value) >= _SHORTEST_KEY]
    copies = [name for name, value in env.items() if any(key in value for key in keys)]
    return dict.fromkeys(["OPENAI_API_KEY", "ANTHROPIC_API_KEY", *key_variables, *copies], _PLACEHOLDER_KEY)


def _recorder_variables(env: dict[str, str], address: str) -> dict[str, str]:
    """Return the variables that send an SDK's calls to the recorder, past any proxy."""
    unproxied = env.get("no_proxy") or env.get("NO_PROXY")
    no_proxy = f"{unproxied},127.0.0.1" if unproxied else "127.0.0.1"
    return {
        "OPENAI_BASE_URL": f"{address}/v1",
        "OPENAI_API_BASE": f"{address}/v1",
        "ANTHROPIC_BASE_URL": address,
        "ANTHROPIC_API_URL": address,
        "ANTHROPIC_API_BASE": address,
        "NO_PROXY": no_proxy,
        "no_proxy": no_proxy,
    }


def _read_dotenv(folder: Path) -> list[tuple[str, str]]:
    """Return the names and values in a folder's `.env`, which the app may load by itself."""
    try:
        text = (folder / ".env").read_text(errors="replace")
    except OSError:
        return []
    return re.findall(_DOTENV_ASSIGNMENT, text)
