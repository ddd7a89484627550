"""`make demo`: in a scratch copy of this project, break one character of the prompt and let promptreg find it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
RIGHT, WRONG = '{"order_id": "35792"}', '{"order_id": "#35792"}'


def main() -> int:
    env = {key: value for key, value in os.environ.items() if not key.startswith(("GIT_", "GITHUB_", "CI"))}
    env |= {"GIT_CONFIG_GLOBAL": os.devnull}
    with tempfile.TemporaryDirectory() as scratch:
        for folder in ("prompts", "cases", "baselines"):
            shutil.copytree(ROOT / folder, Path(scratch, folder))
        shutil.copy(ROOT / "promptreg.yaml", scratch)
        git = ["git", "-c", "user.name=demo", "-c", "user.email=demo@example.invalid"]
        for step in ("init -q -b main", "add .", "commit -q -m Blessed", "switch -q -c edit"):
            subprocess.run([*git, *step.split()], cwd=scratch, env=env, check=True)
        prompt = Path(scratch, "prompts/order.yaml")
        prompt.write_text(prompt.read_text().replace(RIGHT, WRONG))
        codes = []
        for command in ("diff", "check"):
            print(f"\n$ promptreg {command}", flush=True)
            codes.append(subprocess.run([sys.executable, "-m", "promptreg", command], cwd=scratch, env=env).returncode)
    caught = codes == [0, 1]
    print("\nThe one-character regression was caught." if caught else "\nThe regression was NOT caught.")
    return 0 if caught else 1


if __name__ == "__main__":
    sys.exit(main())
