"""promptreg's speed and memory, each held against a target. See `python benchmarks/speed.py --help`.

Each figure is a median. Programs that are compared take turns, so that they meet the same load on the machine.
"""

import contextlib
import functools
import itertools
import json
import shutil
import statistics
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

import click
from harness import HERE, PROMPTREG, TOOLS, Timed, git, loopback, promptfoo, release, repository, timed
from tabulate import tabulate

SAMPLES = 3  # for each case, as by default
CONCURRENCY = 8
HIGH_CONCURRENCY = 64
SHORT_JOB_REPEATS = 5  # a job of about a second varies more, so it is run this many times as often
CHECKS = "[{type: contains, value: order}, {type: not-icontains, value: sorry}]"
EDIT_NUMBERS = itertools.count()  # no two edits are alike, so that the cache answers none


class Row(NamedTuple):
    """One line of the table: what was measured, and how it stands to its target."""

    job: str
    ours: Timed
    other: Timed | None
    target: str = ""
    measured: str = ""
    met: bool = True

    def cells(self) -> list[str]:
        ours = f"{self.ours.seconds:.2f} s, {self.ours.megabytes:.0f} MB"
        other = f"{self.other.seconds:.2f} s" if self.other else ""
        measured = self.measured if self.met else f"{self.measured} (missed)"
        return [self.job, ours, other, self.target, measured]


class Bench:
    """What the jobs share: the server, the number of runs, the size of the suites, and the large project."""

    def __init__(self, stack: contextlib.ExitStack, runs: int, scale: float) -> None:
        self._stack = stack
        self._server = stack.enter_context(loopback())
        self._runs = runs
        self._scale = scale
        self.large_prompts = self.scaled(300)
        self.cases_per_prompt = 167
        self.large_cases = self.large_prompts * self.cases_per_prompt

    def scaled(self, count: int) -> int:
        return max(1, round(count * self._scale))

    def url(self, milliseconds: int, calls_a_second: int | None = None) -> str:
        """Return the address at which the server has this latency, and perhaps a rate limit."""
        limit = f"-{calls_a_second}" if calls_a_second else ""
        return f"{self._server}/{milliseconds}{limit}/v1"

    def project(self, url: str, cases: int, concurrency: int = CONCURRENCY, prompts: int = 1) -> Path:
        """Return the folder of a new project that has no baseline."""
        return self._stack.enter_context(repository(suite(url, cases, concurrency, prompts)))

    def blessed_project(self, url: str, cases: int, concurrency: int = CONCURRENCY, prompts: int = 1) -> Path:
        folder = self.project(url, cases, concurrency, prompts)
        release(folder)
        return folder

    @functools.cached_property
    def large_project(self) -> Path:
        """The folder of the large project. Blessing it takes minutes, so all jobs share it."""
        return self.blessed_project(self.url(0), self.cases_per_prompt, prompts=self.large_prompts)

    def medians(self, *programs: Callable[[], Timed], repeats: int = 1) -> list[Timed]:
        """Run the programs in turns, and return the median figures of each."""
        results: list[list[Timed]] = [[] for _ in programs]
        for _ in range(self._runs * repeats):
            for program, its_results in zip(programs, results, strict=True):
                its_results.append(program())
        return [median(its_results) for its_results in results]


def median(results: list[Timed]) -> Timed:
    return Timed(
        seconds=statistics.median(result.seconds for result in results),
        megabytes=statistics.median(result.megabytes for result in results),
        cpu=statistics.median(result.cpu for result in results),
        output=results[-1].output,
    )


def suite(url: str, cases: int, concurrency: int, prompts: int) -> dict[str, str]:
    """Return the files of a suite that both promptreg and promptfoo can run. `cases` is the number for each prompt."""
    files = {
        "promptreg.yaml": (
            f"models: {{default: {{provider: openai, base_url: '{url}', model: m}}}}\nconcurrency: {concurrency}\n"
        ),
        "promptfooconfig.yaml": (
            "prompts: [file://prompts/p0.md]\ntests: file://cases/p0.yaml\n"
            f"providers: [{{id: 'openai:chat:m', config: {{apiBaseUrl: '{url}'}}}}]\n"
        ),
    }
    for prompt in range(prompts):
        orders = range(prompt * cases, (prompt + 1) * cases)
        files[f"prompts/p{prompt}.md"] = f"You are help desk {prompt}. Answer this: {{{{ input }}}}\n"
        files[f"cases/p{prompt}.yaml"] = "".join(
            f"- vars:\n    input: Where is order {order}?\n  assert: {CHECKS}\n" for order in orders
        )
    return files


