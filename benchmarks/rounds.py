"""How many times a run waits for the model, one call after another: python benchmarks/rounds.py [RUNS] [COMMAND...]

With enough concurrency that is all a run's time. COMMAND is another build of promptreg, to measure in its place.
"""

import random
import statistics
import sys
import time

from harness import HERE, PROMPTREG, git, repository, timed
from tabulate import tabulate

sys.path.append(str(HERE.parent / "tests"))
from servers import Call, Server

LATENCY = 1.0  # long, so that promptreg's own time adds little
CONCURRENCY = 64
SCENARIOS = {  # cases, how many of them are flaky, and how many the edit breaks
    "3 steady cases, one breaks": (3, 0, 1),
    "20 cases, half flaky, harmless edit": (20, 10, 0),
    "100 cases, a fifth flaky, harmless edit": (100, 20, 0),
    "100 cases, a fifth flaky, one breaks": (100, 20, 1),
}


def measure(command: list[str], cases: int, flaky: int, broken: int, run: int) -> tuple[float, int]:
    """The time from the first request to the last reply, in latencies, and the calls."""
    server = Server()
    starts = []

    def answer(call: Call) -> str:
        case = int(call.input)
        edited = "Kindly" in call.text
        rate = 0.05 if edited and case >= cases - broken else 0.6 + 0.3 * case / flaky if case < flaky else 0.99
        if starts or edited:
            starts.append(time.perf_counter())
            time.sleep(LATENCY)
        return "right" if random.Random(f"{run} {call.seed} {call.text}").random() < rate else "wrong"

    server.answer = answer
    model = f"{{provider: openai, base_url: '{server.url}/v1', model: m}}"
    files = {
        "promptreg.yaml": f"models: {{default: {model}}}\nconcurrency: {CONCURRENCY}\n",
        "prompts/p.md": "Be helpful.",
        "cases/p.csv": "input,__expected\n" + "".join(f"{case},right\n" for case in range(cases)),
    }
    with repository(files) as folder:
        timed([*command, "bless"], folder)
        git(folder, "add .", "commit -q -m Bless", "switch -q -c change")
        (folder / "prompts/p.md").write_text("Be helpful. Kindly.")
        timed([*command, "check"], folder, codes=(0, 1))
    server.stop()
    return (max(starts) - min(starts)) / LATENCY + 1, len(starts)


if __name__ == "__main__":
    runs = int(sys.argv[1]) if sys.argv[1:] else 5
    rows = []
    for name, suite in SCENARIOS.items():
        results = [measure(sys.argv[2:] or PROMPTREG, *suite, run) for run in range(runs)]
        rounds, calls = map(statistics.fmean, zip(*results, strict=True))
        rows.append([name, f"{rounds:.1f}", f"{calls:.0f}"])
    print(tabulate(rows, ["scenario", "rounds", "calls"], "github"))
