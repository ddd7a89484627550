"""Running one of the project's programs to its end."""

import subprocess
from pathlib import Path

from promptreg.core.errors import EvaluationError, RejectedError, TimedOutError
from promptreg.core.redact import scrub
from promptreg.worker.observation import Observation, observed_environment
from promptreg.worker.process import last_words


def run_command(command: list[str], folder: Path, home: Path, timeout: float, observation: Observation | None) -> str:
    """Run a command in `folder`, without a shell, and return what it prints.

    `home` is the project's folder in the working tree. `observation` is told which files the program opens.
    """
    program = command[0]
    env = observed_environment(folder, home, observation)
    try:
        done = subprocess.run(command, cwd=folder, env=env, input=b"", capture_output=True, timeout=timeout)
    except subprocess.TimeoutExpired:
        raise TimedOutError(f"{program} did not end within {timeout:g} s. Raise `timeout` if it is slow.") from None
    except (OSError, ValueError) as error:
        raise RejectedError(f"{program} cannot be started: {error}.") from None
    if done.returncode:
        stderr = scrub(done.stderr.decode(errors="replace"))
        raise EvaluationError(f"{program} ended with {done.returncode}. {last_words(stderr)}".strip())
    return done.stdout.decode(errors="replace")
