"""Reading the front matter of a `.prompt` file."""

from typing import Any

from promptreg.core.data import plain, sorted_keys
from promptreg.core.documents import line_of
from promptreg.core.errors import ProjectError
from promptreg.prompts.sources import SourceFile
from promptreg.prompts.sources.dotprompt.picoschema import NamedSchemaError, SchemaError, fields, json_schema

_SPELLINGS = {
    "maxOutputTokens": "max_tokens",
    "topP": "top_p",
    "topK": "top_k",
    "stopSequences": "stop",
    "frequencyPenalty": "frequency_penalty",
    "presencePenalty": "presence_penalty",
    "logProbs": "logprobs",
    "topLogProbs": "top_logprobs",
    "candidateCount": "n",
}
_NO_PARAMS = ("version", "apiKey")  # the model's exact name, and part of the connection
_KINDS: dict[type, str] = {dict: "a mapping", list: "a list", str: "text"}


class FrontMatter:
    """A file's `model`, its `params` in OpenAI's spelling, and as `options` what is known of its inputs.

    `lines` has the line of each of the `params` and `options`.
    """

    def __init__(self, front: dict[str, Any], file: SourceFile) -> None:
        self._front = front
        self._file = file
        self.params: dict[str, Any] = {}
        self.options: dict[str, Any] = {}
        self.lines: dict[str, int] = {}
        config = self._get(front, "config", dict)
        named = self._get(front, "model", str)
        plugin, _, model = named.partition("/")
        self.model: str | None = self._get(config, "version", str) or model or named or None
        if front.get("use"):
            remedy = "Test the application itself under `apps`."
            raise self._error(line_of(front, "use"), f'middleware ("use") is code, which is not run. {remedy}')
        try:
            self._read_config(config, plugin)
            self._read_tools()
            self._read_output()
            self._read_input()
        except SchemaError as error:
            raise self._error(error.line, str(error)) from None

    def _error(self, line: int, problem: str) -> ProjectError:
        return ProjectError(f"{self._file.path}:{line}: {problem}")

    def _only_in_code(self, line: int, problem: str, param: str) -> ProjectError:
        """Return the error for what only the application's code defines, and a parameter can stand in for."""
        entry = "this prompt's entry under `prompts` in promptreg.yaml"
        return self._error(line, f'{problem} Give "{param}" in the `params` of {entry}, or null to test without.')

    def _get(self, parent: dict[str, Any], key: str, kind: type) -> Any:
        """Return a value of that kind, or an empty one if it is left out."""
        value = parent.get(key)
        if value is not None and not isinstance(value, kind):
            raise self._error(line_of(parent, key), f'"{key}" must be {_KINDS[kind]}.')
        return value or kind()

    def _set(self, param: str, value: Any, line: int) -> None:
        self.params[param] = plain(value)
        self.lines[param] = line

    def _read_config(self, config: dict[str, Any], plugin: str) -> None:
        """Read `config` as Genkit does: a key with no other spelling is sent as written, and OpenAI gets no top-k."""
        for key, value in config.items():
            if key not in _NO_PARAMS and value not in (None, []) and (plugin, key) != ("openai", "topK"):
                self._set(_SPELLINGS.get(key, key), value, line_of(config, key))

    def _read_tools(self) -> None:
        front = self._front
        entry = self._file.entry.params
        if "tools" in entry:
            self.params.pop("tools", None)
            tools = entry["tools"]
        else:
            tools = self._defined_tools() + self._config_tools()
            key = "toolDefs" if "toolDefs" in front else "tools"
            if tools:
                self._set("tools", tools, self.lines.get("tools") or line_of(front, key))
        choice = self._get(front, "toolChoice", str) if tools else ""
        if choice:
            self._set("tool_choice", choice, line_of(front, "toolChoice"))

    def _defined_tools(self) -> list[dict[str, Any]]:
        front = self._front
        defined = [self._tool(tool, line_of(front, "toolDefs")) for tool in self._get(front, "toolDefs", list)]
        for tool in self._get(front, "tools", list):
            if isinstance(tool, dict):
                defined.append(self._tool(tool, line_of(front, "tools")))
            elif all(tool != known["function"]["name"] for known in defined):
                problem = f'the tool "{tool}" is only a name, which your code defines.'
                raise self._only_in_code(line_of(front, "tools"), problem, "tools")
        return defined

    def _config_tools(self) -> list[dict[str, Any]]:
        """Return the tools under `config`, which are already in the server's own form."""
        tools: list[Any] = self._get(self._get(self._front, "config", dict), "tools", list)
        if not all(isinstance(tool, dict) and isinstance(tool.get("function", {}), dict) for tool in tools):
            raise self._only_in_code(self.lines["tools"], "config.tools holds no definitions of tools.", "tools")
        return tools

    def _tool(self, tool: Any, line: int) -> dict[str, Any]:
        if not isinstance(tool, dict) or not self._get(tool, "name", str):
            raise self._error(line_of(tool, default=line), 'a tool needs a "name". Add it.')
        function = {key: tool[key] for key in ("name", "description") if tool.get(key)}
        written = tool.get("inputSchema")
        if written:
            function["parameters"] = self._schema(written, line_of(tool, "inputSchema"), "tools")
        return {"type": "function", "function": function}

    def _schema(self, written: Any, line: int, param: str) -> dict[str, Any]:
        try:
            return json_schema(written, line)
        except NamedSchemaError as error:
            problem = f'the schema "{error}" is no Picoschema type, but a name that your code defines.'
            raise self._only_in_code(error.line, problem, param) from None

    def _read_output(self) -> None:
        if "response_format" in self._file.entry.params:
            return
        output = self._get(self._front, "output", dict)
        form = self._get(output, "format", str)
        written = output.get("schema")
        if form not in ("", "text", "json"):
            problem = f'the output format "{form}" is not supported: Genkit or your code adds to the request for it.'
            raise self._only_in_code(line_of(output, "format"), problem, "response_format")
        if written and form != "text":
            line = line_of(output, "schema")
            shape = {"name": "output", "schema": self._schema(written, line, "response_format")}
            self._set("response_format", {"type": "json_schema", "json_schema": shape}, line)
        elif form == "json":
            self._set("response_format", {"type": "json_object"}, line_of(output, "format"))

    def _read_input(self) -> None:
        """Read the inputs' names and defaults. Their types and descriptions never reach the model."""
        inputs = self._get(self._front, "input", dict)
        names = fields(inputs.get("schema"))
        for option, key, value in (
            ("defaults", "default", sorted_keys(plain(self._get(inputs, "default", dict)))),
            ("required", "schema", sorted(name for name in names if names[name])),
            ("optional", "schema", sorted(name for name in names if not names[name])),
        ):
            if value:
                self.options[option] = value
                self.lines[option] = line_of(inputs, key)
