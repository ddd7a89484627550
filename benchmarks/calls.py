"""How many calls the command line makes until it has a verdict: python benchmarks/calls.py [RUNS]

The server counts them, so those that are in flight at a stop count too. The concurrency is the default.
"""

import contextlib
import json
import random
import statistics
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import HERE, PROMPTREG, release, repository, timed
from tabulate import tabulate

sys.path.append(str(HERE.parent / "tests"))
from servers import Call, Server

LATENCY = 0.02
TOPICS = (  # noqa: SIM905 (as a list it would take twenty lines)
    "refunds shipping invoices passwords coupons warranty returns customs batteries gifts "
    "pickup taxes sizes stock loyalty privacy repairs newsletters accounts deposits"
).split()
PLAIN_RULE = "Be brief."  # no case has a word of it
RULES = [PLAIN_RULE, *(f"Link to the page on {topic} if it helps." for topic in TOPICS)]
Figures = Iterator[tuple[str, int, int]]  # a job, its number of cases, and its calls


class Suite:
    """A blessed prompt on a simulated model. A fifth of its cases pass 60% to 90% of the time, the others 99%."""

    def __init__(self, size: int, seed: int, server: Server, folder: Path) -> None:
        self.size = size
        self._seed = seed
        self._server = server
        self._folder = folder
        rng = random.Random(f"{size} {seed}")
        self._rates = [rng.uniform(0.6, 0.9) if case % 5 == 4 else 0.99 for case in range(size)]
        self.is_broken: Callable[[int, str], bool] = lambda case, prompt: False
        server.answer = self._answer

    def _answer(self, call: Call) -> str:
        case = int(call.input.split()[1])
        rate = 0 if self.is_broken(case, call.text) else self._rates[case]
        time.sleep(LATENCY)
        return "right" if random.Random(f"{self._seed} {call.seed} {call.text}").random() < rate else "wrong"

    def write_prompt(self, rules: list[str]) -> None:
        (self._folder / "prompts/p.md").write_text("\n".join(rules) + "\n")

    def write_cases(self, guarding: int | None = None) -> None:
        cases = []
        for case in range(self.size):
            check = {"type": "contains", "value": "right"} | ({"guards": PLAIN_RULE} if case == guarding else {})
            cases.append({"id": f"c{case}", "input": f"Question {case} about {topic_of(case)}", "assert": [check]})
        (self._folder / "cases/p.yaml").write_text(json.dumps(cases))

    def delete_rule(self, rule: str, breaking: int) -> None:
        self.write_prompt([other for other in RULES if other != rule])
        self.is_broken = lambda case, prompt: case == breaking and rule not in prompt

    def calls(self, *words: str, code: int) -> int:
        """Run a command, which must end with this exit code, and return how many calls it made."""
        self._server.requests.clear()
        timed([*PROMPTREG, *words], self._folder, codes=(code,))
        return len(self._server.chats)

    def forget(self) -> None:
        """Delete the cache and the last run, as in a fresh clone."""
        for path in self._folder.glob(".git/promptreg/*"):
            path.unlink()


def topic_of(case: int) -> str:
    return TOPICS[case % len(TOPICS)]


@contextlib.contextmanager
def blessed_suite(size: int, seed: int) -> Iterator[Suite]:
    server = Server()
    config = f"models: {{default: {{provider: openai, base_url: '{server.url}/v1', model: m}}}}\n"
    with repository({"promptreg.yaml": config, "prompts/p.md": "", "cases/p.yaml": ""}) as folder:
        suite = Suite(size, seed, server, folder)
        suite.write_prompt(RULES)
        suite.write_cases()
        release(folder)
        yield suite
    server.stop()


def one_case_breaks(suite: Suite, guilty: int) -> Figures:
    def until_red(*flags: str) -> int:
        calls = suite.calls("check", "--no-cache", *flags, code=1)
        suite.forget()
        return calls

    suite.delete_rule(PLAIN_RULE, guilty)
    yield "one case breaks: the whole run", suite.size, until_red()
    yield "`--fail-fast`: no clue, which is a random order", suite.size, until_red("--fail-fast")
    suite.calls("check", "--case", f"c{guilty}", code=1)
    yield "`--fail-fast`: it blocked in the last run", suite.size, until_red("--fail-fast")
    suite.write_cases(guarding=guilty)
    yield "`--fail-fast`: it `guards` the deleted line", suite.size, until_red("--fail-fast")
    suite.write_cases()
    suite.delete_rule(next(rule for rule in RULES if topic_of(guilty) in rule), guilty)
    yield "`--fail-fast`: it is one of ten that share a word with the line", suite.size, until_red("--fail-fast")


def harmless_edit(suite: Suite) -> Figures:
    suite.write_prompt([*RULES, "Be kind."])
    suite.is_broken = lambda case, prompt: False
    yield "harmless edit", suite.size, suite.calls("check", code=0)


def every_case_breaks(suite: Suite) -> Figures:
    suite.write_prompt([*RULES, "Be wrong."])
    suite.is_broken = lambda case, prompt: "Be wrong." in prompt
    yield "every case breaks", suite.size, suite.calls("check", code=1)


def bless_after_drift(suite: Suite) -> Figures:
    suite.write_prompt([*RULES, "Be kind."])
    suite.is_broken = lambda case, prompt: case < 4
    yield "harmless edit, while four cases drift", suite.size, suite.calls("check", code=0)
    yield "`bless` right after that", suite.size, suite.calls("bless", code=0)


def all_jobs(run: int, runs: int) -> Figures:
    with blessed_suite(200, run) as suite:
        # The case that breaks is a steady one, and over the runs its place is spread evenly through the file.
        guilty = int(suite.size * (run + 0.5) / runs) // 5 * 5 + run % 4
        yield from one_case_breaks(suite, guilty)
        yield from harmless_edit(suite)
        yield from every_case_breaks(suite)
    with blessed_suite(40, run) as suite:
        yield from every_case_breaks(suite)
    with blessed_suite(12, run) as suite:
        yield from every_case_breaks(suite)
        yield from bless_after_drift(suite)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 6
    calls_by_job = defaultdict(list)
    for run in range(runs):
        for job, cases, calls in all_jobs(run, runs):
            calls_by_job[job, cases].append(calls)
    rows = []
    for (job, cases), calls in calls_by_job.items():
        mean = statistics.fmean(calls)
        rows.append([job, cases, f"{mean:.0f}", f"{min(calls)}–{max(calls)}", f"{mean / cases:.2f}"])
    print(tabulate(rows, ["job", "cases", "calls", "range", "calls a case"], "github", disable_numparse=True))
