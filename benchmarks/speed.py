"""promptreg, a bare httpx client and promptfoo on one loopback server: python benchmarks/speed.py [RUNS]

Each figure is the median of RUNS (default 3), after a warm-up that fills the bytecode caches.
"""

import itertools
import json
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path

from harness import HERE, PROMPTREG, Timed, git, loopback, promptfoo, release, repository, timed
from tabulate import tabulate

RUNS = int(sys.argv[1]) if sys.argv[1:] else 3
CHECKS = "[{type: contains, value: order}, {type: not-icontains, value: sorry}]"
Row = list[str]


def project(url: str, cases: int, concurrency: int, prompts: int = 1) -> dict[str, str]:
    """The same suite for both tools."""
    files = {
        "promptreg.yaml": f"models: {{default: {{provider: openai, base_url: '{url}', model: m}}}}\n"
        f"concurrency: {concurrency}\n"
    }
    for prompt in range(prompts):
        files[f"prompts/p{prompt}.md"] = f"You are help desk {prompt}. Answer this: {{{{ input }}}}\n"
        files[f"cases/p{prompt}.yaml"] = "".join(
            f"- vars:\n    input: Where is order {number}?\n  assert: {CHECKS}\n" for number in range(cases)
        )
    files["promptfooconfig.yaml"] = (
        "prompts: [file://prompts/p0.md]\ntests: file://cases/p0.yaml\n"
        f"providers: [{{id: 'openai:chat:m', config: {{apiBaseUrl: '{url}'}}}}]\n"
    )
    return files


