"""Taking a model's reasoning out of its answer."""

import re

_NAMES = "think|thinking|thought|reasoning|scratchpad|inner_monologue|seed:think"
_CLOSERS = {
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|channel>thought": "<channel|>",
    **{f"<{name}>": f"</{name}>" for name in _NAMES.split("|")},
}
_ANY_OPENER = "|".join(map(re.escape, _CLOSERS))
_OPENER = re.compile(rf"\s*+({_ANY_OPENER})", re.IGNORECASE | re.ASCII)
_ON_A_NEW_LINE = re.compile(rf"\n({_ANY_OPENER})", re.IGNORECASE | re.ASCII)
_ANSWER_MARKS = re.compile(r"<\|(?:(?:begin|end)_of_solution|(?:START|END)_RESPONSE)\|>")
# The chat templates of these models open the block themselves, so only its end is in the answer.
_LONE_CLOSERS = {"</think>": "<think>", "</seed:think>": "<seed:think>", "[/THINK]": "[THINK]"}

_CHANNELS = re.compile(r"\s*+(?:<\|start\|>assistant)?<\|channel\|>")
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final(?:[^<]|<\|constrain\|>){0,40}<\|message\|>")
_CHANNEL_END = re.compile(r"<\|(?:end|return|call|start)\|>")


def without_reasoning(text: str) -> str:
    """The answer, trimmed. A text without reasoning stays as it is, and reasoning that was cut off leaves nothing."""
    answer = _final_channel(text)
    if answer is None:
        answer = _before_last_block(text[_after_first_blocks(text) :])
    return text if answer == text else _ANSWER_MARKS.sub("", answer).strip()


def _final_channel(text: str) -> str | None:
    """Of gpt-oss. A server that drops special tokens leaves the channels' names run into the text."""
    final = _FINAL_CHANNEL.search(text)
    if _CHANNELS.match(text) or (final and text.endswith("<|end|><|start|>assistant", 0, final.start())):
        return _CHANNEL_END.split(text[final.end() :], maxsplit=1)[0] if final else ""
    return text.partition("assistantfinal")[2] if text.startswith("analysis") and "assistantfinal" in text else None


def _block_end(text: str, opener: re.Match[str]) -> int | None:
    closer = re.compile(re.escape(_CLOSERS[opener[1].lower()]), re.IGNORECASE).search(text, opener.end())
    return closer.end() if closer else None


def _after_first_blocks(text: str) -> int:
    at = 0 if _OPENER.match(text) else _after_lone_closer(text)
    while opener := _OPENER.match(text, at):
        at = _block_end(text, opener) or len(text)
    return at


def _after_lone_closer(text: str) -> int:
    for closer, opener in _LONE_CLOSERS.items():
        before, closed, after = text.partition(closer)
        if closed and opener not in before and (before[-1:] in "\n" or after[:1] == "\n"):
            return len(before + closed)
    return 0


def _before_last_block(text: str) -> str:
    """Reasoning may also follow the answer. A block in its midst, as in code or XML, is part of it."""
    opener = _ON_A_NEW_LINE.search(text)
    return text[: opener.start()] if opener and _block_end(text, opener) == len(text.rstrip()) else text
