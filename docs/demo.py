"""`make demo` and `make demo-app`: in a scratch repository, break a prompt or an app and let promptreg find it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
ENV = {key: value for key, value in os.environ.items() if not key.startswith(("GIT_", "GITHUB_", "CI"))}
ENV |= {"GIT_CONFIG_GLOBAL": os.devnull}


def promptreg(command: str) -> int:
    print(f"\n$ promptreg {command}", flush=True)
    return subprocess.run([sys.executable, "-m", "promptreg", *command.split()], env=ENV).returncode


def git(*steps: str) -> None:
    for step in steps:
        author = ["-c", "user.name=demo", "-c", "user.email=demo@example.invalid"]
        subprocess.run(["git", *author, *step.split()], env=ENV, check=True)


def release() -> None:
    git("add .", "commit -q -m Blessed", "switch -q -C edit")


def edit(path: str, old: str, new: str) -> None:
    Path(path).write_text(Path(path).read_text().replace(old, new))


def prompt_demo() -> bool:
    for folder in ("prompts", "cases", "baselines"):
        shutil.copytree(ROOT / folder, folder)
    shutil.copy(ROOT / "promptreg.yaml", ".")
    release()
    edit("prompts/order.yaml", '{"order_id": "35792"}', '{"order_id": "#35792"}')
    return [promptreg("diff"), promptreg("check")] == [0, 1]


def suggest_demo() -> bool:
    print("\n# Now another prompt, whose case has no check. promptreg writes one, and proves it.")
    git("restore .", "switch -q main")
    shutil.copytree(ROOT / "docs/demo-suggest", ".", dirs_exist_ok=True)
    codes = [promptreg("suggest lookup --count 0")]
    print("\n$ cat cases/lookup/suggested.yaml\n" + Path("cases/lookup/suggested.yaml").read_text(), end="")
    codes.append(promptreg("bless lookup"))
    release()
    print("\n# An edit rewords the instruction, and drops the prompt's example.")
    edit("prompts/lookup.yaml", "Extract the order number.", "Extract the order number of the message.")
    lines = Path("prompts/lookup.yaml").read_text().splitlines(keepends=True)
    Path("prompts/lookup.yaml").write_text("".join(line for line in lines if "35792" not in line))
    codes.append(promptreg("check"))
    print("\n# The fix brings back what was needed, and keeps the rest of the edit.")
    return [*codes, promptreg("fix lookup --write"), promptreg("check")] == [0, 0, 1, 0, 0]


def app_demo() -> bool:
    shutil.copytree(ROOT / "docs/demo-app", ".", dirs_exist_ok=True)
    codes = [promptreg("bless")]
    release()
    print("\n# Two edits of app/desk.py. One changes how the examples are made.")
    edit("app/desk.py", "to the model", "to the language model")
    edit("app/desk.py", '[-1].lstrip("#")', "[-1]")
    codes += [promptreg("diff"), promptreg("check --blame")]
    print("\n# Instead, a refactor: a function gets another name.")
    git("restore .")
    edit("app/desk.py", "example_pair", "worked_example")
    return [*codes, promptreg("check")] == [0, 0, 1, 0]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        git("init -q -b main")
        caught = app_demo() if sys.argv[1:] == ["app"] else prompt_demo() and suggest_demo()
    print("\nThe regression was caught." if caught else "\nThe demo did NOT go as it should.")
    sys.exit(0 if caught else 1)
