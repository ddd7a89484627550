"""The signs by which a scan tells a prompt from other texts: its names, its wording, and how the code uses it."""

import re
from collections.abc import Sequence

from promptreg.core.text import word_count

FEWEST_WORDS = 5  # a shorter text is a label, not a prompt
SENTENCE = 8  # the words that a text needs if only its wording, its file or a weak name speaks for it
_PARAGRAPH = 20

_WORD_OF_A_NAME = r"[A-Z]+(?![a-z])[0-9]*|[A-Z]?[a-z0-9]+|[^\W_]+"  # in camelCase or snake_case

# The patterns for names are held against their words in small letters, with spaces between them.
_MESSAGE = r"(messages?|msg|content|text|template|role)"
_PROMPT_NAME = re.compile(
    rf"\b(prompts?|instructions?|backstory|persona|preamble)\b|\b(system|sys)( {_MESSAGE})*$"
    r"|\b(user|human|developer) (message|msg|template)$|^(user|human|developer)$"
)
_SYSTEM_NAME = re.compile(r"\b(system|sys|developer|instructions|backstory|persona|preamble|role)\b")
_USER_NAME = re.compile(r"\b(user|human)\b")
_WEAK_NAME = re.compile(r"\b(template|tmpl|messages?|role|task|query|contents?|rules|guidelines|context|input)$")
_MODEL_CALL = re.compile(
    r"^a?(invoke|predict|complete|completion|chat|ask|generate( content| text| response)?|send message|from template)$"
    r"|\b(llm|gpt|openai|claude|gemini|ollama)\b"
)
_FOR_PEOPLE = re.compile(
    r"\b(description|describe|desc|help|placeholder|label|title|tooltip|hint|error|exception|warning|usage|doc"
    r"|class name|path|file|url|regex|pattern|sql|html|css|markdown|info|success|toast|alert|echo|option|argument)$"
    r"|^(note|intro|outro|log|warn|write|secho|red|yellow|green)$"
)
_SAMPLE = re.compile(
    r"\b(examples|samples?|mocks?|fixtures?|suggestions|suggested|starters?|presets|few ?shots?)\b|^example$"
)
_WAITS_FOR_A_PERSON = re.compile(r"\b(input|prompt|confirm|question|getpass|[oO]ption|Prompt\.ask)\(")
_OF_KEYS_AND_BUTTONS = re.compile(r"(?i)\b(press (enter|space|any key|ctrl)|arrow keys|click (on|the|here))\b")
_FAILURE = re.compile(r"\W*(Could not|Cannot|Error|Failed|Invalid|Sorry|Unable)\b")
_FILLER_WORDS = re.compile(r"prompts?|system|user|human|template|messages?|default|exports|get|build|return|from")

_MARKUP_OR_SQL = re.compile(r"\s*<(!|html|div|svg|table|style|script|span|p\b)|\s*(SELECT|CREATE|INSERT) |#!/")
_ADDRESS = re.compile(
    r"(?im)(^|[.!>:] )\W*(you(\sare|'re) (an?|the|tasked|\w+, an?)\b|your (task|job|role|goal) is\b|act as\b"
    r"|you will be (given|provided)\b|你是)"
)
_ORDER = re.compile(
    r"(?im)(^|[.!:] )[\s\d.*-]*(please |only |always |now )?(answer|respond|reply|summari[sz]e|generate|write|provide"
    r"|return|output|analy[sz]e|classify|extract|translate|rewrite|grade|evaluate|identify|explain|describe|determine"
    r"|given|based on|do not|don't|never|use (the following|this|only)|make sure)\b"
)
_OF_MODELS = re.compile(r"(?i)prompt|\bllm|openai|anthropic|langchain|gpt|claude|gemini|ollama|crewai|\bagents?\b")

# Each of these is followed by the name of what the code sends as a system message.
_BEFORE_SYSTEM = (
    r"\b(?:system(?:_?(?:prompt|message|instruction))?|instructions)[\"']?\s*[:=]",
    r"\bsystem_?message\w*(?:\.\w+)?\((?:\s*content\s*=)?",
    r"[\"']system[\"']\s*,(?:\s*[\"']?content[\"']?\s*[:=])?",
)
_SENT_AS_SYSTEM = re.compile(rf"(?i)(?:{'|'.join(_BEFORE_SYSTEM)})\s*(?:await\s+)?([\w.]+)(?![\w\"'])")


