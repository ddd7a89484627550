"""Apps that go wrong or work on after their answer, and what is then said of them."""

import functools
import shutil
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from app_services import ANSWER, replies_in, service
from servers import Reply, wait_until
from test_apps import COMMAND, FUNCTION, app, doing

from promptreg.targets.app import background, services, supervision

ONE_AT_A_TIME = {"samples": 1, "concurrency": 1}
POLLS = {
    "get": "import urllib.request as u; u.urlopen(os.environ['OPENAI_BASE_URL'] + f'/jobs/1?at={time.time()}')",
    "post": "post('jobs/1')",
}
LAST_WORDS = "print('first <b>\\n    second | line', file=sys.stderr, flush=True)"
STDERR = "\nThe end of its stderr:\nfirst <b>\n    second | line"


@pytest.mark.parametrize("poll", POLLS.values(), ids=POLLS)
def test_an_app_that_polls_the_server_is_stopped_at_the_timeout(project, poll):
    project.server.routes["/v1/jobs/1"] = {"status": "queued"}
    polling = doing(["while True:", f"    {poll}", "    time.sleep(0.05)"])
    result = app(project, polling, cases=["a"], settings=ONE_AT_A_TIME | {"timeout": 0.5}).check(code=3)
    assert "neither answered nor called the model for 0.5 s" in result.cases["a"]["reason"]


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("1 / 0", "HTTP 500: Internal Server Error."),
        ("os._exit(7)", "it ended with exit code 7."),
        ("time.sleep(600)", "it neither answered nor called the model for 1 s, which is `timeout`."),
    ],
)
def test_a_service_that_fails_on_a_case_gives_it_an_error_and_answers_the_next(project, line, said):
    lines = ["if question == 'a':", f"    {LAST_WORDS}", f"    {line}", ANSWER]
    result = service(project, *lines, settings=ONE_AT_A_TIME | {"timeout": 1}).check(code=3)
    assert result.statuses == {"a": "error", "b": "new"}
    assert result.cases["a"]["reason"].startswith(f"the app failed: {said}{STDERR}")


def test_a_traceback_that_is_logged_after_the_500_is_in_the_error(project):
    reason = service(project, "1 / 0", cases="a").check(code=3).cases["a"]["reason"]
    assert reason.endswith("ZeroDivisionError: division by zero")


@pytest.mark.parametrize(
    ("before", "keys", "said"),
    [
        ("sys.exit(4)", {}, "before it was ready, it ended with exit code 4."),
        ("time.sleep(600)", {}, "it was not ready after 3 s: nothing listens on the port that it was given"),
        ("", {"ready": "/wrong"}, "it was not ready after 3 s: /wrong answers HTTP 404."),
    ],
)
def test_a_service_that_never_gets_ready_is_tried_once_for_each_process(
    project, monkeypatch, tmp_path, before, keys, said
):
    monkeypatch.setattr(services, "_LEAST_STARTING_SECONDS", 0)
    starts = tmp_path / "starts"
    noting = f"open({str(starts)!r}, 'a').write('x')\n{LAST_WORDS}\n{before}"
    result = service(project, before=noting, cases="abcd", settings={"timeout": 3}, **keys).check(code=3)
    [reason] = {row["reason"] for row in result.cases.values()}
    assert said in reason
    assert reason.endswith(STDERR)
    assert len(starts.read_text()) <= 2


def test_a_process_that_loses_a_race_at_its_start_is_started_again(project, tmp_path):
    table = str(tmp_path / "table")
    racing = f"if not os.path.exists({table!r}):\n    time.sleep(0.5)\n    open({table!r}, 'x')"
    assert set(service(project, before=racing).check(code=0).statuses.values()) == {"new"}


def test_a_service_that_cannot_run_twice_at_once_is_told_to_have_one_process(project, tmp_path):
    service(project, before=f"open({str(tmp_path / 'lock')!r}, 'x')")
    assert "set `processes: 1`" in " ".join(project.check(code=3).out.split())


def test_an_outage_of_the_model_is_the_error_and_not_the_500_that_it_causes(project):
    project.server.answer = lambda call: Reply("down", 503)
    assert 'model "default": HTTP 503' in service(project, cases="a").check(code=3).cases["a"]["reason"]


