"""A command that is told to stop leaves nothing behind."""

import os
import signal
import time

import psutil
import pytest
import yaml
from projects import Project
from servers import wait_until
from test_apps import COMMAND, MAIN, app

from promptreg.cli.signals import exiting_on_signals
from promptreg.git.write import write_files

HANGS_IN_A_CHECKOUT = """\
import os, time

if os.getcwd().startswith(os.environ["TMPDIR"] + "/promptreg-"):
    print(os.getpid(), file=open(os.environ["TMPDIR"] + ".pid", "w"), flush=True)
    time.sleep(600)
"""


def is_running(pid):
    try:
        return psutil.Process(pid).status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def default_hangup():
    """Under `nohup`, the child would inherit that SIGHUP is ignored."""
    signal.signal(signal.SIGHUP, signal.SIG_DFL)


@pytest.mark.parametrize(
    ("words", "stop", "code"),
    [
        ("check", signal.SIGTERM, 143),
        ("compare --at main --at .", signal.SIGHUP, 129),
        ("check --watch", signal.SIGTERM, 143),
    ],
)
def test_a_signal_while_the_old_app_runs_leaves_no_checkout_and_no_process(project, tmp_path, words, stop, code):
    temp = tmp_path / "temp"
    temp.mkdir()
    pid_file = tmp_path / "temp.pid"
    settings = {"samples": 1, "concurrency": 1}
    app(project, HANGS_IN_A_CHECKOUT + MAIN, COMMAND, ["a"], settings=settings, env={"TMPDIR": str(temp)}).release()
    project.replace("app/main.py", "Be brief.", "BREAK a.")
    process = project.spawn(*words.split(), env=os.environ | {"TMPDIR": str(temp)}, preexec_fn=default_hangup)
    wait_until(lambda: pid_file.exists() and pid_file.read_text().endswith("\n"))
    assert list(temp.glob("promptreg-*"))
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[0]
    assert process.returncode == code
    assert list(temp.iterdir()) == []
    wait_until(lambda: not is_running(int(pid_file.read_text())))


def test_an_import_that_is_killed_as_it_writes_leaves_every_file_and_no_unfinished_one(tmp_path):
    project = Project(tmp_path / "imported", None)
    prompts = [{"label": f"p{number}", "raw": f"Say {number} to {{{{ name }}}}."} for number in range(100)]
    tests = [{"vars": {"name": "Ada"}, "assert": [{"type": "contains", "value": "Ada"}]}]
    project.write("promptfooconfig.yaml", yaml.safe_dump({"prompts": prompts, "providers": ["echo"], "tests": tests}))
    process = project.spawn("import", "promptfooconfig.yaml")
    while not (project.folder / "prompts").exists() and process.poll() is None:
        time.sleep(0.001)
    process.kill()
    process.communicate()  # which also waits for any process that promptreg started
    assert list(project.folder.rglob("*.tmp")) == []
    assert len(list(project.folder.glob("prompts/*"))) == 100


@pytest.fixture
def restored_handlers():
    """A command that was stopped keeps its handlers to its end, which here would be the end of all tests."""
    handlers = {number: signal.getsignal(number) for number in (signal.SIGTERM, signal.SIGHUP)}
    yield
    for number, handler in handlers.items():
        signal.signal(number, handler)


def test_a_signal_in_the_middle_of_a_write_leaves_no_unfinished_file(tmp_path, monkeypatch, restored_handlers):
    monkeypatch.setattr(os, "fsync", lambda _: signal.raise_signal(signal.SIGTERM))
    with pytest.raises(SystemExit), exiting_on_signals():
        write_files({tmp_path / "out/report.md": b"A report"})
    assert list((tmp_path / "out").iterdir()) == []


def test_a_signal_that_is_ignored_stays_ignored():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    try:
        with exiting_on_signals():
            assert signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
    finally:
        signal.signal(signal.SIGHUP, before)


def test_a_program_that_calls_the_command_line_gets_its_own_handler_back(project):
    before = signal.getsignal(signal.SIGTERM)
    project.run("schema", "config", code=0)
    assert signal.getsignal(signal.SIGTERM) == before
