"""Apps through the recorder. These use only the standard library, so that they start quickly."""

import shutil
import signal
import subprocess
import sys

import agent_model
import psutil
import pytest
from projects import RIGHT, case
from servers import Reply, wait_until

# It writes its own HTTP, since importing urllib would double the time that each of the tests' processes takes to start.
LLM = r"""
import json, os, socket

def post(path, **body):
    _, _, address, prefix = os.environ["OPENAI_BASE_URL"].split("/", 3)
    host, port = address.split(":")
    content = json.dumps(body)
    head = [f"POST /{prefix}/{path} HTTP/1.1", "connection: close", "content-type: application/json"]
    head += [f"authorization: Bearer {os.environ['OPENAI_API_KEY']}", f"content-length: {len(content)}"]
    with socket.create_connection((host.encode(), port)) as line:
        line.sendall("\r\n".join([*head, "", content]).encode())
        status, _, reply = line.makefile("rb").read().decode().partition("\r\n\r\n")
    if status.split()[1] != "200":
        raise OSError(f"HTTP Error {status.split()[1]}")
    return reply

def ask(system, *said, **more):
    said = [{"role": "user", "content": m} if isinstance(m, str) else m for m in said]
    messages = [{"role": "system", "content": system}, *said]
    return json.loads(post("chat/completions", model="theirs", messages=messages, **more))["choices"][0]["message"]
"""
MAIN = """\
from llm import ask

GREETING = "Hello"
RULES = ["Be helpful.", "Be brief."]


def run(question):
    return ask(" ".join(RULES), question)["content"]


if __name__ == "__main__":
    import sys

    print(run(sys.argv[1]))
"""
FUNCTION, COMMAND = {"function": "app/main.py:run"}, {"command": [sys.executable, "-S", "app/main.py", "{{ input }}"]}
BOTH = pytest.mark.parametrize("start", [FUNCTION, COMMAND], ids=["function", "command"])


def app(project, source=MAIN, start=FUNCTION, cases=("a", "b"), model=None, settings=None, **keys):
    (project.folder / "prompts/order.yaml").unlink(missing_ok=True)
    project.write("app/llm.py", LLM)
    project.write("app/main.py", source)
    project.configure(
        model, apps={"order": {**start, "watch": ["app"], **keys}}, **{"concurrency": 2, **(settings or {})}
    )
    project.cases(*cases)
    return project


def doing(body):
    """MAIN, with other lines in `run`."""
    return "import os, subprocess, sys, time\nfrom llm import *\n" + MAIN.replace(
        '    return ask(" ".join(RULES), question)["content"]', "\n".join(f"    {line}" for line in body)
    )


def test_the_traceback_of_a_crash_starts_in_the_app(project):
    out = app(project, doing(["return 1 / 0"]), cases=["a"], settings={"samples": 1}).check(code=3).out
    assert "main.py" in out.partition("Traceback (most recent call last):")[2].partition(", line")[0]


@BOTH
def test_a_code_edit_shows_its_prompt_diff_is_paired_with_the_bases_code_and_is_blamed_on_its_line(project, start):
    app(project, start=start).release().replace("app/main.py", "Be brief.", "BREAK b.")
    project.replace("app/main.py", "Hello", "Hi")
    result = project.check("--blame", code=1)
    (prompt,), evidence = result.run["prompts"], result.cases["b"]["evidence"]
    assert result.statuses == {"a": "passed", "b": "regressed"}
    assert evidence["blessed_passes"] == evidence["pairs"]
    assert "-  Be helpful. Be brief.\n+  Be helpful. BREAK b." in prompt["diff"]
    assert "+  Be helpful. BREAK b." in result.out
    assert [(hunk["path"], hunk["line"]) for hunk in prompt["blame"]["hunks"]] == [("app/main.py", 4)]
    project.run("bless", code=1)
    project.bless("--accept", "Meant")
    assert project.baseline()["sent"] == [["system:", "  Be helpful. BREAK b.", "user:", "  {{ input }}"]]
    assert project.check(code=0).statuses["b"] == "accepted"


def test_a_refactor_costs_no_call_and_volatile_text_is_masked(project):
    source = doing(['return ask(f"Be helpful at {time.time_ns()}.", question)["content"]'])
    app(project, source, volatile=[r"\d{19}"]).release().write("README.md", "Other")
    assert project.check(code=0).prompts == []
    project.replace("app/main.py", "question", "text")
    assert "An app is counted as it was blessed" in project.run("diff", code=0).out
    result = project.check(code=0)
    assert project.server.chats == []
    assert "the recorded requests are the same" in result.out
    project.bless()
    assert project.baseline()["sent"][0][1] == "  Be helpful at <volatile>."
    assert project.baseline()["cases"]["a"]["history"]["samples"] == 3


