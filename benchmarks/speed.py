"""promptreg beside a bare httpx client, pydantic-evals and promptfoo: python benchmarks/speed.py [RUNS [JOB...]]

Each figure is the median of RUNS (default 3). Programs that are compared take turns, to meet the same machine.
"""

import functools
import itertools
import json
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from harness import HERE, PROMPTREG, TOOLS, Timed, git, loopback, promptfoo, release, repository, timed
from tabulate import tabulate

RUNS = int(sys.argv[1]) if sys.argv[1:] else 3
SHORT = 5  # a job of about a second is run this many times as often
CHECKS = "[{type: contains, value: order}, {type: not-icontains, value: sorry}]"
Row = list[str]


class Goal(NamedTuple):
    target: str
    measured: str
    met: bool


def project(url: str, cases: int, concurrency: int, prompts: int = 1) -> dict[str, str]:
    """The same suite for both tools."""
    files = {
        "promptreg.yaml": f"models: {{default: {{provider: openai, base_url: '{url}', model: m}}}}\n"
        f"concurrency: {concurrency}\n"
    }
    for prompt in range(prompts):
        files[f"prompts/p{prompt}.md"] = f"You are help desk {prompt}. Answer this: {{{{ input }}}}\n"
        files[f"cases/p{prompt}.yaml"] = "".join(
            f"- vars:\n    input: Where is order {number}?\n  assert: {CHECKS}\n"
            for number in range(prompt * cases, (prompt + 1) * cases)
        )
    files["promptfooconfig.yaml"] = (
        "prompts: [file://prompts/p0.md]\ntests: file://cases/p0.yaml\n"
        f"providers: [{{id: 'openai:chat:m', config: {{apiBaseUrl: '{url}'}}}}]\n"
    )
    return files