def time_ratio(job: str, ours: Timed, other: Timed, at_most: float, other_name: str) -> Row:
    ratio = ours.seconds / other.seconds
    return Row(job, ours, other, f"≤ {at_most}× {other_name}", f"{ratio:.2f}×", met=ratio <= at_most)


def faster(job: str, ours: Timed, other: Timed, other_name: str) -> Row:
    ratio = ours.seconds / other.seconds
    return Row(job, ours, other, f"faster than {other_name}", f"{ratio:.2f}×", met=ratio < 1)


def check(folder: Path, *flags: str) -> Timed:
    return timed([*PROMPTREG, "check", *flags], folder)


def uncached_check(folder: Path, *flags: str) -> Timed:
    shutil.rmtree(folder / ".git/promptreg", ignore_errors=True)
    return check(folder, *flags)


def full_check(folder: Path, cases: int) -> Timed:
    """Check every case with an empty cache, and make sure that each sample was a call."""
    result = uncached_check(folder, "--all")
    assert f"{SAMPLES * cases:,} calls" in result.output
    return result


def after_an_edit(folder: Path, command: str) -> Timed:
    with open(folder / "prompts/p0.md", "a") as prompt:
        prompt.write(f"Be kind, {next(EDIT_NUMBERS)}.\n")
    return timed([*PROMPTREG, command], folder)


def promptfoo_eval(folder: Path, *flags: str) -> Timed:
    command = ["eval", "--repeat", SAMPLES, "-j", CONCURRENCY, "--no-progress-bar", "--no-table", *flags]
    return timed([*promptfoo(), *command], folder)


def latency(bench: Bench) -> Iterator[Row]:
    """300 calls of 200 ms, beside a bare httpx client."""
    url = bench.url(200)
    cases = bench.scaled(100)
    folder = bench.blessed_project(url, cases)
    bare_client = [sys.executable, HERE / "bare.py", url, SAMPLES * cases, CONCURRENCY]
    ours, bare = bench.medians(lambda: full_check(folder, cases), lambda: timed(bare_client, folder))
    yield time_ratio(f"{SAMPLES * cases:,} calls of 200 ms", ours, bare, 1.08, "a bare httpx client")


def no_latency(bench: Bench) -> Iterator[Row]:
    """3,000 calls that are answered at once, beside pydantic-evals."""
    url = bench.url(0)
    cases = bench.scaled(1000)
    folder = bench.blessed_project(url, cases)
    pydantic_evals = [TOOLS / "pydantic-evals/bin/python", HERE / "peer.py", url, cases, CONCURRENCY]
    ours, peer = bench.medians(lambda: full_check(folder, cases), lambda: timed(pydantic_evals, folder))
    yield faster(f"{SAMPLES * cases:,} calls with no latency", ours, peer, "pydantic-evals")


def nothing_to_do(bench: Bench) -> Iterator[Row]:
    """A change that affects none of 50,100 cases, beside the time that Python takes to start."""
    folder = bench.large_project
    (folder / "notes.md").write_text("No prompt reads this.")
    start_up = [sys.executable, "-c", "import httpx"]
    for branch, where in (("main", "the default branch"), ("change", "a branch")):
        git(folder, f"switch -q --force {branch}")
        ours, start = bench.medians(lambda: check(folder), lambda: timed(start_up, folder), repeats=SHORT_JOB_REPEATS)
        assert "no prompt is affected" in ours.output
        job = f"nothing to do among {bench.large_cases:,} cases, on {where}"
        yield time_ratio(job, ours, start, 3, "starting Python and importing httpx")


def memory(bench: Bench) -> Iterator[Row]:
    """The peak memory of a full check of 50,100 cases."""
    folder = bench.large_project
    git(folder, "switch -q --force main")
    (ours,) = bench.medians(lambda: full_check(folder, bench.large_cases))
    job = f"`check --all` of {bench.large_cases:,} cases"
    yield Row(job, ours, None, "≤ 500 MB", f"{ours.megabytes:.0f} MB", met=ours.megabytes <= 500)


def new_clone(bench: Bench) -> Iterator[Row]:
    """The first check of the large project on a machine, which has to parse every prompt."""
    folder = bench.large_project
    git(folder, "switch -q --force main")
    (ours,) = bench.medians(lambda: uncached_check(folder))
    yield Row("nothing to do, on the default branch of a new clone", ours, None)