def test_the_diff_has_later_calls_prompts_without_the_answers_they_quote_whichever_call_came_first(project):
    lines = [
        'drafts = [ask(role, question)["content"] for role in ("Plan it.", "Guard it.")]',
        'return ask("Be helpful.", f"Polish this: {drafts[0]}")["content"]',
    ]
    project.server.answer = lambda call: f"right, as draft {call.seed}"
    app(project, doing(lines), cases=[case("a", {"type": "contains", "value": "right"})]).release()
    assert ["system:", "  Be helpful.", "user:", "  Polish this: {{ earlier }}"] in project.baseline()["sent"]
    project.replace("app/main.py", '"Plan it.", "Guard it."', '"Guard it.", "Plan it."')
    assert not project.check(code=0).run["prompts"][0]["diff"]
    project.replace("app/main.py", "Polish", "Shorten")
    changed = [line for line in project.check(code=0).run["prompts"][0]["diff"].split("\n") if line[0] in "+-"]
    assert changed == ["-  Polish this: {{ earlier }}", "+  Shorten this: {{ earlier }}"]


def test_a_function_is_found_in_a_package_whose_folder_is_no_name_and_in_a_file_named_as_a_library(project):
    for name in ("back-end/__init__.py", "back-end/desk/__init__.py"):
        project.write(name, "")
    for name in ("back-end/desk/json.py", "back-end/json.py"):
        project.write(name, "def run(question):\n    return 'right'")
    assert app(project, start={"function": "back-end/desk/json.py"}).check().cases["a"]["passed"]
    assert app(project, start={"function": "back-end/json.py"}).check().cases["a"]["passed"]


def test_an_edit_that_is_committed_to_main_is_paired_with_the_commit_that_was_blessed(project):
    app(project).bless()
    project.commit()
    project.replace("app/main.py", "Be brief.", "BAD")
    project.commit()
    assert project.check(code=1).cases["a"]["evidence"]["blessed_passes"] > 0


def test_the_hook_runs_the_pushed_commits_code(project):
    app(project).release().add_remote()
    project.run("hook", "install", code=0)
    project.replace("app/main.py", "Be brief.", "BAD")
    project.commit()
    project.write("app/main.py", MAIN)
    assert "2 regressed" in project.git("push", "origin", "HEAD", check=False).out


@pytest.mark.parametrize(("model", "sent"), [("m", "m"), (None, "theirs")])
def test_the_configs_model_replaces_the_apps_unless_it_names_none(project, model, sent):
    out = app(project, model={"model": model}).check(code=0).out
    assert {call.body["model"] for call in project.server.chats} == {sent}
    assert ("asks for theirs" in out) == bool(model)


CONVERSATIONS = {
    "function": (
        FUNCTION,
        "from llm import ask\ndef run(text, history):\n    return ask('x', *history, text)['content']",
    ),
    "command": (
        {"command": [sys.executable, "app/main.py"]},
        "import json, sys\nfrom llm import ask\nprint(ask('x', *json.load(sys.stdin)['messages'])['content'])",
    ),
    "session": (
        FUNCTION,
        "from llm import ask\nS = {}\nasync def run(text, session):\n    said = S.setdefault(session, [])\n"
        "    said += [text, ask('x', *said, text)]\n    return said[-1]",
    ),
}


@pytest.mark.parametrize(("start", "source"), CONVERSATIONS.values(), ids=CONVERSATIONS)
def test_a_conversation(project, start, source):
    talk = {
        "id": "talk",
        "turns": [{"user": "one"}, {"user": "two"}],
        "assert": [*RIGHT, {"type": "steps", "value": 2}],
    }
    app(project, source, start, [talk]).check(code=0)
    assert {call.text for call in project.server.chats} == {"x\none", "x\none\nright about one\ntwo"}


def test_an_app_that_calls_no_model_is_scored_and_the_report_says_so(project):
    result = app(project, doing(["return 'right'"])).check(code=0)
    assert set(result.statuses.values()) == {"new"}
    assert "Nothing was recorded" in result.out


