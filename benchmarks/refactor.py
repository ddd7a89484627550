"""What a refactor of an app costs in CI, with a warm cache: python benchmarks/refactor.py"""

import json
import sys

from apps import APP, CASES, WORKERS, project
from harness import ENV, PROMPTREG, loopback, release, repository, timed
from tabulate import tabulate

if __name__ == "__main__":
    ENV["CI"] = "1"  # where require_bless holds
    with loopback() as address:
        files = project(f"{address}/0/v1", WORKERS)
        files["promptreg.yaml"] += "gate: {require_bless: true}\n"
        with repository(files) as folder:
            release(folder)
            (folder / "app.py").write_text(APP.replace("ask(", "ask_model("))
            timed([*PROMPTREG, "check", "--json", ".git/run.json"], folder, codes=(0, 1))
            run = json.loads((folder / ".git/run.json").read_text())
            timed([*PROMPTREG, "bless"], folder)
            written = timed(["git", "status", "--porcelain", "baselines"], folder).output.splitlines()
    assert len(run["prompts"][0]["cases"]) == CASES
    rows = [
        ["model calls after a refactor", "0", f"{run['calls']}, with {run['cached']} answers from the cache"],
        ["its verdict under `require_bless`", "pass", run["verdict"]],
        ["files that `bless` writes for it", "0", str(len(written))],
    ]
    print(tabulate(rows, ["job", "target", "measured"], "github", disable_numparse=True))
    sys.exit(run["calls"] > 0 or run["verdict"] != "pass" or bool(written))
