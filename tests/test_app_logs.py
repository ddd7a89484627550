"""A file that an app writes among its own files is named, and calls for no further run."""

import pytest
from test_loop import Terminal
from test_unseen_edits import FUNCTION, is_planned, with_app, with_model

LOGGING = {
    "app/main.py": """\
        import time

        def run(*_):
            print(time.time_ns(), file=open("app/run [1].log", "a"))
            return "right"
        """
}
WAYS = {
    "watched": (with_app, FUNCTION | {"watch": ["app"]}),
    "with no watch": (with_app, FUNCTION),
    "provider": (with_model, FUNCTION | {"provider": "python", "watch": ["app"]}),
}
SHELL = {"command": ["sh", "-c", "echo $$ > app/$$.log; echo right"], "watch": ["app"]}


@pytest.mark.parametrize(("use", "entry"), WAYS.values(), ids=WAYS)
def test_bless_names_the_log_and_settles(project, use, entry):
    use(project, LOGGING, **entry).commit()
    assert "app/run [1].log changed while it ran" in project.bless().out
    project.git("add", "baselines")
    project.git("commit", "-q", "-m", "Bless")
    assert not is_planned(project)


def test_the_log_of_a_program_in_another_language_is_named(project):
    assert ".log changed while it ran" in with_app(project, {"app/readme": ""}, **SHELL).check(code=0).out


@pytest.mark.parametrize(("entry", "reruns"), [(FUNCTION, 0), (SHELL, 2)], ids=["observed", "not observed"])
def test_watch_comes_to_rest(project, entry, reruns):
    terminal = Terminal(with_app(project, LOGGING, **entry), "check", "--watch")
    for _ in range(1 + reruns):
        terminal.until("Watching")
    project.write("saved.txt", "By hand")
    terminal.until("Changed: ")
    changed = terminal.until("\r")
    terminal.process.terminate()
    terminal.process.wait()
    assert changed == "saved.txt"
