"""A YAML file with a list of messages."""

from promptreg.errors import ProjectError
from promptreg.formats.baseline import TextMessage
from promptreg.project.convert import convert
from promptreg.project.documents import parse_yaml
from promptreg.project.sources import Draft, MessagePlace, Source, SourceFile
from promptreg.schema import PromptFile


def _read(file: SourceFile) -> Draft:
    source = file.text
    path = file.path
    document = parse_yaml(source, path, kind="ours" if file.strict else "foreign") or {}
    settings = convert(document, PromptFile, path)
    if not settings.messages:
        raise ProjectError(
            f'{path}:1: "messages" is missing. Add it, or start the file\'s name with _ if it is no prompt.'
        )
    written = document["messages"] if isinstance(document["messages"], list) else [document["messages"]]
    lines = [
        MessagePlace(entry.line, entry.starts.get("content", entry.lines["content"]), "content" in entry.starts)
        for entry in written
    ]
    messages = [TextMessage(role=message.role, content=message.content.split("\n")) for message in settings.messages]
    return Draft(settings, document, messages, lines)


CHAT = Source((".yaml", ".yml"), _read)
