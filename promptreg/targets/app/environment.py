"""The variables that lead an app's SDKs to the recorder.

An app keeps its keys, since an SDK that is given its server's address in code never comes to the recorder.
"""

import contextlib
import os
import re
import weakref
from pathlib import Path

from promptreg.core.code import JAVASCRIPT
from promptreg.models.routes import is_azure
from promptreg.project.config import expand
from promptreg.targets.app.app_secrets import remember_secrets
from promptreg.targets.variant import AppVariant
from promptreg.worker.environment import environment_for

_PLACEHOLDER_KEY = "promptreg-adds-the-key"
_RECORDER = re.compile(r"\{\{\s*recorder\s*\}\}")
_NO_TRACING = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}
_PYTHON_SETTINGS = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8:backslashreplace"}
_DOTENV_ASSIGNMENT = r"""(?m)^(?:export )?(\w+) *= *["']?([^\s"']+)"""
_DOTENV_EXAMPLES = (".example", ".sample", ".template", ".dist")
_scripts_of_variants: weakref.WeakKeyDictionary[AppVariant, bytes] = weakref.WeakKeyDictionary()


def app_environment(variant: AppVariant, address: str) -> dict[str, str]:
    """Return the environment of an app whose model calls go to the recorder's `address`."""
    project = variant.project
    written = _written_variables(variant)
    env = environment_for(project.checkout(), project.root) | written
    remember_secrets(variant.app, [*env.items(), *_read_dotenvs(project.root)])
    own = own_variables(variant)
    env |= _recorder_variables(variant, own, address)
    env |= {name: _RECORDER.sub(address, value) for name, value in written.items() if _RECORDER.search(value)}
    for name in _key_variables(variant, env, address):
        env[name] = env.get(name) or own.get(name) or _PLACEHOLDER_KEY
    env = project.app_footprint(variant.name).observation.added_to(env)
    return env | _past_any_proxy(env) | _NO_TRACING | _PYTHON_SETTINGS


def own_variables(variant: AppVariant) -> dict[str, str]:
    """Return the variables that an app would have without the recorder, with those that it may load from a `.env`."""
    variables = [*_read_dotenvs(variant.project.root), *os.environ.items(), *_written_variables(variant).items()]
    return {name: value for name, value in variables if value}


def _written_variables(variant: AppVariant) -> dict[str, str]:
    return {name: expand(value) for name, value in variant.app.env.items()}


def _recorder_variables(variant: AppVariant, own: dict[str, str], address: str) -> dict[str, str]:
    """Return the variables that send SDKs to the recorder. Azure's and Ollama's come only for a model of theirs."""
    models = [variant.project.config.model(name) for name in variant.models]
    variables = {
        "OPENAI_BASE_URL": f"{address}/v1",
        "OPENAI_API_BASE": f"{address}/v1",
        "ANTHROPIC_BASE_URL": address,
        "ANTHROPIC_API_URL": address,
        "ANTHROPIC_API_BASE": address,
    }
    if any(model.provider == "ollama" for model in models):
        variables |= {"OLLAMA_HOST": address, "OLLAMA_API_BASE": address}
    has_azure_model = any(is_azure(expand(model.base_url or "")) for model in models)
    if has_azure_model:
        variables |= {"AZURE_OPENAI_ENDPOINT": address, "AZURE_API_BASE": address}
    is_set_up_for_azure = has_azure_model or any(name.startswith("AZURE_OPENAI_") for name in own)
    if _calls_azure_from_node(variant, is_set_up_for_azure=is_set_up_for_azure):
        variables |= {"OPENAI_BASE_URL": "", "AZURE_OPENAI_ENDPOINT": address}
    return variables


def _calls_azure_from_node(variant: AppVariant, *, is_set_up_for_azure: bool) -> bool:
    """True if the app seems to make Node's `AzureOpenAI`, which refuses an endpoint while OPENAI_BASE_URL is set."""
    if variant not in _scripts_of_variants:
        scripts = [code for path, code in variant.code_files().items() if path.endswith(JAVASCRIPT)]
        _scripts_of_variants[variant] = b"\n".join(code for code in scripts if b"OpenAI" in code)
    code = _scripts_of_variants[variant]
    if not re.search(rb"new [\w.]*AzureOpenAI\(", code):
        return False
    return is_set_up_for_azure or b"new OpenAI(" not in code


def _key_variables(variant: AppVariant, env: dict[str, str], address: str) -> list[str]:
    """Return the variables without which an SDK may not start. The recorder has the key, so any value will do."""
    models = variant.project.config.models.values()
    names = ["OPENAI_API_KEY", *(model.api_key_env for model in models if model.api_key_env)]
    if not env.get("ANTHROPIC_AUTH_TOKEN"):
        names.append("ANTHROPIC_API_KEY")
    if env.get("AZURE_OPENAI_ENDPOINT") == address and not env.get("AZURE_OPENAI_AD_TOKEN"):
        names.append("AZURE_OPENAI_API_KEY")
    return names


def _past_any_proxy(env: dict[str, str]) -> dict[str, str]:
    unproxied = env.get("no_proxy") or env.get("NO_PROXY")
    no_proxy = f"{unproxied},127.0.0.1" if unproxied else "127.0.0.1"
    return {"NO_PROXY": no_proxy, "no_proxy": no_proxy}


def _read_dotenvs(root: Path) -> list[tuple[str, str]]:
    """Return the names and values in the `.env` files of a project and its top folders. The likeliest come last."""
    paths = [*sorted(root.glob("*/.env*"), reverse=True), *sorted(root.glob(".env*"), reverse=True)]
    variables = []
    for path in paths:
        if path.suffix not in _DOTENV_EXAMPLES:
            with contextlib.suppress(OSError):  # a virtual environment may have such a name
                variables += re.findall(_DOTENV_ASSIGNMENT, path.read_text(errors="replace"))
    return variables
