"""Texts that are written in the middle of code, such as a call's argument, and the symbols that name them.

The symbol is `OWNER:KEY`. The second text with the same owner and key is `OWNER:KEY#2`.
"""

from collections import Counter
from collections.abc import Iterable
from typing import Any, NamedTuple

ROLES = ("system", "developer", "user", "human", "assistant", "ai")
RETURNED = "return"  # the key of a text that a function returns
CONTENT_KEYS = ("content", "text")  # these say nothing of a text, so a call's name stands for them
FORMATTED = "format"  # a label of a text on which the code calls `.format()`


class Surroundings(NamedTuple):
    """Where a piece of code stands.

    `owner` has the names of the classes and functions around it. `labels` are the names, calls and keys through which
    its statement passes it, the outermost first.
    """

    owner: tuple[str, ...] = ()
    labels: tuple[str, ...] = ()

    def within(self, name: str) -> "Surroundings":
        return Surroundings((*self.owner, name))

    def labelled(self, *labels: str) -> "Surroundings":
        return Surroundings(self.owner, (*self.labels, *filter(None, labels)))

    def of_statement(self, label: str = "") -> "Surroundings":
        return Surroundings(self.owner).labelled(label)


class Passage(NamedTuple):
    """A text in code. `words` are its literals, and `node` is what its language needs to work it out."""

    surroundings: Surroundings
    line: int
    words: str
    node: Any

    @property
    def key(self) -> str:
        labels = [label for label in self.surroundings.labels if label != FORMATTED]
        return labels[-1] if labels else "text"


def by_symbol(passages: Iterable[Passage]) -> dict[str, Passage]:
    named = {}
    counts = Counter[str]()
    for passage in passages:
        symbol = f"{'.'.join(passage.surroundings.owner)}:{passage.key}"
        counts[symbol] += 1
        named[symbol if counts[symbol] == 1 else f"{symbol}#{counts[symbol]}"] = passage
    return named


def unnumbered(symbol: str) -> str:
    """Return a passage's symbol without its number, which leaves its owner and its key."""
    return symbol.partition("#")[0]