def test_a_service_is_not_restarted_for_each_call_that_is_refused(project, tmp_path):
    starts = tmp_path / "starts"
    service(project, before=f"open({str(starts)!r}, 'a').write('x')", cases="abcd", processes=1)
    project.check("--max-calls", 1, code=3)
    assert starts.read_text() == "x"


@pytest.mark.parametrize("cases", ["a", "ab"], ids=["one case", "shared"])
@pytest.mark.parametrize("start", [FUNCTION, COMMAND], ids=["function", "command"])
def test_every_report_has_stderr_as_it_was_written(project, start, cases):
    app(project, doing([LAST_WORDS, "os._exit(1)"]), start, cases, settings={"samples": 1})
    out = project.check("--markdown", "../comment.md", "--html", "../page.html", code=3).out
    assert "     stderr │ first <b>\n            │     second | line\n" in out
    assert "```\nfirst <b>\n    second | line\n```" in project.read("../comment.md")
    assert "<pre>first &lt;b&gt;\n    second | line</pre>" in project.read("../page.html")


@pytest.mark.parametrize("stop", [None, signal.SIGINT, signal.SIGKILL])
def test_nothing_of_a_service_outlives_the_run(project, tmp_path, stop):
    pids = tmp_path / "pids"
    lines = [
        "left = [subprocess.Popen(['sleep', '600'], start_new_session=apart).pid for apart in (False, True)]",
        f"print(os.getpid(), *left, file=open({str(pids)!r}, 'w'), flush=True)",
        f"time.sleep({600 * bool(stop)})",
        "return 'right'",
    ]
    process = service(project, *lines, cases="a").spawn("check")
    wait_until(lambda: pids.exists() and pids.read_text().endswith("\n"))
    if stop:
        process.send_signal(stop)
    process.communicate()
    assert wait_until(lambda: all(is_gone(int(pid)) for pid in pids.read_text().split()))


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def replies_by_case(result):
    return {name: [replies_in(sample) for sample in row["samples"]] for name, row in result.cases.items()}


WARMING_UP = "ask('x', 'warming up')"


@pytest.mark.parametrize(
    "make",
    [
        lambda project: service(project, before=WARMING_UP),
        lambda project: service(project, when_listening=f"threading.Timer(0.05, lambda: {WARMING_UP}).start"),
        lambda project: app(project, doing([ANSWER]) + WARMING_UP, settings={"samples": 1}),
    ],
    ids=["service", "service that listens already", "function"],
)
def test_a_call_at_start_up_is_answered_and_belongs_to_no_case(project, make):
    result = make(project).check(code=0)
    assert replies_by_case(result) == {"a": [["right about a"]], "b": [["right about b"]]}
    assert "warming up" in [call.input for call in project.server.chats]


LATER = """
def later(question):
    while not os.path.exists(f"{SIGNALS}/go"):
        time.sleep(0.005)
    os.remove(f"{SIGNALS}/go")
    try:
        ask("Title it.", question)
    finally:
        open(f"{SIGNALS}/done", "w").close()

def call_later(question):
    open(f"{SIGNALS}/left", "w").close()
    threading.Thread(target=later, args=[question]).start()
"""


@pytest.fixture
def titling(project, tmp_path, monkeypatch):
    """Make a service that titles some cases in the background. No clock runs: the call comes during any long wait."""

    def let_it_call(*_):
        if (tmp_path / "left").exists():
            (tmp_path / "left").unlink()
            (tmp_path / "go").touch()
            wait_until((tmp_path / "done").exists)
            (tmp_path / "done").unlink()

    def wait_until_quiet(tape, seconds, timeout):
        if seconds >= background.LONG_QUIET_SECONDS:
            let_it_call()

    def make(titled, **keys):
        lines = [f"if question in {titled!r}: call_later(question)", ANSWER]
        return service(project, *lines, before=f"SIGNALS = {str(tmp_path)!r}{LATER}", processes=1, **keys)

    monkeypatch.setattr(supervision, "wait_until_quiet", wait_until_quiet)
    monkeypatch.setattr(background.BackgroundCalls, "wait_for_the_last", let_it_call)
    return functools.partial(make, settings=ONE_AT_A_TIME)