def medians(*runs: Callable[[], Timed], times: int = 1) -> list[Timed]:
    turns = [[run() for run in runs] for _ in range(RUNS * times)]
    return [sorted(results)[len(results) // 2] for results in zip(*turns, strict=True)]


def times(ratio: float, most: float, what: str) -> Goal:
    return Goal(f"≤ {most}× {what}", f"{ratio:.2f}×", ratio <= most)


def memory(ours: Timed, most: int) -> Goal:
    return Goal(f"≤ {most} MB", f"{ours.megabytes:.0f} MB", ours.megabytes <= most)


def row(job: str, results: Sequence[Timed | None], *goals: Goal, columns: int = 4) -> Row:
    shown = [f"{one.seconds:.2f} s, {one.megabytes:.0f} MB" if one else "" for one in [*results, *[None] * columns]]
    measured = [goal.measured + ("" if goal.met else " (missed)") for goal in goals]
    print(job, *(f"{one.seconds:.2f} s ({one.cpu:.2f} s of CPU)" for one in results if one), *measured, file=sys.stderr)
    return [job, *shown[:columns], "; ".join(goal.target for goal in goals), "; ".join(measured)]


def fresh_check(folder: Path, *flags: str) -> Timed:
    shutil.rmtree(folder / ".git/promptreg", ignore_errors=True)
    return timed([*PROMPTREG, "check", *flags], folder)


def evaluate(folder: Path, concurrency: int, *flags: str) -> Timed:
    command = ["eval", "--repeat", 3, "-j", concurrency, "--no-progress-bar", "--no-table", *flags]
    return timed([*promptfoo(), *command], folder)


def full_run(url: str, cases: int, concurrency: int) -> list[Timed]:
    """Every case, against a baseline and with an empty cache."""
    with repository(project(url, cases, concurrency)) as folder:
        release(folder)
        peer = [TOOLS / "pydantic-evals/bin/python", HERE / "peer.py", url, cases, concurrency]
        results = medians(
            lambda: fresh_check(folder, "--all"),
            lambda: timed([sys.executable, HERE / "bare.py", url, 3 * cases, concurrency], folder),
            lambda: timed(peer, folder),
            lambda: evaluate(folder, concurrency, "--no-cache"),
        )
    assert f"{3 * cases:,} calls" in results[0].output
    return results


def calling(server: str) -> Iterator[Row]:
    for cases, concurrency, most in ((100, 8, 1.06), (1000, 64, 1.2)):
        results = full_run(f"{server}/200/v1", cases, concurrency)
        floor = 3 * cases * 0.2 / concurrency
        job = f"{3 * cases:,} calls of 200 ms, concurrency {concurrency}"
        yield row(job, results, times(results[0].seconds / floor, most, f"the {floor:.1f} s floor"))
    ours, bare, *_ = results = full_run(f"{server}/0/v1", 1000, 8)
    yield row("3,000 calls with no latency", results, times(ours.seconds / bare.seconds, 1.1, "bare"), memory(ours, 60))


def edit_and_run(folder: Path, command: str, edits: Iterator[int]) -> Timed:
    with open(folder / "prompts/p0.md", "a") as prompt:
        prompt.write(f"Be kind, {next(edits)}.\n")
    return timed([*PROMPTREG, command], folder)


def cached(server: str) -> Iterator[Row]:
    with repository(project(f"{server}/200/v1", 100, 8)) as folder:
        release(folder)
        edit_and_run(folder, "check", itertools.count())
        evaluate(folder, 8)
        ours, theirs = medians(lambda: timed([*PROMPTREG, "check"], folder), lambda: evaluate(folder, 8))
    assert "\n0 calls (300 more from the cache" in ours.output
    yield row(
        "300 calls, all cached", [ours, None, None, theirs], times(ours.seconds / theirs.seconds, 0.2, "promptfoo")
    )


def rate_limited(server: str) -> Iterator[Row]:
    with repository(project(f"{server}/200-50/v1", 300, 64)) as folder:
        (ours,) = medians(lambda: fresh_check(folder))
    job = "300 cases × 3, 200 ms, concurrency 64, limited to 50 calls a second"
    share = 900 / 50 / ours.seconds
    yield row(job, [ours], Goal("≥ 85% of the allowed rate", f"{share:.0%}", share >= 0.85))


def load(server: str) -> Iterator[Row]:
    with repository(project(f"{server}/200/v1", 100, 8)) as folder:
        command = [*PROMPTREG, "load", "p0", "--concurrency", 64, "--requests", 1920, "--json", "load.json"]
        ours = timed(command, folder)
        share = json.loads((folder / "load.json").read_text())["levels"][0]["requests_per_second"] / 320
    job = "`load`, 1,920 requests, 200 ms, concurrency 64"
    yield row(job, [ours], Goal("≥ 90% of the ideal rate", f"{share:.0%}", share >= 0.9))


def large(server: str) -> Iterator[Row]:
    """300 prompts with 50,100 cases. Beside each job is what it is held against."""
    url = f"{server}/0/v1"
    edits = itertools.count()
    pair = functools.partial(row, columns=2)
    with repository(project(url, 167, 8, prompts=300)) as folder, repository(project(url, 167, 8)) as alone:
        release(folder)
        release(alone)
        (folder / "notes.md").write_text("No prompt reads this.")
        commands = ([*PROMPTREG, "check"], [sys.executable, "-c", "import httpx"])
        for branch, where in (("main", "the default branch"), ("change", "a branch")):
            git(folder, f"switch -q {branch}")
            ours, start = medians(*(functools.partial(timed, command, folder) for command in commands), times=SHORT)
            assert "no prompt is affected" in ours.output
            goal = times(ours.seconds / start.seconds, 3, "starting Python and importing httpx")
            yield pair(f"nothing to do, on {where}", [ours, start], goal)
        for command in ("check", "bless"):
            runs = (functools.partial(edit_and_run, place, command, edits) for place in (folder, alone))
            ours, single = medians(*runs, times=SHORT)
            assert "501 calls" in ours.output
            goal = times(ours.seconds / single.seconds, 1.5, "a project of that prompt alone")
            yield pair(f"`{command}` after one edit", [ours, single], goal)
        git(folder, "switch -q --force main")
        yield pair("nothing to do, on the default branch of a new clone", [fresh_check(folder)])
        ours = fresh_check(folder, "--all")
        assert "150,300 calls" in ours.output
        yield pair("`check --all`, 150,300 calls", [ours], memory(ours, 300))


if __name__ == "__main__":
    tables = {
        ("promptreg", "bare httpx", "pydantic-evals", "promptfoo"): (cached, calling, rate_limited, load),
        ("promptreg", "held against"): (large,),
    }
    missed = False
    with loopback() as address:
        for columns, jobs in tables.items():
            chosen = [job for job in jobs if job.__name__ in sys.argv[2:] or not sys.argv[2:]]
            rows = [one for job in chosen for one in job(address)]
            if rows:
                print(tabulate(rows, ["job", *columns, "target", "measured"], "github"), end="\n\n")
            missed |= any("missed" in one[-1] for one in rows)
    sys.exit(missed)
