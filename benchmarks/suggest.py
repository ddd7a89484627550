"""What the suites of `suggest` catch, on a simulated model: python benchmarks/suggest.py [PROMPT...]

It drives the real commands in one process: `suggest --count 0`, `bless`, and then `check` after each edit.
"""

import contextlib
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import yaml
from click.testing import CliRunner
from harness import git, repository
from obedient import INPUTS, PROMPTS, TOOLS, Rule
from tabulate import tabulate

from promptreg.cli import main
from promptreg.core.registry import PROVIDERS

ROLE = "You work at the help desk of an online shop."
FILLER = "Be helpful."
PATH = "prompts/desk.yaml"
STUBS = {tool: [{"result": "done"}] for tool in TOOLS}


def prompt_file(sentences: list[str], between: str = "\n") -> str:
    messages = [{"role": "system", "content": between.join(sentences)}, {"role": "user", "content": "{{ input }}"}]
    return yaml.safe_dump({"messages": messages}, allow_unicode=True)


def harmful_edits(rules: list[Rule]) -> Iterator[tuple[Rule, str]]:
    for deleted in rules:
        yield deleted, prompt_file([ROLE, *(rule.text for rule in rules if rule is not deleted), FILLER])


def harmless_edits(rules: list[Rule]) -> Iterator[str]:
    texts = [rule.text for rule in rules]
    yield prompt_file([ROLE, *texts])
    yield prompt_file([*texts, FILLER])
    yield prompt_file([ROLE, *reversed(texts), FILLER])
    yield prompt_file([ROLE, *texts, FILLER], "\n\n")
    yield prompt_file([ROLE, *(f"- {text}" for text in texts), FILLER])
    yield prompt_file([ROLE, *(rule.reworded for rule in rules), FILLER])
    yield prompt_file([ROLE, rules[0].reworded, *texts[1:], FILLER])
    yield prompt_file(["You answer the customers of a web shop.", *texts, FILLER])
    yield prompt_file([ROLE, *texts, FILLER, "Think of the customer first."])
    yield prompt_file([ROLE, "# Rules", *texts, "Be useful."])


def promptreg(*words: str) -> tuple[int, str]:
    done = CliRunner().invoke(main, words, catch_exceptions=False)
    assert done.exit_code in (0, 1), done.output
    return done.exit_code, done.output


def is_red(edited: str) -> bool:
    Path(PATH).write_text(edited)
    return promptreg("check")[0] == 1


def measure(name: str, tally: Counter[str]) -> list[object]:
    """Make one prompt's suite, try the edits on it, and return its row."""
    rules = PROMPTS[name]
    harmful = list(harmful_edits(rules))
    harmless = list(harmless_edits(rules))
    stubs = {"tools": STUBS} if any(rule.kind == "tool path" for rule in rules) else {}
    files = {
        "promptreg.yaml": f"models: {{default: {{provider: obedient, model: {name}}}}}",
        PATH: prompt_file([ROLE, *(rule.text for rule in rules), FILLER]),
        "cases/desk.json": json.dumps([{"input": text, **stubs} for text in INPUTS]),
    }
    with repository(files) as folder, contextlib.chdir(folder):
        _, account = promptreg("suggest", "--count", "0")
        if sys.argv[1:]:
            print(account, subprocess.getoutput("cat cases/desk/suggested.yaml"), sep="\n")
        promptreg("bless")
        git(folder, "add .", "commit -q -m Bless", "switch -q -c change")
        missed = [rule for rule, edited in harmful if not is_red(edited)]
        false_alarms = sum(map(is_red, harmless))
    calls = int(re.findall(r"It took (\d+) call", account)[0])
    instructions = int(re.findall(r"for (\d+) instruction", account)[0])
    tally.update(rules=len(rules), missed=len(missed), harmless=len(harmless), false_alarms=false_alarms)
    tally.update(calls=calls, instructions=instructions)
    return [name, len(rules), ", ".join(rule.text for rule in missed), false_alarms, round(calls / instructions, 1)]


if __name__ == "__main__":
    PROVIDERS.built_in["obedient"] = "obedient:Obedient"
    tally: Counter[str] = Counter()
    rows = [measure(name, tally) for name in sys.argv[1:] or PROMPTS]
    print(tabulate(rows, ["prompt", "rules", "not caught", "false alarms", "calls an instruction"]))
    print(f"\n{tally['rules'] - tally['missed']} of {tally['rules']} deleted rules are red.")
    print(f"{tally['false_alarms']} of {tally['harmless']} harmless edits are red.")
    print(f"{tally['calls'] / tally['instructions']:.1f} calls an instruction, on average.")