def test_other_calls_pass_through_and_only_the_secret_path_answers(project, tmp_path):
    project.server.routes = {"/v1/embeddings": {"data": ["right"]}, "/v1/moderations": {"ok": 1}}
    probe = [
        "import http.client, urllib.parse",
        "url = urllib.parse.urlparse(os.environ['OPENAI_BASE_URL'])",
        "for path in ('/v1/models', url.path + '/../../admin', url.path + '/%2e%2e/admin'):",
        "    line = http.client.HTTPConnection(url.netloc); line.request('GET', path)",
        "    assert line.getresponse().status == 404",
        "return post('embeddings', model='e', input=[question]) + post('moderations')",
    ]
    app(project, doing(probe), cases=["a"], settings={"samples": 1}).check(code=0)
    assert [
        (call.path, call.body) for call in project.server.requests if call.method == "POST" or "admin" in call.path
    ] == [
        ("/v1/embeddings", {"model": "e", "input": ["a"]}),
        ("/v1/moderations", {}),
    ]


def test_a_priced_stream_is_counted_though_the_app_did_not_ask_and_a_cut_one_is_an_error(project):
    agent_model.serve(project.server, lambda call: "right")
    source = doing(["return 'usage' in post('chat/completions', messages=[], stream=True) or 'right'"])
    app(project, source, cases=["a"], model={"price": {"input": 1}})
    assert project.check(code=0).cases["a"]["samples"][0]["input_tokens"] == 10
    project.server.routes["/v1/chat/completions"] = Reply('data: {"choices": [{"delta": {"content": "right"}}]}\n\n')
    assert "broke off" in project.check("--no-cache", code=3).cases["a"]["reason"]


@BOTH
@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("1 / 0", "ZeroDivisionError"),
        ("os._exit(7)", "exit code 7"),
        ("time.sleep(600)", "neither answered nor called the model for 1 s"),
        ("while True: print('x' * 9999)", "more than 16 MB"),
    ],
)
def test_an_app_that_fails_gives_that_sample_an_error_with_its_stderr(project, start, line, said):
    body = [
        "if question == 'a':",
        "    print('last words', file=sys.stderr, flush=True)",
        f"    {line}",
        "return 'right'",
    ]
    result = app(project, doing(body), start, settings={"timeout": 1, "samples": 1, "concurrency": 1}).check(code=3)
    assert result.statuses == {"a": "error", "b": "new"}
    assert said in result.cases["a"]["reason"]
    assert "last words" in result.cases["a"]["reason"] or "ZeroDiv" in said or "16 MB" in said


@BOTH
@pytest.mark.parametrize("stop", [None, signal.SIGINT, signal.SIGKILL])
def test_nothing_of_an_app_outlives_the_run(project, tmp_path, start, stop):
    pids = tmp_path / "pids"
    body = [
        "left = [subprocess.Popen(['sleep', '600'], start_new_session=apart).pid for apart in (False, True)]",
        f"print(os.getpid(), *left, file=open({str(pids)!r}, 'w'), flush=True)",
        f"time.sleep({600 * bool(stop)})",
        "return 'right'",
    ]
    app(project, doing(body), start, ["a"], settings={"samples": 1})
    process = project.spawn("check", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler))
    wait_until(lambda: pids.exists() and pids.read_text().endswith("\n"))
    if stop:
        process.send_signal(stop)
    assert "Traceback" not in process.communicate()[0]
    assert process.returncode == {None: 0, 2: 130, 9: -9}[stop]

    def is_gone(pid):
        try:
            return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_until(lambda: all(map(is_gone, map(int, pids.read_text().split()))))


POLITE = ["try: return ask('x', question)['content']", "except Exception: return 'All right, please try later.'"]


@pytest.mark.parametrize("status", [400, 401, 429, 500])
def test_an_outage_is_an_error_even_when_the_app_swallows_it(project, status):
    project.server.answer = lambda call: Reply("down", status)
    result = app(project, doing(POLITE)).check(code=3)
    assert set(result.statuses.values()) == {"error"}
    assert f"HTTP {status}" in result.out


def test_max_calls_and_max_steps_hold_for_an_agent_in_a_loop(project):
    forever = doing(["while True:", "    try: ask('x', question)", "    except Exception: pass"])
    assert "--max-calls 7" in app(project, forever).check("--max-calls", 7, code=3).out
    assert len(project.server.chats) == 7
    project.cases(case("c", max_steps=3, samples=1))
    assert "after 3 steps, which is max_steps" in project.check(code=1).cases["c"]["reason"]


