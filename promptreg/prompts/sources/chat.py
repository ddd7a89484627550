"""A YAML file with a list of messages."""

from promptreg.core.documents import Map, parse_yaml
from promptreg.core.documents.convert import convert
from promptreg.core.errors import ProjectError
from promptreg.core.formats.baseline import TextMessage
from promptreg.core.schema import PromptFile
from promptreg.prompts.sources import Draft, MessagePlace, Source, SourceFile

_GITHUB_KEYS = {"modelParameters", "testData", "evaluators", "responseFormat"}


def is_github_form(document: object) -> bool:
    """True for a YAML document with messages, and with keys that only GitHub Models' prompts have."""
    if not isinstance(document, dict) or not isinstance(document.get("messages"), list):
        return False
    return bool(document.keys() & _GITHUB_KEYS) or document.keys() >= {"name", "model"}


def _read(file: SourceFile) -> Draft:
    source = file.text
    path = file.path
    document = parse_yaml(source, path, kind="ours" if file.strict else "foreign") or {}
    if is_github_form(document):
        raise ProjectError(
            f"{path}:1: this is in the form of GitHub Models. "
            "End its name in .prompt.yml, or give it an entry with `format: github`."
        )
    settings = convert(document, PromptFile, path)
    if not settings.messages:
        raise ProjectError(
            f'{path}:1: "messages" is missing. Add it, or start the file\'s name with _ if it is no prompt.'
        )
    written = document["messages"] if isinstance(document["messages"], list) else [document["messages"]]
    places = [_place(message) for message in written]
    messages = [TextMessage(role=message.role, content=message.content.split("\n")) for message in settings.messages]
    return Draft(settings, document, messages, places)


def _place(message: Map) -> MessagePlace:
    is_block = "content" in message.starts
    text_line = message.starts["content"] if is_block else message.lines["content"]
    return MessagePlace(message.line, text_line, is_block)


CHAT = Source((".yaml", ".yml"), _read)
