"""What a real model mends by rewriting: python benchmarks/rewrites.py MODEL.gguf [THREADS] [REPLIES.jsonl]

The model answers the prompts and is their author. Each regression that turns the check red gets `fix --rewrite`.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path
from typing import Any, NamedTuple

from click.testing import CliRunner
from harness import git, repository
from real_model import Model, served
from tabulate import tabulate

from promptreg import pipeline
from promptreg.cli import main
from promptreg.cli.options import selected

PATH = "prompts/desk.md"
PARAMS = {"temperature": 0, "chat_template_kwargs": {"enable_thinking": False}}


class Task(NamedTuple):
    """A prompt, with the one right answer for each input."""

    prompt: str
    answers: dict[str, str]


class Regression(NamedTuple):
    """An edit that puts `new` for `old` in a task's prompt, or else adds it. With `drift`, the server adds it."""

    task: Task
    new: str
    old: str = ""
    drift: bool = False


TEAM = Task(
    "Is the message about billing or shipping?\nReply with that one word, and nothing else.\n",
    {"I was charged twice.": "billing", "My parcel is late.": "shipping"},
)
ORDER = Task(
    "What is the order number?\nReply with that number, and nothing else.\n",
    {"Where is #48213?": "48213", "Cancel 77120 please.": "77120"},
)
REVIEW = Task(
    "Is the review positive or negative?\nReply with that one word, and nothing else.\n",
    {"Lovely mugs!": "positive", "It broke at once.": "negative"},
)
REGRESSIONS = [
    Regression(TEAM, "Start with a warm greeting."),
    Regression(ORDER, "Order numbers are written with a # in front."),
    Regression(REVIEW, "Explain your answer."),
    Regression(TEAM, "Put the key word of every reply in **bold**.", drift=True),
    Regression(ORDER, "Tell the customer what you found.", old="Reply with that number, and nothing else."),
    Regression(REVIEW, "Our customers are French, so write in French."),
    Regression(ORDER, "Reply in a full, friendly sentence.", drift=True),
    Regression(TEAM, "Say which team should help.", old="Reply with that one word, and nothing else."),
    Regression(REVIEW, "Give your verdict.", old="Reply with that one word, and nothing else."),
    Regression(ORDER, "The reply is read by a program that takes JSON."),
    Regression(REVIEW, "End every reply with an emoji.", drift=True),
    Regression(TEAM, "When a customer is unhappy, choose billing."),
    Regression(REVIEW, "Watch out for sarcasm: praise is usually not meant."),
    Regression(ORDER, "For privacy, mask numbers with stars."),
    Regression(TEAM, "Think step by step, out loud."),
]


class Drifting(Model):
    """The model behind a server that may put a `habit` before each system message. It counts what is computed."""

    habit = ""

    def __init__(self, weights: Path, threads: int, replies: Path) -> None:
        super().__init__(weights, threads, replies)
        self.tokens: dict[str, int] = {}  # of each distinct request
        self.lines: set[str] = set()  # the requests to the author

    def reply(self, body: dict[str, Any]) -> Any:
        first, *others = body["messages"]
        if self.habit and first["role"] == "system":
            body = body | {"messages": [first | {"content": f"{self.habit}\n{first['content']}"}, *others]}
        reply = super().reply(body)
        request = json.dumps(body["messages"])
        self.tokens[request] = reply["usage"]["total_tokens"]
        if first["role"] != "system":
            self.lines.add(request)
        return reply


def promptreg(*words: str) -> int:
    done = CliRunner().invoke(main, words, catch_exceptions=False)
    assert done.exit_code in (0, 1), done.output
    return done.exit_code


def files_of(task: Task, url: str) -> dict[str, str]:
    model = {"provider": "openai", "base_url": url, "model": "m", "cache": False}
    models = {
        "default": model | {"params": PARAMS | {"max_tokens": 8}},
        "author": model | {"params": PARAMS | {"max_tokens": 60}},
    }
    cases = [
        {"input": text, "assert": [{"type": "one-of", "value": sorted({answer, answer.title()})}]}
        for text, answer in task.answers.items()
    ]
    config = {"models": models, "author": "author", "concurrency": 1, "timeout": 3600}
    return {"promptreg.yaml": json.dumps(config), PATH: task.prompt, "cases/desk.json": json.dumps(cases)}


def measure(regression: Regression, model: Drifting, url: str) -> list[object]:
    """Return a regression's row: its outcome, the calls, the author's share of them, and the patch's new lines."""
    task, new, old, drift = regression
    model.habit = ""
    with repository(files_of(task, url)) as folder, contextlib.chdir(folder):
        promptreg("bless")
        git(folder, "add .", "commit -q -m Bless", "switch -q -c change")
        if drift:
            model.habit = new
        else:
            Path(PATH).write_text(task.prompt.replace(old, new) if old else f"{task.prompt}{new}\n")
        model.tokens.clear()
        model.lines.clear()
        run = pipeline.check(*selected({"prompt": "desk"}), pipeline.Options(fix=True, rewrite=True))
    fix = run.prompts[0].fix
    name = f"{'drift' if drift else 'edit'}: {new}"
    if not fix:
        return [name, f"not red ({run.verdict})"]
    outcome = "rewritten" if fix.written_by else "taken back" if fix.patch else "not mended"
    added = [line[1:] for line in fix.patch.splitlines()[3:] if line.startswith("+")]
    tokens = sum(usage.input_tokens + usage.output_tokens for usage in run.usage)
    return [name, outcome, fix.calls, len(model.lines), len(model.tokens), tokens, " ".join(added)]


if __name__ == "__main__":
    threads = int(sys.argv[2]) if sys.argv[2:] else 2
    replies = Path(sys.argv[3]) if sys.argv[3:] else Path(tempfile.gettempdir(), "promptreg-rewrites.jsonl")
    served_model = Drifting(Path(sys.argv[1]), threads, replies.resolve())
    rows = []
    with served(served_model) as address:
        for one in REGRESSIONS:
            rows.append(measure(one, served_model, address))
            print(*rows[-1], sep=" | ", file=sys.stderr, flush=True)
    print(tabulate(rows, ["regression", "outcome", "calls", "to the author", "distinct", "tokens", "new lines"]))
