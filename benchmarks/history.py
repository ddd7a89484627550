"""How long `log` takes over a long history, beside `git log` of the same baseline.

python benchmarks/history.py [COMMITS [CASES]]
"""

import multiprocessing
import subprocess
import sys
from pathlib import Path
from statistics import median

from harness import ENV, PROMPTREG, git, loopback, repository, timed

ROUNDS = 3
BASELINE = "baselines/order.json"


def write_history(folder: Path, commits: int) -> None:
    """Commit many versions of the baseline, each with another prompt and another answer to one case."""
    before_answer, answer_key, answer_and_rest = (folder / BASELINE).read_text().partition('"output": ["')
    command = ["git", "fast-import", "--quiet"]
    with subprocess.Popen(command, cwd=folder, env=ENV, stdin=subprocess.PIPE) as importer:
        assert importer.stdin
        for number in range(commits):
            start = before_answer.replace('"1.0.0"', f'"1.0.{number}"', 1)
            start = start.replace("Be helpful.", f"Follow rule {number}.")
            content = f"{start}{answer_key}{number} {answer_and_rest}".encode()
            timestamp = 1_700_000_000 + 600 * number
            header = f"commit refs/heads/main\ncommitter b <b@example.invalid> {timestamp} +0000\n"
            header += f"data 5\nBless\nM 644 inline {BASELINE}\ndata {len(content)}\n"
            importer.stdin.write(header.encode() + content + b"\n")
    (folder / BASELINE).write_bytes(content)


def main(commits: int = 500, cases: int = 167) -> None:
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
            writer = multiprocessing.Process(target=write_history, args=(folder, commits))
            writer.start()
            writer.join()
            git(folder, "repack -adfq")
            measure(folder, new, commits, cases)


def measure(folder: Path, new: Path, commits: int, cases: int) -> None:
    """Print the times. Start-up is the same `log` in the repository `new`, which has no history."""
    log = [*PROMPTREG, "log", "order"]
    jobs = {
        "git log": (["git", "log", "--", BASELINE], folder),
        "start-up": (log, new),
        "log": (log, folder),
        "log --html": ([*log, "--html", "log.html"], folder),
    }
    rounds = []
    for _ in range(ROUNDS):
        rounds.append({name: timed(command, where) for name, (command, where) in jobs.items()})
    header_lines = 2
    assert len(rounds[0]["log"].output.splitlines()) == header_lines + commits
    size = (folder / BASELINE).stat().st_size
    print(f"{commits:,} commits of a baseline with {cases} cases ({size / 1000:.0f} kB); medians of {ROUNDS}")
    for name in jobs:
        seconds = median(one[name].seconds for one in rounds)
        megabytes = max(one[name].megabytes for one in rounds)
        print(f"{name:<12}{seconds:.2f} s, {megabytes:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