def one_edit(bench: Bench) -> Iterator[Row]:
    """An edit of one prompt in the large project, beside a project that has only this prompt."""
    large = bench.large_project
    git(large, "switch -q --force change")
    small = bench.blessed_project(bench.url(0), bench.cases_per_prompt)
    for command in ("check", "bless"):
        programs = [functools.partial(after_an_edit, folder, command) for folder in (large, small)]
        ours, alone = bench.medians(*programs, repeats=SHORT_JOB_REPEATS)
        assert f"{SAMPLES * bench.cases_per_prompt} calls" in ours.output
        yield time_ratio(f"`{command}` after one edit", ours, alone, 1.5, "a project of that prompt alone")


def beside_promptfoo(bench: Bench) -> Iterator[Row]:
    """300 calls of 200 ms, fresh and then cached, beside promptfoo."""
    cases = bench.scaled(100)
    calls = SAMPLES * cases
    folder = bench.blessed_project(bench.url(200), cases)
    ours, theirs = bench.medians(lambda: full_check(folder, cases), lambda: promptfoo_eval(folder, "--no-cache"))
    yield faster(f"{calls:,} calls of 200 ms", ours, theirs, "promptfoo")

    after_an_edit(folder, "check")  # these two fill the caches
    promptfoo_eval(folder)
    ours, theirs = bench.medians(lambda: check(folder), lambda: promptfoo_eval(folder))
    assert f"\n0 calls ({calls:,} more from the cache" in ours.output
    yield time_ratio(f"{calls:,} calls, all cached", ours, theirs, 0.2, "promptfoo")


def rate_limited(bench: Bench) -> Iterator[Row]:
    """How much of a server's rate limit a check uses, when its concurrency is far too high."""
    allowed_rate = 50
    cases = bench.scaled(300)
    calls = SAMPLES * cases
    folder = bench.project(bench.url(200, allowed_rate), cases, HIGH_CONCURRENCY)
    (ours,) = bench.medians(lambda: uncached_check(folder))
    share = calls / ours.seconds / allowed_rate
    job = f"{calls:,} calls of 200 ms, concurrency {HIGH_CONCURRENCY}, limited to {allowed_rate} a second"
    yield Row(job, ours, None, "≥ 85% of the allowed rate", f"{share:.0%}", met=share >= 0.85)


def load(bench: Bench) -> Iterator[Row]:
    """How near `promptreg load` comes to the rate that its concurrency allows."""
    requests = bench.scaled(1920)
    folder = bench.project(bench.url(200), bench.scaled(100))
    command = [*PROMPTREG, "load", "p0", "--concurrency", HIGH_CONCURRENCY, "--requests", requests, "--json", "out"]
    rates = []

    def load_test() -> Timed:
        result = timed(command, folder)
        (level,) = json.loads((folder / "out").read_text())["levels"]
        rates.append(level["requests_per_second"])
        return result

    (ours,) = bench.medians(load_test)
    ideal_rate = HIGH_CONCURRENCY / 0.2
    share = statistics.median(rates) / ideal_rate
    job = f"`load`, {requests:,} requests of 200 ms, concurrency {HIGH_CONCURRENCY}"
    yield Row(job, ours, None, "≥ 90% of the ideal rate", f"{share:.0%}", met=share >= 0.9)


MAIN_JOBS = {"latency": latency, "no-latency": no_latency, "nothing-to-do": nothing_to_do, "memory": memory}
JOBS = MAIN_JOBS | {
    "new-clone": new_clone,
    "one-edit": one_edit,
    "promptfoo": beside_promptfoo,
    "rate-limited": rate_limited,
    "load": load,
}


@click.command()
@click.argument("names", nargs=-1, type=click.Choice([*JOBS, "all"]))
@click.option("--runs", default=3, type=click.IntRange(1), show_default=True, help="Runs for each median.")
@click.option("--scale", default=1.0, help="Shrink the suites by this factor, to try the script. Targets are for 1.")
def main(names: tuple[str, ...], runs: int, scale: float) -> None:
    """Run the named jobs, or else the first four. Exit with 1 if a target is missed."""
    chosen = JOBS if "all" in names else names or MAIN_JOBS
    rows = []
    with contextlib.ExitStack() as stack:
        bench = Bench(stack, runs, scale)
        for name in chosen:
            for row in JOBS[name](bench):
                print(*row.cells(), sep=" | ", file=sys.stderr)  # a later job may take many minutes
                rows.append(row)
    headings = ["job", "promptreg", "held against", "target", "measured"]
    print(tabulate([row.cells() for row in rows], headings, "github"))
    sys.exit(0 if all(row.met for row in rows) else 1)


if __name__ == "__main__":
    main()
