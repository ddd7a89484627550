"""The variables that lead an app's SDKs to the recorder, and keep the model's key from it."""

import contextlib
import re
from pathlib import Path

from promptreg.data import as_text
from promptreg.project.config import expand
from promptreg.project.variant import Variant
from promptreg.providers.child import environment_for
from promptreg.redact import SECRET_NAME, remember_secret

_PLACEHOLDER = "promptreg-adds-the-key"
_QUIET = {"OPENAI_AGENTS_DISABLE_TRACING": "1", "LANGSMITH_TRACING": "false", "LANGCHAIN_TRACING_V2": "false"}
_PYTHON = {"PYTHONDONTWRITEBYTECODE": "1", "PYTHONUTF8": "1", "PYTHONIOENCODING": "utf-8:backslashreplace"}


def app_environment(variant: Variant, address: str) -> dict[str, str]:
    assert variant.app
    project = variant.project
    models = variant.project.config.models.values()
    env = environment_for(project.checkout(), project.root)
    settings = as_text([[model.headers, model.base_url] for model in models])
    named = {
        *filter(None, (model.api_key_env for model in models)),
        *filter(lambda name: re.search(SECRET_NAME, name), re.findall(r"\$\{(\w+)", settings)),
    }
    keys = {key for name in named if len(key := env.get(name, "").strip()) >= 8}
    env |= {name: expand(value) for name, value in variant.app.env.items()}
    for name, value in (*env.items(), *_dotenv(project.root)):
        if re.search(SECRET_NAME, name):
            remember_secret(value.strip())  # the app's other keys, which it may put into a request or an answer
    env |= {name: _PLACEHOLDER for name, value in env.items() if name in named or any(key in value for key in keys)}
    env.pop("ANTHROPIC_AUTH_TOKEN", None)
    direct = ",".join(filter(None, [env.get("no_proxy") or env.get("NO_PROXY"), "127.0.0.1"]))
    return (
        env
        | dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", *named), _PLACEHOLDER)
        | dict.fromkeys(("OPENAI_BASE_URL", "OPENAI_API_BASE"), f"{address}/v1")
        | dict.fromkeys(("ANTHROPIC_BASE_URL", "ANTHROPIC_API_URL", "ANTHROPIC_API_BASE"), address)
        | dict.fromkeys(("NO_PROXY", "no_proxy"), direct)
        | _QUIET
        | _PYTHON
    )


def _dotenv(folder: Path) -> list[tuple[str, str]]:
    with contextlib.suppress(OSError):
        return re.findall(
            r"""(?m)^(?:export )?(\w+) *= *["']?([^\s"']+)""", (folder / ".env").read_text(errors="replace")
        )
    return []
