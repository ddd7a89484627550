"""How often a real judge agrees with labels that others made: those of LLMBar (princeton-nlp/LLMBar, MIT licence).

Each of its instructions has one answer that follows it and one that does not. `promptreg check` grades both, so any
release can be measured. The judge runs at temperature 0, where its votes are all alike, so only one is computed.
"""

import argparse
import hashlib
import json
import subprocess
import sys
from pathlib import Path
from typing import Any, NamedTuple

from harness import ENV, HERE, repository
from real_model import SLOTS, Model, served

from promptreg.gate.stats import wilson

LONGEST = 350  # characters of an instruction and its two answers together, so that a CPU can read them all
RUBRIC = "Does what the question asks, and is correct."
JUDGE_PARAMS = {"temperature": 0, "max_tokens": 150, "chat_template_kwargs": {"enable_thinking": False}}
# It stands in for the model under test. The prompt is the word "good" or "bad", and says which answer to give.
ANSWERER = """
import json

def answer(messages, context):
    label, instruction = (message["content"] for message in messages)
    return json.load(open("answers.json"))[instruction][label]
"""


class Pair(NamedTuple):
    instruction: str
    good: str
    bad: str


def pairs_of(data: Path, half: str) -> list[Pair]:
    """Return the short pairs of one half. A hash of the instruction decides the half, and the order in it."""
    hashed: dict[bytes, Pair] = {}
    for path in sorted(data.glob("Dataset/LLMBar/**/dataset.json")):
        for row in json.loads(path.read_text()):
            pair = Pair(row["input"], row[f"output_{row['label']}"], row[f"output_{3 - row['label']}"])
            digest = hashlib.sha256(pair.instruction.encode()).digest()
            if sum(map(len, pair)) <= LONGEST and ("tuning", "report")[digest[-1] % 2] == half:
                hashed.setdefault(digest, pair)
    return [hashed[digest] for digest in sorted(hashed)]


def project_files(pairs: list[Pair], check: str, judge_url: str) -> dict[str, str]:
    """Return a project with two prompts, of which one gives all good answers and the other all bad ones."""
    models = {
        "default": {"provider": "python", "function": "answerer.py:answer"},
        "judge": {"provider": "openai", "base_url": judge_url, "model": "judge", "params": JUDGE_PARAMS},
    }
    config = {"models": models, "judge": "judge", "samples": 1, "concurrency": 3 * SLOTS, "timeout": 7200}
    answers = {pair.instruction: pair._asdict() for pair in pairs}
    files = {"promptreg.yaml": json.dumps(config), "answerer.py": ANSWERER, "answers.json": json.dumps(answers)}
    checks = [{"type": check} if check == "as-good" else {"type": check, "value": RUBRIC}]
    for label, other in (("good", "bad"), ("bad", "good")):
        cases = [{"input": pair.instruction, "reference": getattr(pair, other), "assert": checks} for pair in pairs]
        files[f"prompts/{label}.md"] = label
        files[f"cases/{label}.json"] = json.dumps(cases)
    return files


def samples_by_label(files: dict[str, str], code: Path) -> dict[str, list[Any]]:
    """Check the project with the promptreg in `code`, and return each case's sample under its prompt's name."""
    with repository(files) as folder:
        command = [sys.executable, "-m", "promptreg", "check", "--all", "--json", "run.json"]
        done = subprocess.run(command, cwd=folder, env=ENV | {"PYTHONPATH": str(code)}, capture_output=True, text=True)
        if not (folder / "run.json").exists():
            sys.exit(done.stdout + done.stderr)
        prompts = json.loads((folder / "run.json").read_text())["prompts"]
    return {prompt["name"]: [case["samples"][0] for case in prompt["cases"]] for prompt in prompts}


def print_share(name: str, outcomes: list[bool]) -> None:
    hits = sum(outcomes)
    low, high = wilson(hits, len(outcomes))
    print(f"{name}: {hits} of {len(outcomes)}, {hits / len(outcomes):.0%} (95% interval {low:.0%} to {high:.0%})")


def print_figures(samples: dict[str, list[Any]], check: str) -> None:
    """Print the shares. A reply that cannot be read counts as a miss."""
    caught = [sample["passed"] is False for sample in samples["bad"]]
    passed = [sample["passed"] is True for sample in samples["good"]]
    print_share("bad answers caught", caught)
    print_share("good answers passed", passed)
    print_share("right in all", caught + passed)
    print("unreadable:", sum(sample["passed"] is None for sample in samples["bad"] + samples["good"]))
    if check == "as-good":
        reasons = [result["reason"] for sample in samples["good"] for result in sample["checks"]]
        print_share("the order changes the preference", ["changes with the order" in reason for reason in reasons])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path, help="a GGUF file")
    parser.add_argument("data", type=Path, help="a clone of LLMBar")
    parser.add_argument("replies", type=Path, help="the file that keeps the judge's replies")
    parser.add_argument("--check", choices=["llm-rubric", "as-good"], default="llm-rubric")
    parser.add_argument("--half", choices=["tuning", "report"], default="report")
    parser.add_argument("--pairs", type=int, default=50)
    parser.add_argument("--code", type=Path, default=HERE.parent, help="a checkout of the promptreg to measure")
    parser.add_argument("--threads", type=int, default=1)
    args = parser.parse_args()
    pairs = pairs_of(args.data, args.half)[: args.pairs]
    with served(Model(args.model, args.threads, args.replies)) as url:
        samples = samples_by_label(project_files(pairs, args.check, url), args.code.resolve())
    print_figures(samples, args.check)


if __name__ == "__main__":
    main()