def test_calls_are_credited_to_their_own_case_even_those_left_running(project):
    late = [
        "import threading",
        "threading.Timer(0.02, ask, ['late', question]).start()",
        "return ask('x', question)['content']",
    ]
    result = app(project, doing(late), cases=map(str, range(16)), settings={"concurrency": 4}).check(code=0)
    for name, row in result.cases.items():
        for sample in row["samples"]:
            assert [event["text"] for event in sample["trace"] if event["kind"] == "reply"] == [
                f"right about {name}"
            ] * 2


def test_a_cases_text_never_becomes_shell_syntax(project):
    text = "$(touch pwned); `touch pwned` ' \" {{ 7 }}"
    app(project, start=COMMAND, cases=[{"input": text, "assert": RIGHT}]).check(code=0)
    assert project.server.chats[0].input == text
    assert not (project.folder / "pwned").exists()
    app(project, start={"command": ["bash", "-lc", "python app/main.py {{ input }}"]})
    assert "a case's text would become a command" in project.run("check", code=2).out


@pytest.mark.parametrize(
    "start", [FUNCTION, {"command": [".venv/bin/python", "app/main.py", "{{ input }}"]}], ids=["function", "command"]
)
def test_the_base_finds_the_untracked_environment_and_its_own_code_under_an_editable_install(project, start):
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", project.folder / ".venv"], check=True)
    next(project.folder.glob(".venv/lib/*/site-packages")).joinpath("shop.pth").write_text(str(project.folder / "libs"))
    project.write(".gitignore", ".venv\n.env\n")
    project.write(".env", "TONE=kind")
    project.write("libs/shop.py", "RULES = 'Be helpful.'")
    source = doing(["import shop", "return ask(open('.env').read() + shop.RULES, question)['content']"])
    python = {"python": ".venv/bin/python"} if "function" in start else {}
    app(project, source, start, ["a"], watch=["app", "libs"], **python).release().write("libs/shop.py", "RULES = 'BAD'")
    evidence = project.check(code=1).cases["a"]["evidence"]
    assert evidence["blessed_passes"] == evidence["pairs"]


@pytest.mark.skipif(not shutil.which("node"), reason="node is not installed")
def test_the_base_finds_node_modules_and_its_own_copy_of_a_workspaces_package(project):
    project.write(".gitignore", "node_modules\n")
    project.write("node_modules/outer/index.js", "exports.words = 'about';")
    project.write("packages/rules/index.js", "exports.words = 'right';")
    (project.folder / "node_modules/@shop").mkdir()
    (project.folder / "node_modules/@shop/rules").symlink_to("../../packages/rules")
    project.write("app/main.cjs", "exports.run = () => require('@shop/rules').words + require('outer').words;")
    app(project, start={"function": "app/main.cjs"}, cases=["a"], watch=["packages"]).release()
    project.replace("packages/rules/index.js", "right", "wrong")
    assert project.check(code=1).cases["a"]["evidence"]["blessed_passes"] > 0


def test_a_built_file_that_cannot_be_had_at_the_base_is_said(project):
    project.write(".gitignore", "dist\n")
    project.write("dist/main.py", "print('right')")
    app(project, start={"command": [sys.executable, "dist/main.py"]}).release().replace("app/main.py", "Hello", "Hi")
    assert "Git does not track dist/main.py" in project.check(code=0).out


@pytest.mark.parametrize(
    ("entry", "code", "said"),
    [
        ({"watch": ["app"]}, 2, 'promptreg.yaml:9: app "order": give either a "command" or a "function"'),
        ({"command": "node app/cli.js", "watch": ["app"]}, 2, "no shell runs"),
        (FUNCTION | {"volatile": ["("]}, 2, "bad pattern"),
        (FUNCTION | {"env": {"MY_TOKEN": "abc"}}, 2, "would be stored in baselines"),
        ({"function": "app/gone.py"}, 2, "names no file that git sees"),
        ({"command": ["echo", "{{ other }}"], "watch": ["app"]}, 2, 'the variable "other" is not given'),
        ({"command": ["no-such-program"], "watch": ["app"]}, 3, "could not be started: no-such-program"),
        ({"function": "app/main.py:RULES"}, 3, "RULES is no function but of type list"),
        ({"function": "app/main.py:walk"}, 3, "has no attribute 'walk'"),
    ],
)
def test_a_bad_entry_is_a_clear_error(project, entry, code, said):
    app(project).configure(apps={"order": entry})
    assert said in project.run("check", code=code).out
