"""Rendering a `.prompt` file, as a baseline stores it, with a case's variables."""

from collections.abc import Mapping
from typing import Any

from dotpromptz_handlebars._render import render_program

from promptreg.core.data import plain
from promptreg.core.formats.baseline import PromptText
from promptreg.core.message import Message
from promptreg.prompts.engines.javascript_values import with_whole_numbers
from promptreg.prompts.engines.syntax import TemplateError
from promptreg.prompts.sources.dotprompt.helpers import Rendering
from promptreg.prompts.sources.dotprompt.program import program_of


class Dotprompt:
    """A compiled `.prompt` file. A variable such as "@state" stands for what an application would pass as context."""

    def __init__(self, text: PromptText) -> None:
        self._program = program_of("\n".join(text.messages[0].content))
        self._partials = {name: program_of("\n".join(lines), name) for name, lines in text.partials.items()}
        self._defaults = text.options.get("defaults", {})
        self._uses = self._first_uses()
        context = [name for name in self._uses if name.startswith("@")]
        self._required = [*text.options.get("required", []), *context]
        self.variables = frozenset([*self._uses, *self._required, *self._defaults, *text.options.get("optional", [])])

    def _first_uses(self) -> dict[str, tuple[int, str | None]]:
        """Return each input that the templates read, with a line and a partial at which they do."""
        uses: dict[str, tuple[int, str | None]] = {}
        for program in (self._program, *self._partials.values()):
            for name, line in (program.names | program.inputs).items():
                if not program.partial or name in program.inputs or program.partial in self._seeing(name):
                    uses.setdefault(name, (line, program.partial))
        return uses

    def _seeing(self, name: str) -> set[str]:
        """Return the partials in which that name, by some chain of includes, is the case's variable."""
        seeing: set[str] = set()
        waiting = list(self._program.includes)
        while waiting:
            include = waiting.pop()
            if include.sees_input and name not in include.given and include.name not in seeing:
                seeing.add(include.name)
                if include.name in self._partials:
                    waiting += self._partials[include.name].includes
        return seeing

    def render(self, variables: Mapping[str, Any]) -> list[Message]:
        given = with_whole_numbers(plain({**self._defaults, **variables}))
        for name in self._required:
            if name not in given:
                line, partial = self._uses.get(name, (1, None))
                raise TemplateError(_missing(name), line, partial)
        rendering = Rendering()
        try:
            rendered = render_program(
                self._program.nodes,
                {name: value for name, value in given.items() if not name.startswith("@")},
                data={name[1:]: value for name, value in given.items() if name.startswith("@")},
                helpers=rendering.helpers,
                partials={name: program.nodes for name, program in self._partials.items()},
                escape_html=False,
                strict=False,
            )
            messages = rendering.messages(rendered)
        except TemplateError:
            raise
        except RecursionError:
            raise rendering.error(
                "the template includes itself without end, or is nested too deeply. Flatten it."
            ) from None
        except Exception as error:  # a template is a small program, and can raise anything
            raise rendering.error(f"the template failed: {error}. Correct this tag.") from None
        if not messages:
            raise TemplateError("the template makes no message. Give the case the variables that it needs.")
        return messages


def _missing(name: str) -> str:
    if name.startswith("@"):
        return f'{name} is context that your application passes. Give the case a variable "{name}", even if null.'
    return f'the required input "{name}" is not given. Add it to the case, or give it a default.'
