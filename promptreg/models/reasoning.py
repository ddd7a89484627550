"""Taking a model's reasoning out of its answer."""

import re

_TAG_NAMES = ("think", "thinking", "thought", "reasoning", "scratchpad", "inner_monologue", "seed:think")
_CLOSERS = {  # each mark that opens a block of reasoning, and the one that closes it
    "[think]": "[/think]",
    "◁think▷": "◁/think▷",
    "<|begin_of_thought|>": "<|end_of_thought|>",
    "<|start_thinking|>": "<|end_thinking|>",
    "<|channel>thought": "<channel|>",
    **{f"<{name}>": f"</{name}>" for name in _TAG_NAMES},
}
_ANY_OPENER = "|".join(map(re.escape, _CLOSERS))
_OPENER = re.compile(rf"\s*+({_ANY_OPENER})", re.IGNORECASE | re.ASCII)
_OPENER_ON_A_NEW_LINE = re.compile(rf"\n({_ANY_OPENER})", re.IGNORECASE | re.ASCII)
# Some models also put marks around the answer itself.
_ANSWER_MARKS = re.compile(r"<\|(?:(?:begin|end)_of_solution|(?:START|END)_RESPONSE)\|>")
# The chat templates of some models open the block themselves, so only its end is in the answer.
_LONE_CLOSERS = {"</think>": "<think>", "</seed:think>": "<seed:think>", "[/THINK]": "[THINK]"}

# gpt-oss writes in channels, of which only the final one is the answer.
_FIRST_CHANNEL = re.compile(r"\s*+(?:<\|start\|>assistant)?<\|channel\|>")
_FINAL_CHANNEL = re.compile(r"<\|channel\|>final(?:[^<]|<\|constrain\|>){0,40}<\|message\|>")
_CHANNEL_END = re.compile(r"<\|(?:end|return|call|start)\|>")


def without_reasoning(text: str) -> str:
    """Return the answer alone, trimmed.

    A text without reasoning stays as it is. Reasoning that was cut off leaves nothing.
    """
    answer = _final_channel(text)
    if answer is None:
        answer = _without_last_block(_without_first_blocks(text))
    if answer == text:
        return text
    return _ANSWER_MARKS.sub("", answer).strip()


def _final_channel(text: str) -> str | None:
    """Return the final channel of a text by gpt-oss, or None if the text has no channels."""
    final = _FINAL_CHANNEL.search(text)
    follows_other_channel = final and text[: final.start()].endswith("<|end|><|start|>assistant")
    if _FIRST_CHANNEL.match(text) or follows_other_channel:
        if not final:
            return ""
        return _CHANNEL_END.split(text[final.end() :], maxsplit=1)[0]
    # A server that drops special tokens leaves the channels' names run into the text.
    if text.startswith("analysis") and "assistantfinal" in text:
        return text.partition("assistantfinal")[2]
    return None


def _without_first_blocks(text: str) -> str:
    position = 0 if _OPENER.match(text) else _end_of_lone_closer(text)
    while opener := _OPENER.match(text, position):
        position = _end_of_block(text, opener) or len(text)
    return text[position:]


def _without_last_block(text: str) -> str:
    """Return the text without reasoning that follows the answer. A block in its midst, as in code or XML, stays."""
    opener = _OPENER_ON_A_NEW_LINE.search(text)
    if opener and _end_of_block(text, opener) == len(text.rstrip()):
        return text[: opener.start()]
    return text


def _end_of_block(text: str, opener: re.Match[str]) -> int | None:
    """Return the position after the mark that closes this block, or None if it is never closed."""
    closer = _CLOSERS[opener[1].lower()]
    found = re.compile(re.escape(closer), re.IGNORECASE).search(text, opener.end())
    return found.end() if found else None


def _end_of_lone_closer(text: str) -> int:
    """Return the position after a closing mark that has no opener and starts or ends a line, or else 0."""
    for closer, opener in _LONE_CLOSERS.items():
        before, found, after = text.partition(closer)
        if not found or opener in before:
            continue
        if not before or before.endswith("\n") or after.startswith("\n"):
            return len(before) + len(closer)
    return 0