def median(run: Callable[[], Timed], times: int = 1) -> Timed:
    return sorted(run() for _ in range(RUNS * times))[RUNS * times // 2]


def shown(one: Timed | None) -> str:
    return f"{one.seconds:.2f} s, {one.megabytes:.0f} MB" if one else ""


def row(job: str, ours: Timed, target: str, measured: str, met: bool, *others: Timed | None) -> Row:
    return [job, shown(ours), *map(shown, [*others, None, None][:2]), target, measured + ("" if met else " (missed)")]


def fresh_check(folder: Path, *flags: str) -> Timed:
    shutil.rmtree(folder / ".git/promptreg", ignore_errors=True)
    return timed([*PROMPTREG, "check", *flags], folder)


def evaluate(folder: Path, concurrency: int, *flags: str) -> Timed:
    command = ["eval", "--repeat", 3, "-j", concurrency, "--no-progress-bar", "--no-table", *flags]
    return timed([*promptfoo(), *command], folder)


def full_run(url: str, cases: int, concurrency: int, *, rival: bool = True) -> tuple[Timed, Timed, Timed | None]:
    """Every case, against a baseline and with an empty cache."""
    with repository(project(url, cases, concurrency)) as folder:
        release(folder)
        ours = median(lambda: fresh_check(folder, "--all"))
        assert f"{3 * cases:,} calls" in ours.output
        bare = median(lambda: timed([sys.executable, HERE / "bare.py", url, 3 * cases, concurrency], folder))
        return ours, bare, median(lambda: evaluate(folder, concurrency, "--no-cache")) if rival else None


def calling(server: str) -> Iterator[Row]:
    for cases, concurrency, most in ((100, 8, 1.12), (1000, 64, 1.2)):
        ours, bare, theirs = full_run(f"{server}/200/v1", cases, concurrency)
        floor = 3 * cases * 0.2 / concurrency
        job, ratio = f"{cases:,} cases × 3, 200 ms a call, concurrency {concurrency}", ours.seconds / floor
        yield row(job, ours, f"≤ {most}× the {floor:.1f} s floor", f"{ratio:.2f}×", ratio <= most, bare, theirs)
    ours, bare, theirs = full_run(f"{server}/0/v1", 1000, 8)
    assert theirs
    ratio, target = theirs.seconds / ours.seconds, "≤ 1/6 of promptfoo, ≤ 100 MB"
    met = ratio >= 6 and ours.megabytes <= 100
    yield row("1,000 cases × 3, no latency", ours, target, f"1/{ratio:.1f}", met, bare, theirs)
    large, bare, _ = full_run(f"{server}/0/v1", 10_000, 8, rival=False)
    ratio, target = large.seconds / ours.seconds, "≤ 11× the row above, ≤ 300 MB"
    met = ratio <= 11 and large.megabytes <= 300
    yield row("10,000 cases × 3, no latency", large, target, f"{ratio:.1f}×", met, bare)


def cached(server: str) -> Iterator[Row]:
    with repository(project(f"{server}/200/v1", 100, 8)) as folder:
        release(folder)
        with open(folder / "prompts/p0.md", "a") as prompt:
            prompt.write("Be kind.\n")
        timed([*PROMPTREG, "check"], folder)
        evaluate(folder, 8)
        ours, theirs = (
            median(lambda: timed([*PROMPTREG, "check"], folder), 3),
            median(lambda: evaluate(folder, 8)),
        )
        assert "\n0 calls (300 more from the cache" in ours.output
    ratio = theirs.seconds / ours.seconds
    yield row("100 cases, all cached", ours, "≤ 1/5 of promptfoo", f"1/{ratio:.1f}", ratio >= 5, None, theirs)


def one_edit(folder: Path) -> Timed:
    edits = itertools.count()

    def edit_and_check() -> Timed:
        with open(folder / "prompts/p0.md", "a") as prompt:
            prompt.write(f"Be kind, {next(edits)}.\n")
        return timed([*PROMPTREG, "check"], folder)

    return median(edit_and_check, 3)


def selecting(server: str) -> Iterator[Row]:
    with repository(project(f"{server}/0/v1", 50, 8)) as folder:
        release(folder)
        alone = one_edit(folder)
    with repository(project(f"{server}/0/v1", 50, 8, prompts=200)) as folder:
        release(folder)
        (folder / "notes.md").write_text("No prompt reads this.")
        ours = median(lambda: timed([*PROMPTREG, "check"], folder), 3)
        theirs = median(lambda: timed([*promptfoo(), "--version"], folder))
        job, ratio = "nothing affected, among 200 prompts and 10,000 cases", theirs.seconds / ours.seconds
        yield row(job, ours, "≤ 1/6 of `promptfoo --version`", f"1/{ratio:.1f}", ratio >= 6, None, theirs)
        git(folder, "switch -q main")
        yield row("the same on the default branch", median(lambda: timed([*PROMPTREG, "check"], folder)), "", "", True)
        git(folder, "switch -q change")
        ours = one_edit(folder)
    ratio, target = ours.seconds / alone.seconds, f"≤ 2× the {alone.seconds:.2f} s in a repo of one"
    yield row("one prompt edited among those 200", ours, target, f"{ratio:.2f}×", ratio <= 2)


def rate_limited(server: str) -> Iterator[Row]:
    with repository(project(f"{server}/200-50/v1", 300, 64)) as folder:
        ours = median(lambda: fresh_check(folder))
    job, share = "300 cases × 3, 200 ms, concurrency 64, limited to 50 calls a second", 900 / 50 / ours.seconds
    yield row(job, ours, "≥ 85% of the allowed rate", f"{share:.0%}", share >= 0.85)


def load(server: str) -> Iterator[Row]:
    with repository(project(f"{server}/200/v1", 100, 8)) as folder:
        command = [*PROMPTREG, "load", "p0", "--concurrency", 64, "--requests", 1920, "--json", "load.json"]
        ours = timed(command, folder)
        share = json.loads((folder / "load.json").read_text())["levels"][0]["requests_per_second"] / 320
    job = "`load`, 1,920 requests, 200 ms, concurrency 64"
    yield row(job, ours, "≥ 90% of the ideal rate", f"{share:.0%}", share >= 0.9)


if __name__ == "__main__":
    with loopback() as address:
        rows = [one for job in (cached, calling, selecting, rate_limited, load) for one in job(address)]
    print(tabulate(rows, ["job", "promptreg", "bare httpx", "promptfoo", "target", "measured"], "github"))
    sys.exit(any("missed" in one[-1] for one in rows))
