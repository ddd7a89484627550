"""The template languages that a `.prompty` file may name."""

from collections.abc import Callable

from promptreg.prompts.sources.prompty.jinja import CompiledBody, compile_jinja, compile_nunjucks
from promptreg.prompts.sources.prompty.mustache import compile_mustache

ENGINES: dict[str, Callable[[str], CompiledBody]] = {
    "jinja2": compile_jinja,
    "nunjucks": compile_nunjucks,
    "mustache": compile_mustache,
}
