"""What the suites of `suggest` catch on a real model, which is also the author, for prompts that others wrote.

suggest_edits.yaml names the prompts and has their edits. Each prompt gets two suites: that of `suggest`, and the
author's inputs and checks with no proof. Both are blessed, and then checked after each edit.
"""

import argparse
import contextlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import yaml
from harness import HERE, git, repository
from real_model import SLOTS, Model, served
from suggest import PATH, is_red, prompt_file, promptreg
from tabulate import tabulate

from promptreg.authoring.suggest.author import Author
from promptreg.authoring.suggest.file import SuggestedFile
from promptreg.authoring.suggest.gathering import Gathering
from promptreg.authoring.suggest.inputs import nearest_first
from promptreg.authoring.suggest.rules import rules_of_prompt
from promptreg.authoring.suggest.trials import LEARNING, PROBING, SampleId, Trials
from promptreg.check.planning.workspace import open_project
from promptreg.engine.models import ModelPool
from promptreg.engine.scheduler import Engine
from promptreg.targets.variant import variant_of

PROMPTS = yaml.safe_load((HERE / "suggest_edits.yaml").read_text())
NAME = Path(PATH).stem
SUGGESTED = Path(f"cases/{NAME}/suggested.yaml")
NO_THINKING = {"chat_template_kwargs": {"enable_thinking": False}}
PARAMS = {"temperature": 0, "max_tokens": 24, **NO_THINKING}
AUTHOR_PARAMS = {"temperature": 0.7, "max_tokens": 100, **NO_THINKING}


class Outcome(NamedTuple):
    """What an edit did. `spoilt` counts the answers that were right before it, and are not after it."""

    prompt: str
    label: str
    spoilt: int
    red: bool
    red_without_proof: bool


def replaced(text: str, replacements: dict[str, str]) -> str:
    for old, new in replacements.items():
        assert old in text, old
        text = text.replace(old, new)
    return text


def public_prompt(folder: Path, name: str) -> str:
    source = (folder / f"{name}.txt").read_text()
    first, last = PROMPTS[name]["cut"]
    start = source.index(first)
    return replaced(source[start : source.index(last, start) + len(last)], PROMPTS[name].get("filled", {}))


def answered_rightly(model: Model, text: str, right: dict[str, str]) -> set[str]:
    """Return the inputs that a prompt answers rightly. This asks the model itself, and no suite has a part in it."""
    passed = set()
    for question, pattern in right.items():
        messages = [{"role": "system", "content": text}, {"role": "user", "content": question}]
        answer = model.reply({"messages": messages, **PARAMS})["choices"][0]["message"]["content"]
        print(f"  {question} → {answer!r}")
        if re.fullmatch(pattern, answer.strip()):
            passed.add(question)
    return passed


@contextlib.contextmanager
def project(text: str, url: str) -> Iterator[None]:
    """Work in a new repository that has one prompt, and no case."""
    server = {"provider": "openai", "base_url": url, "model": "real"}
    models = {"default": server | {"params": PARAMS}, "author": server | {"params": AUTHOR_PARAMS}}
    config = {"models": models, "author": "author", "concurrency": SLOTS, "timeout": 7200}
    files = {"promptreg.yaml": json.dumps(config), PATH: prompt_file([text])}
    with repository(files) as folder, contextlib.chdir(folder):
        yield


def reds(edited: list[str]) -> list[bool]:
    """Bless the suite, and return for each edited prompt whether it is red."""
    if not SUGGESTED.exists():
        return [False] * len(edited)
    print(SUGGESTED.read_text())
    code, report = promptreg("bless")
    print(report)
    if code:  # most cases fail from the start
        promptreg("bless", "--accept", "As the author wrote it")
    git(Path(), "add .", "commit -q -m Bless", "switch -q -c change")
    return [is_red(prompt_file([text])) for text in edited]


async def unproven_cases(engine: Engine) -> list[dict[str, Any]]:
    """Return a case for each check that the author proposes, on the input that it was proposed for."""
    variant = variant_of(engine.pool.head, NAME)
    rules = rules_of_prompt(variant)
    author = Author(engine.pool, "author", rules.text)
    aims = [index for index, instruction in enumerate(rules.instructions) if not instruction.is_example]
    gathering = Gathering(author, variant, rules, SuggestedFile(variant.project, NAME))
    inputs = await gathering.new_inputs([], None, aims, len(rules.instructions))
    trials = Trials(engine, variant)
    cases = []
    for index in aims if inputs else []:
        instruction = rules.instructions[index].text
        shown = nearest_first(inputs, index, instruction)[0]
        draws = [SampleId(variant, shown, LEARNING), SampleId(rules.without((index,)), shown, PROBING)]
        await trials.traces(draws)
        answer, without = (trials.reply(draw).output for draw in draws)
        for check in await author.propose_checks(instruction, shown.case.input, answer, without):
            cases.append({"id": f"case-{len(cases)}", **shown.question, "assert": [check]})
    return cases


def write_unproven_suite() -> None:
    with ModelPool(open_project(Path())) as pool:
        engine = Engine(pool)
        cases = engine.run(unproven_cases(engine))
    if cases:
        SUGGESTED.parent.mkdir(parents=True)
        SUGGESTED.write_text(yaml.safe_dump(cases, allow_unicode=True, sort_keys=False, default_flow_style=None))


def measure(name: str, text: str, model: Model, url: str) -> list[Outcome]:
    """Make one prompt's two suites, and try the edits on them. All that a user would read is printed."""
    labels = [label for label in ("harmful", "harmless") for _ in PROMPTS[name][label]]
    edited = [replaced(text, edit) for edit in PROMPTS[name]["harmful"] + PROMPTS[name]["harmless"]]
    with project(text, url):
        print(f"\n# {name}\n" + promptreg("suggest")[1])
        proven = reds(edited)
    with project(text, url):
        print(f"\n# {name}, with no proof")
        write_unproven_suite()
        unproven = reds(edited)
    before, *after = (answered_rightly(model, one, PROMPTS[name]["right"]) for one in (text, *edited))
    spoilt = [len(before - passed) for passed in after]
    return [Outcome(name, *row) for row in zip(labels, spoilt, proven, unproven, strict=True)]


def print_figures(outcomes: list[Outcome]) -> None:
    print(tabulate(outcomes, headers="keys"), end="\n\n")
    groups = {
        "harmful edits that spoil an answer": [one for one in outcomes if one.label == "harmful" and one.spoilt],
        "other harmful edits": [one for one in outcomes if one.label == "harmful" and not one.spoilt],
        "harmless edits": [one for one in outcomes if one.label == "harmless"],
    }
    for title, group in groups.items():
        unproven = sum(one.red_without_proof for one in group)
        print(f"{sum(one.red for one in group)} of {len(group)} {title} are red, and {unproven} with no proof.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("prompts", type=Path, help="the folder with the prompts' source files")
    parser.add_argument("replies", type=Path, help="the file that keeps the model's replies")
    parser.add_argument("--only", nargs="+", choices=PROMPTS, default=PROMPTS)
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    model = Model(args.model.resolve(), args.threads, args.replies.resolve())
    outcomes = []
    with served(model) as url:
        for name in args.only:
            outcomes += measure(name, public_prompt(args.prompts, name), model, url)
    print_figures(outcomes)


if __name__ == "__main__":
    main()
