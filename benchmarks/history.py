"""`log` over a long history, beside `git log` of the same baseline.

python benchmarks/history.py [COMMITS [CASES]]
"""

import multiprocessing
import resource
import shutil
import subprocess
import sys
from pathlib import Path
from statistics import median

from harness import ENV, PROMPTREG, Timed, git, loopback, repository, timed

ROUNDS = 5


def write_history(folder: Path, commits: int) -> None:
    """Each commit is a new version, with another prompt and another answer to one case."""
    path = "baselines/order.json"
    stream = ["git", "fast-import", "--quiet"]
    before, start, after = (folder / path).read_text().partition('"output": ["')
    with subprocess.Popen(stream, cwd=folder, env=ENV, stdin=subprocess.PIPE) as importer:
        assert importer.stdin
        for number in range(commits):
            head = before.replace('"1.0.0"', f'"1.0.{number}"', 1).replace("Be helpful.", f"Follow rule {number}.")
            content = f"{head}{start}{number} {after}".encode()
            header = f"commit refs/heads/main\ncommitter b <b@example.invalid> {1_700_000_000 + 600 * number} +0000\n"
            header += f"data 5\nBless\nM 644 inline {path}\ndata {len(content)}\n"
            importer.stdin.write(header.encode() + content + b"\n")
    (folder / path).write_bytes(content)


def main(commits: int = 5000, cases: int = 167) -> None:
    with loopback() as url:
        files = {
            "promptreg.yaml": f"models:\n  default: {{provider: openai, base_url: '{url}/0/v1', model: m}}\n",
            "prompts/order.yaml": "version: 1.0.0\nmessages:\n"
            "  - {role: system, content: Be helpful.}\n  - {role: user, content: '{{ input }}'}\n",
            "cases/order.yaml": "".join(
                f"- {{id: c{number}, input: Where is order {number}, assert: [{{type: not-contains, value: zzz}}]}}\n"
                for number in range(cases)
            ),
        }
        with repository(files) as folder, repository(files) as new:
            timed([*PROMPTREG, "bless"], folder)
            # In a process of its own, since a child's peak memory starts from its parent's.
            (writer := multiprocessing.Process(target=write_history, args=(folder, commits))).start()
            writer.join()
            git(folder, "repack -adfq")
            measure(folder, new, commits, cases)


def with_cpu(command: list[str], folder: Path) -> tuple[Timed, float]:
    """CPU seconds count git's too. It works beside promptreg on another core, which wall time leaves out."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    return timed(command, folder), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before


def measure(folder: Path, new: Path, commits: int, cases: int) -> None:
    """Start-up is the same command in the `new` repository, which has no history. A first run has no notes."""
    commands = {
        "git log": ["git", "log", "--", "baselines/order.json"],
        "start-up": [*PROMPTREG, "log", "order"],
        "first log": [*PROMPTREG, "log", "order"],
        "log": [*PROMPTREG, "log", "order"],
        "first log --html": [*PROMPTREG, "log", "order", "--html", "log.html"],
        "log --html": [*PROMPTREG, "log", "order", "--html", "log.html"],
    }
    rounds = []
    for _ in range(ROUNDS):
        shutil.rmtree(folder / ".git/promptreg", ignore_errors=True)
        rounds.append({name: with_cpu(line, new if name == "start-up" else folder) for name, line in commands.items()})
    assert len(rounds[0]["log"][0].output.splitlines()) == commits + 2
    size = (folder / "baselines/order.json").stat().st_size
    print(f"{commits:,} commits of a baseline with {cases} cases ({size / 1000:.0f} kB); medians of {ROUNDS}")
    wall = {name: median(one[name][0].seconds for one in rounds) for name in commands}
    cpu = {name: median(one[name][1] for one in rounds) for name in commands}
    for name in commands:
        times = (
            f"{seconds[name]:.2f} s {unit} ({seconds[name] / (seconds['git log'] + seconds['start-up']):.1f}×)"
            for unit, seconds in (("wall", wall), ("CPU", cpu))
        )
        print(f"{name:<18}{', '.join(times)}, {max(one[name][0].megabytes for one in rounds):.0f} MB")
    print("A ratio is to git log plus start-up.")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