def test_a_services_background_call_belongs_to_the_case_that_caused_it(titling):
    result = titling("abc", cases="abc").check(code=0)
    assert replies_by_case(result) == {name: [[f"right about {name}"] * 2] for name in "abc"}
    assert "missed_call" not in result.notes()


def test_a_background_call_that_came_too_late_is_put_up_for_review(titling):
    result = titling("b").check(code=0)
    assert "missed_call" in result.notes("review")
    assert "background_wait" in result.out


def test_background_wait_records_a_call_that_only_some_cases_make(titling):
    result = titling("b", background_wait=2).check(code=0)
    assert replies_by_case(result) == {"a": [["right about a"]], "b": [["right about b"] * 2]}


def test_the_run_waits_out_what_the_last_short_wait_left(monkeypatch):
    slept = []
    monkeypatch.setattr(background, "time", SimpleNamespace(monotonic=lambda: 0, sleep=slept.append))
    calls = background.BackgroundCalls()
    calls.quiet_seconds(is_first_answer=False)
    calls.wait_for_the_last()
    assert slept == [background.LONG_QUIET_SECONDS]


# Each case's second call waits in the background until the next case has begun, and that one waits for it.
LEAVING_A_CALL = [
    "while LEFT:",
    "    POOL.submit(ask, 'Title it.', LEFT.pop()).result()",
    "LEFT.append(question)",
    ANSWER,
]
POOL = "from concurrent.futures import ThreadPoolExecutor\nPOOL = ThreadPoolExecutor()\nLEFT = []\n"


@pytest.mark.parametrize(
    "make",
    [
        lambda project: service(project, *LEAVING_A_CALL, before=POOL, settings=ONE_AT_A_TIME),
        lambda project: app(project, POOL + doing(LEAVING_A_CALL), settings=ONE_AT_A_TIME),
    ],
    ids=["service", "function"],
)
def test_a_call_that_comes_during_the_next_case_is_not_that_cases(project, make):
    result = make(project).check(code=0)
    assert replies_by_case(result) == {"a": [["right about a"]], "b": [["right about b"]]}
    assert "missed_call" in result.notes("review")


def test_an_app_that_quotes_a_case_by_itself_keeps_that_call_and_is_restarted_only_once(project):
    lines = ["ask('Learn from this example.', 'a')", "return f'right {os.getpid()}'"]
    result = app(project, doing(lines), cases="abcd", settings=ONE_AT_A_TIME).check(code=0)
    rows = result.cases
    assert "missed_call" not in result.notes()
    assert [replies_in(row["samples"][0]) for row in rows.values()] == [["right about a"]] * 4
    assert len({row["output"] for row in rows.values()}) == 2


@pytest.fixture
def npm_as_on_windows(tmp_path, monkeypatch):
    """`npm` is the file npm.cmd, which only a search finds."""
    script = tmp_path / "npm.cmd"
    script.write_text(f"#!{sys.executable} -S\nprint('right')")
    script.chmod(0o755)
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name, **keys: str(script) if name == "npm" else which(name, **keys))


def test_a_program_is_found_under_the_suffix_that_the_system_gives_it(project, npm_as_on_windows):
    app(project, start={"command": ["npm", "start"]}, cases="a", settings=ONE_AT_A_TIME)
    assert project.check(code=0).cases["a"]["output"] == "right"


def test_a_cases_text_is_not_given_to_a_program_that_turns_out_to_be_a_batch_file(project, npm_as_on_windows):
    app(project, start={"command": ["npm", "start", "{{ input }}"]})
    assert "npm is a batch file here" in project.run("check", code=2).out


def test_the_base_has_the_ignored_files_where_the_system_allows_no_links(project, monkeypatch):
    def refuse(*args, **keys):
        raise OSError(1314, "A required privilege is not held by the client")

    project.write(".gitignore", ".env\nnode_modules\n")
    project.write(".env", "Be ")
    project.write("node_modules/words/index.js", "helpful.")
    line = "return ask(open('.env').read() + open('node_modules/words/index.js').read(), question)['content']"
    app(project, doing([line]), cases="a").release().replace("app/main.py", "ask(open", "ask('BAD' + open")
    monkeypatch.setattr(Path, "symlink_to", refuse)
    evidence = project.check(code=1).cases["a"]["evidence"]
    assert evidence["blessed_passes"] == evidence["pairs"]
