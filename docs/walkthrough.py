"""Follows tutorial.md in a repository, as its reader would. The tests and the pictures both use it."""

import os
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

TUTORIAL = Path(__file__).with_name("tutorial.md")


def follow(folder: Path) -> Iterator[str]:
    """Yields each command once it has run. Raises AssertionError where the page and the product part ways."""
    env = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    printed = ""
    for language, title, block in re.findall(r"(?ms)^```(\w+)(?: title=(\S+))?\n(.*?)^```", TUTORIAL.read_text()):
        if title:
            (folder / title).parent.mkdir(exist_ok=True)
            (folder / title).write_text(block)
        elif language == "text":
            missing = [line for line in block.split("\n") if line != "…" and _shape(line) not in _shape(printed)]
            assert not missing, f"{missing} is not in:\n{printed}"
        elif not block.startswith("pip install"):
            printed = ""
            for command in block.splitlines():
                done = subprocess.run(command, shell=True, cwd=folder, env=env, capture_output=True, text=True)
                printed += done.stdout + done.stderr
                assert bool(done.returncode) == command.endswith("# fails"), f"{command}\n{printed}"
                yield command


def _shape(text: str) -> str:
    """A real model may miss a sample more or less."""
    return re.sub(r"\(\d/3\)", "", text)
