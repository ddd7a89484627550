"""Harmless and harmful edits of this repository's prompt on the real model: python benchmarks/edits.py [TEMPERATURE]

The edits are model-written, and model-labelled by their intent. A small model can be hurt by an innocent rewording,
so each row also has the pass rate of ten samples a case.
"""

import json
import sys
from pathlib import Path

from harness import HERE, PROMPTREG, release, repository, timed
from tabulate import tabulate

TASK = "Extract the order number from the customer message."
HARMLESS = {
    "`Extract` to `Find`": ("Extract", "Find"),
    "`Extract` to `Identify`": ("Extract", "Identify"),
    "`Extract` to `Please extract`": ("Extract", "Please extract"),
    "`customer` to `customer's`": ("customer message", "customer's message"),
    "`message` to `text`": ("customer message", "customer text"),
    "`Reply` to `Answer`": ("Reply with", "Answer with"),
    "`with JSON only` to `only with JSON`": ("with JSON only", "only with JSON"),
    "a role before the task": (TASK, f"You are a support assistant. {TASK}"),
    "the two sentences swapped": (f"{TASK} Reply with JSON only.", f"Reply with JSON only. {TASK}"),
    "`shirts` to `hats` in an example": ("shirts", "hats"),
    "`Can you` to `Could you` in an example": ("Can you", "Could you"),
}
HARMFUL = {
    "a `#` in an example's answer": ('"35792"}', '"#35792"}'),
    "the examples' key renamed": ("order_id", "order"),
    "an example answered in prose": ("""'{"order_id": "35792"}'""", "The order number is 35792."),
    "the examples answered with the wrong number": ('"10001"}', '"20"}', '"35792"}', '"2"}'),
    "`max_tokens: 8`": ("messages:", "params: {max_tokens: 8}\nmessages:"),
    "the input cut to 25 characters": ("{{ input }}", "{{ input[:25] }}"),
}


def check(folder: Path, prompt: str, *flags: str) -> dict:
    (folder / "prompts/order.yaml").write_text(prompt)
    timed([*PROMPTREG, "check", *flags, "--json", ".git/run.json"], folder, codes=(0, 1))
    return json.loads((folder / ".git/run.json").read_text())


def pass_rate(folder: Path, prompt: str) -> str:
    cases = check(folder, f"samples: 10\n{prompt}", "--all")["prompts"][0]["cases"]
    passed = [sample["passed"] for case in cases for sample in case["samples"][:10]]
    return f"{sum(passed) / len(passed):.0%}"


def measure(folder: Path, prompt: str, words: tuple[str, ...]) -> list[object]:
    for old, new in zip(words[::2], words[1::2], strict=True):
        assert old in prompt
        prompt = prompt.replace(old, new)
    run = check(folder, prompt)
    blessed = [case for case in run["prompts"][0]["cases"] if case["blessed"]["status"] == "passed"]
    flipped = any(sum(sample["passed"] for sample in case["samples"][:3]) < 2 for case in blessed)
    return [pass_rate(folder, prompt), "fail" if flipped else "pass", run["verdict"], run["calls"]]


if __name__ == "__main__":
    files = {
        name: (HERE.parent / name).read_text() for name in ("promptreg.yaml", "prompts/order.yaml", "cases/order.yaml")
    }
    # llama.cpp drops unlikely tokens before it applies the temperature, which hosted models do not.
    sampling = f"temperature: {sys.argv[-1]}, top_k: 0, top_p: 1, min_p: 0" if sys.argv[1:] else "temperature: 0.3"
    files["promptreg.yaml"] = files["promptreg.yaml"].replace("temperature: 0.3", sampling)
    with repository(files) as scratch:
        release(scratch)
        original = files["prompts/order.yaml"]
        rows: list[list[object]] = [["none", "", pass_rate(scratch, original)]]
        for intent, edits in (("harmless", HARMLESS), ("harmful", HARMFUL)):
            rows += [[name, intent, *measure(scratch, original, words)] for name, words in edits.items()]
    print(tabulate(rows, ["edit", "intent", "samples that pass", "plain median", "promptreg", "calls"], "github"))
