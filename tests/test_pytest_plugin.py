import subprocess
import sys

from projects import RIGHT


def pytest_in(project, *args):
    command = [sys.executable, "-m", "pytest", "-v", "-p", "no:cacheprovider", "-p", "no:hypothesispytest", *args]
    return subprocess.run(command, cwd=project.folder, capture_output=True, text=True)


def test_each_case_is_a_test_and_the_fixture_shares_their_run(project):
    project.cases("a", "b", {"id": "c", "input": "c", "assert": RIGHT, "quarantine": "under repair"})
    project.write("test_app.py", "def test_rate(promptreg):\n    assert promptreg('order').pass_rate == 0.5\n")
    project.configure({"cache": False})
    project.release().edit("BREAK b.")
    done = pytest_in(project, "--promptreg")
    assert done.returncode == 1
    for line in ("test_rate PASSED", "order.yaml::a PASSED", "order.yaml::b FAILED", "order.yaml::c XFAIL"):
        assert line in done.stdout
    assert "answer: wrong about b" in done.stdout
    assert sum(call.input == "a" for call in project.server.chats) == 3


def test_only_affected_cases_are_tests_with_a_base_and_collecting_calls_no_model(blessed):
    blessed.cases("a", "b", "c", "d")
    done = pytest_in(blessed, "--promptreg", "--promptreg-base", "main", "--collect-only")
    assert "1 test collected" in done.stdout
    assert not blessed.server.requests


def test_a_dead_model_fails_the_fixture_and_a_bad_file_is_a_usage_error(project):
    project.write("test_app.py", "def test_rate(promptreg):\n    assert promptreg('order').pass_rate >= 0\n")
    project.server.stop()
    done = pytest_in(project)
    assert done.returncode == 1
    assert "cannot be reached" in done.stdout
    project.write("cases/order.yaml", "- {input: a, asert: []}")
    done = pytest_in(project, "--promptreg")
    assert done.returncode == 4
    assert 'cases/order.yaml:1: unknown key "asert"' in done.stderr


def test_unused_the_plugin_imports_nothing(project):
    project.write(
        "test_app.py",
        """\
        import sys

        def test_light():
            loaded = {name for name in sys.modules if name.split(".")[0] in ("promptreg", "httpx", "jinja2")}
            assert loaded == {"promptreg", "promptreg.core", "promptreg.core.errors", "promptreg.pytest_plugin"}
        """,
    )
    done = pytest_in(project)
    assert done.returncode == 0
    assert "1 passed" in done.stdout
    assert not project.server.requests


def test_many_small_drops_fail_a_test_though_no_case_is_marked(project):
    words = list("abcdefghijklmnop")
    check = {"type": "keywords", "value": words, "threshold": 0.5}
    project.cases(*({"id": f"n{n}", "input": str(n), "assert": [check]} for n in range(12)))
    project.server.answer = lambda call: " ".join(words["BAD" in call.text :])
    project.release().edit("BAD")
    done = pytest_in(project, "--promptreg")
    assert "1 failed, 11 passed" in done.stdout
    assert "Many small drops add up" in done.stdout
