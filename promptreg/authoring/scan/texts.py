"""Finding the prompts among the texts of one file of code or data."""

import posixpath
import re
from collections.abc import Collection, Iterator
from typing import NamedTuple

from promptreg.authoring.scan import signs
from promptreg.core.errors import ProjectError
from promptreg.prompts.symbols.draft import as_chat
from promptreg.prompts.symbols.modules import Read
from promptreg.prompts.symbols.passages import FORMATTED, RETURNED, Passage
from promptreg.prompts.symbols.text import Text
from promptreg.prompts.symbols.values import Symbols

# The texts that CrewAI makes one message of. The last of each tells an agent or a task from other things.
AGENT_KEYS = ("role", "goal", "backstory")
_TASK_KEYS = ("description", "expected_output")
_PROMPTS_FILE = re.compile(r"(?i)(^|/)prompts?/|(prompt|instructions)[^/]*$")
_COMPONENTS = (".jsx", ".tsx")  # in these, a prompt is more often a part of the page


class LikelyPrompt(NamedTuple):
    """A likely prompt: one symbol, or the several that make one message. `names` lead to it, the outermost first."""

    symbols: list[str]
    names: list[str]
    texts: list[Text]


class FileScan:
    """Goes through one file: first the texts that have a name, then the passages that those do not hold.

    `sent_as_system` are the names whose text the repository's code sends as a system message.
    """

    def __init__(self, file: Symbols, read: Read, sent_as_system: Collection[str]) -> None:
        self.candidates: list[LikelyPrompt] = []
        self.unread: list[str] = []
        self.remarks: list[str] = []
        self._file = file
        self._read = read
        self._sent_as_system = sent_as_system
        self._lines = {name: line for name, line in file.names().items() if not re.search(r"[{}\[\]]", name)}
        self._errors: dict[tuple[int, str], ProjectError] = {}  # by the line and last name of a symbol
        self._is_code = bool(file.passages)
        self._in_prompts_file = bool(_PROMPTS_FILE.search(file.path)) and not file.path.endswith(_COMPONENTS)
        self._near_models = self._is_code and signs.speaks_of_models("\n".join(file.lines))

    def run(self) -> None:
        self._take_crews(self._lines, ".")
        self._take_crews(self._file.passages, ":")
        self._take_named()
        for symbol, passage in self._file.passages.items():
            self._take_passage(symbol, passage)
        self.candidates = [one for one in self.candidates if not self._is_part_of_another(one)]

    def _take_crews(self, symbols: Collection[str], separator: str) -> None:
        """Take each agent and each task as one prompt."""
        for symbol in symbols:
            owner, _, last = symbol.rpartition(separator)
            key, mark, number = last.partition("#")
            for keys in (AGENT_KEYS, _TASK_KEYS):
                siblings = [f"{owner}{separator}{other}{mark}{number}".removeprefix(".") for other in keys]
                present = [sibling for sibling in siblings if sibling in symbols]
                if key != keys[-1] or len(present) < 2:
                    continue
                texts = [text for sibling in present for text in self._texts(sibling)]
                if len(texts) == len(present) and self._has_new_words(texts):
                    self.candidates.append(LikelyPrompt(present, [*owner.split("."), key], texts))

    def _take_named(self) -> None:
        for symbol, line in self._lines.items():
            names = symbol.split(".")
            is_within_taken = any(symbol.startswith(f"{one.symbols[0]}.") for one in self.candidates)
            texts = [] if is_within_taken else self._texts(symbol)
            is_only_imported = not any(text.spans for text in texts)  # its own file is scanned too
            if is_only_imported or any(symbol in one.symbols for one in self.candidates):
                continue
            is_prompt = self._is_chat_prompt(symbol) if len(texts) > 1 else self._is_prompt(names, _words(texts), line)
            if is_prompt and self._has_new_words(texts):
                self.candidates.append(LikelyPrompt([symbol], names, texts))

    def _is_chat_prompt(self, symbol: str) -> bool:
        """False for a list of messages that is only a conversation, as a data set or a mock has it."""
        roles = [role for role, _ in as_chat(self._file.value(symbol, self._read))]
        names = symbol.split(".")
        is_named_so = names[-1] == "messages" or signs.is_prompt_name(names[-1])
        return (is_named_so or "system" in roles or "developer" in roles) and not signs.is_ruled_out(names)

    def _take_passage(self, symbol: str, passage: Passage) -> None:
        if not signs.is_prose(passage.words) or not self._is_prompt_passage(passage):
            return
        named_error = self._errors.get((passage.line, passage.key))
        try:
            value = self._file.value(symbol, self._read)
        except ProjectError as error:
            self.unread.append(str(named_error or error))
            return
        if not isinstance(value, Text) or not signs.is_prose(_words([value])) or self._is_held(value):
            return
        self.candidates.append(LikelyPrompt([symbol], _names_of(passage), [value]))
        if named_error and FORMATTED not in passage.surroundings.labels:
            self.remarks.append(
                f"{self._file.path}:{passage.line}: the code changes or computes {passage.key}. "
                "Only the text that is written there is tested. To test all of it, run the code under `apps`."
            )

    def _is_prompt_passage(self, passage: Passage) -> bool:
        names = _names_of(passage)
        if not signs.is_system_name(names[-1]) and not signs.is_prose(passage.words, signs.SENTENCE):
            return False  # such as "Go on with the next one."
        if self._file.path.endswith(_COMPONENTS) and names[-1] == "prompt" and not signs.gives_orders(passage.words):
            return signs.addresses_a_model(passage.words)
        if names[-2:] == ["Task", "description"]:
            return True
        return self._is_prompt(names, passage.words, passage.line)

    def _is_prompt(self, names: list[str], words: str, line: int) -> bool:
        if not signs.is_prose(words):
            return False
        before_text = "".join(self._file.lines[max(line - 2, 0) : line]).partition(words.strip()[:10])[0]
        if signs.asks_a_person(before_text, words):
            return False
        in_prompts_file = self._in_prompts_file and not any(map(str.isdecimal, names))  # a list there holds examples
        names = [name for name in names if not name.isdecimal()] or [posixpath.basename(self._file.path)]
        if names[-1] in self._sent_as_system and len(names) == 1 and self._is_code:
            return True
        return signs.is_prompt(names, words, in_prompts_file=in_prompts_file, near_models=self._near_models)

    def _texts(self, symbol: str) -> list[Text]:
        """Return a symbol's text, or those of its messages. None if it has neither, or cannot be read."""
        try:
            value = self._file.value(symbol, self._read)
        except ProjectError as error:
            last = symbol.rpartition(".")[2]
            self._errors[self._file.line_of(symbol), last] = error
            if not self._is_code and signs.is_prompt_name(last) and self._starts_long_text(symbol):
                self.unread.append(str(error))
            return []
        return [value] if isinstance(value, Text) else [text for _, text in as_chat(value)]

    def _starts_long_text(self, symbol: str) -> bool:
        line = self._file.line_of(symbol)
        return signs.is_prose(" ".join(self._file.lines[line - 1 : line + 3]), 3 * signs.FEWEST_WORDS)

    def _known_texts(self) -> Iterator[Text]:
        return (text for one in self.candidates for text in one.texts)

    def _has_new_words(self, texts: list[Text]) -> bool:
        """True if the texts have enough words that no prompt so far has as one of its texts."""
        known = set(self._known_texts())
        return signs.is_prose(_words([text for text in texts if text not in known]))

    def _is_held(self, text: Text) -> bool:
        """True if a prompt so far is made of this text's literal."""
        words = _squeezed(max(text.literals, key=len))
        holders = (known for known in self._known_texts() if text.spans[0] in known.spans)
        return any(words in _squeezed(known.text) for known in holders)

    def _is_part_of_another(self, candidate: LikelyPrompt) -> bool:
        """True for a text that is tested within another prompt, unless it is a constant that is named as one."""
        if len(candidate.texts) > 1 or (len(candidate.names) == 1 and signs.is_prompt_name(candidate.names[0])):
            return False
        (text,) = candidate.texts
        longer = (known for known in self._known_texts() if len(known.text) > len(text.text))
        return any(set(text.spans) <= set(known.spans) and text.text.strip() in known.text for known in longer)


def _names_of(passage: Passage) -> list[str]:
    """Return the names that lead to a passage. What a function returns goes by the function's name."""
    owner, labels = passage.surroundings
    names = [label for label in labels if label not in (FORMATTED, RETURNED)]
    if RETURNED in labels or not names:
        names = [*owner, *names]
    return names or [passage.key]


def _words(texts: list[Text]) -> str:
    return "\n".join("{}".join(text.literals) for text in texts)


def _squeezed(text: str) -> str:
    return "".join(text.split())