def words_of(name: str) -> list[str]:
    return [word.lower() for word in re.findall(_WORD_OF_A_NAME, name)]


def _matches(pattern: re.Pattern[str], name: str) -> bool:
    return bool(pattern.search(" ".join(words_of(name))))


def is_prompt_name(name: str) -> bool:
    return _matches(_PROMPT_NAME, name) and not _is_for_people(name)


def is_system_name(name: str) -> bool:
    return _matches(_SYSTEM_NAME, name) and not is_user_name(name)


def is_user_name(name: str) -> bool:
    return _matches(_USER_NAME, name)


def _is_for_people(name: str) -> bool:
    return _matches(_FOR_PEOPLE, name) or _matches(_SAMPLE, name)


def topic_of(names: Sequence[str]) -> str:
    """Return what names say besides that they are a prompt's: "refund" for REFUND_SYSTEM_PROMPT."""
    return "-".join(word for word in words_of(" ".join(names)) if not _FILLER_WORDS.fullmatch(word))


def names_sent_as_system(code: str) -> set[str]:
    """Return the last names of the constants and functions whose text this code sends as a system message."""
    dotted = [name.removesuffix(".format").removesuffix(".strip") for name in _SENT_AS_SYSTEM.findall(code)]
    return {name.rpartition(".")[2] for name in dotted}


def speaks_of_models(text: str) -> bool:
    return bool(_OF_MODELS.search(text))


def may_hold_prompts(code: str) -> bool:
    """False for a file that has no sign of a prompt, and need not be parsed."""
    has_name = re.search(r"(?i)instruction|backstory|persona\b|preamble|system|expected_output|HumanMessage", code)
    return bool(has_name or speaks_of_models(code) or _ADDRESS.search(code.replace('"', "\n").replace("`", "\n")))


def is_prose(text: str, fewest_words: int = FEWEST_WORDS) -> bool:
    """True for a text of enough words that is no markup, query or script."""
    return word_count(text) >= fewest_words and not _MARKUP_OR_SQL.match(text)


def addresses_a_model(text: str) -> bool:
    return is_prose(text, SENTENCE) and bool(_ADDRESS.search(text))


def gives_orders(text: str, fewest: int = 1) -> bool:
    return is_prose(text, SENTENCE) and len(_ORDER.findall(text)) >= fewest


def is_ruled_out(names: Sequence[str]) -> bool:
    """True if the names and keys that lead to a text, the outermost first, say that it is a sample or for people."""
    *outer, last = names
    is_named_prompt = _matches(_PROMPT_NAME, last) and not is_user_name(last)
    if any(_matches(_SAMPLE, name) for name in outer) and not is_named_prompt:
        return True
    return _is_for_people(last) or not {"example", "examples"}.isdisjoint(outer)


def asks_a_person(code: str, text: str) -> bool:
    """True for a short text in code that calls a function such as `input`, or one that names keys to press."""
    if _OF_KEYS_AND_BUTTONS.search(text):
        return word_count(text) < 2 * _PARAGRAPH and not addresses_a_model(text)
    return word_count(text) < _PARAGRAPH and bool(_WAITS_FOR_A_PERSON.search(code))


def _is_manual(name: str, text: str) -> bool:
    """True for a constant that is called a description, but tells a model at length how to work."""
    is_long = is_prose(text, 2 * _PARAGRAPH) and "\n" in text.strip()
    return words_of(name)[-1] == "description" and is_long and gives_orders(text)


def is_prompt(names: Sequence[str], text: str, *, in_prompts_file: bool, near_models: bool) -> bool:
    """True if a text under these names, the outermost first, is likely a prompt.

    `in_prompts_file` says that its file is named for prompts, and `near_models` that the file speaks of models.
    """
    *outer, last = names
    if not is_prose(text) or _FAILURE.match(text):
        return False
    if is_ruled_out(names):
        return not outer and _is_manual(last, text)
    if is_prompt_name(last) or addresses_a_model(text):
        return True
    if in_prompts_file or any(map(is_prompt_name, outer[-1:])):
        return gives_orders(text) or is_prose(text, SENTENCE if in_prompts_file and not outer else _PARAGRAPH)
    if not near_models:
        return False
    if _matches(_WEAK_NAME, last) or _matches(_MODEL_CALL, last):
        return gives_orders(text)
    return is_prose(text, _PARAGRAPH) and gives_orders(text, fewest=2)
