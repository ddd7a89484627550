"""Services under `apps`: how they are started, and what they are sent."""

import json
import sys
import uuid

import pytest
from app_services import ANSWER, SERVICE, service
from projects import RIGHT
from test_apps import COMMAND, FUNCTION, app, doing

TALK = {"id": "talk", "turns": [{"user": "one"}, {"user": "two"}], "assert": RIGHT}
HOSTILE = 'a\r\nX-Evil: 1/../../admin?x=$(touch pwned) ${HOME} {{ 7 * 7 }}" }'


def outputs(result):
    return [sample["output"] for row in result.cases.values() for sample in row["samples"]]


def test_a_refactor_of_a_service_costs_no_call(project):
    service(project).release().replace("app/main.py", "question", "text")
    assert project.check(code=0).run["calls"] == 0


def test_the_report_shows_what_a_service_now_sends(project):
    service(project, processes=1).release().replace("app/main.py", "Be helpful.", "Be kind.")
    assert "-  Be helpful.\n+  Be kind." in project.check(code=0).run["prompts"][0]["diff"]


@pytest.mark.parametrize(("keys", "count"), [({}, 2), ({"processes": 1}, 1)])
def test_processes_says_how_many_take_the_samples(project, keys, count):
    service(project, "return f'right {os.getpid()}'", cases="abcdef", settings={"concurrency": 4}, **keys)
    assert len(set(outputs(project.check(code=0)))) == count


def test_the_port_is_in_the_variable_port_and_wherever_env_names_it(project):
    line = "return 'right' if os.environ['PORT'] == os.environ['LISTEN'][1:] == sys.argv[1] else 'wrong'"
    assert outputs(service(project, line, cases="a", env={"LISTEN": ":{{ port }}"}).check()) == ["right"]


def test_ready_is_polled_until_it_answers_well(project):
    slow = "import http.server\nbegun = time.time()\nsend = http.server.BaseHTTPRequestHandler.send_response\n"
    slow += "def loading(): return time.time() < begun + 1\n"
    slow += "http.server.BaseHTTPRequestHandler.send_response = lambda it, code: send(it, 503 if loading() else code)"
    assert outputs(service(project, before=slow, cases="a", ready="/health").check()) == ["right about a"]


CONVERSATIONS = {
    "messages": ({"body": {"all": "{{ messages }}"}}, ["return ask('x', *request.body['all'])['content']"]),
    "history": (
        {"body": {"message": "{{ input }}", "earlier": "{{ history }}"}},
        ["return ask('x', *request.body['earlier'], question)['content']"],
    ),
    "session in the path": ({"url": "/threads/{{ session }}"}, ["key = request.path"]),
    "session in a header": ({"headers": {"X-Thread": "{{ session }}"}}, ["key = request.headers['x-thread']"]),
    "cookie": (
        {},
        [
            "key = request.headers['cookie'] or f'id={time.time_ns()}'",
            "request.reply_headers['set-cookie'] = f'{key}; HttpOnly'",
        ],
    ),
}
REMEMBERING = [
    "said = THREADS.setdefault(key, [])",
    "said += [question, ask('x', *said, question)]",
    "return said[-1]['content']",
]


@pytest.mark.parametrize(("keys", "lines"), CONVERSATIONS.values(), ids=CONVERSATIONS)
def test_each_sample_of_a_conversation_has_its_own_earlier_turns(project, keys, lines):
    service(project, *lines, *REMEMBERING, before="THREADS = {}", cases=[TALK | {"samples": 2}], processes=1, **keys)
    project.check(code=0)
    assert {call.text for call in project.server.chats} == {"x\none", "x\none\nright about one\ntwo"}


def test_a_session_is_a_uuid(project):
    service(project, "return question", cases="a", body={"message": "{{ session }}"})
    [session] = outputs(project.check())
    assert str(uuid.UUID(session)) == session


def test_a_cases_text_reaches_only_its_place_in_the_body(project):
    line = "return json.dumps([request.path, request.headers['x-evil'], request.body])"
    [seen] = outputs(service(project, line, cases=[{"input": HOSTILE}]).check())
    assert json.loads(seen) == ["/chat", None, {"message": HOSTILE}]


@pytest.mark.parametrize(
    ("keys", "said"),
    [
        ({"url": "/chat/{{ input }}"}, "would become a header or a path"),
        ({"headers": {"X-User": "{{ input }}"}}, "would become a header or a path"),
        ({"start": ["sh", "-c", "serve {{ input }}"]}, '"start" takes no variable but {{ port }}'),
        ({"before_each": ["sh", "-c", "reset {{ input }}"]}, '"before_each" takes no variable but {{ port }}'),
        ({"start": "npm start"}, 'no shell runs "start"'),
        ({"start": []}, 'say how the service is started, with "start"'),
        ({"url": None}, 'say where the service takes a question, with "url"'),
        ({"url": "http://localhost:3000/chat"}, '"url" is a path'),
        ({"function": "app/main.py"}, 'give either a "command" or a "function", or the "url"'),
        ({"headers": {"Authorization": "Bearer abc"}}, "Write it as ${VARIABLE}"),
        ({"body": {"api_key": "abc"}}, "Write it as ${VARIABLE}"),
    ],
)
def test_a_bad_entry_of_a_service_is_a_clear_error(project, keys, said):
    service(project).configure(apps={"order": SERVICE | {"watch": ["app"]} | keys})
    assert said in project.run("check", code=2).out


def test_a_variable_that_the_case_lacks_is_named(project):
    service(project, cases="a", body={"message": "{{ other }}"})
    assert 'app "order": in its body, the variable "other" is not given' in project.run("check", code=2).out


@pytest.mark.parametrize("key", ["url", "body", "output", "method", "headers", "before_each"])
def test_an_edit_of_how_a_service_is_asked_affects_it(project, key):
    edits = {
        "url": "/ask",
        "body": {},
        "output": "answer",
        "method": "PUT",
        "headers": {"a": "b"},
        "before_each": ["x"],
    }
    service(project).commit()
    project.git("switch", "-q", "-c", "change")
    service(project, **{key: edits[key]})
    assert "its entry under `apps` changed" in project.run("diff", code=0).out


# The app takes a while over the one ticket in the store, so a sample beside it, or a missing reset, would show.
TAKING_THE_TICKET = ["ticket = open(STORE).read()", "time.sleep(0.05)", "os.remove(STORE)", "return ticket"]
RESET = "import json, sys\nopen(sys.argv[1], 'x').write('right for ' + json.load(sys.stdin)['input'])"


@pytest.mark.parametrize("kind", ["service", "function", "command", "built"])
def test_before_each_prepares_every_sample_with_no_other_beside_it(project, tmp_path, kind):
    store = str(tmp_path / "store")
    lines = [line.replace("STORE", repr(store)) for line in TAKING_THE_TICKET]
    project.write("reset.py", RESET)
    keys = {"before_each": [sys.executable, "-S", "reset.py", store], "settings": {"samples": 2}}
    if kind == "service":
        service(project, *lines, **keys)
    else:
        starts = {"function": FUNCTION, "command": COMMAND, "built": FUNCTION | {"returns": "prompt"}}
        app(project, doing(lines), starts[kind], **keys)
    assert [output[-11:] for output in outputs(project.check(code=0))] == ["right for a"] * 2 + ["right for b"] * 2


def test_a_before_each_that_names_the_port_prepares_that_process_beside_the_others(project, tmp_path):
    project.write("reset.py", RESET)
    lines = [line.replace("STORE", f"'{tmp_path}/' + sys.argv[1]") for line in TAKING_THE_TICKET[:-1]]
    reset = [sys.executable, "-S", "reset.py", f"{tmp_path}/{{{{ port }}}}"]
    service(project, *lines, "return f'{ticket} {sys.argv[1]}'", cases="abcd", before_each=reset)
    assert len({output.split()[-1] for output in outputs(project.check(code=0))}) == 2


def test_a_before_each_that_fails_is_an_error_with_its_stderr(project):
    service(project, ANSWER, cases="a", before_each=[sys.executable, "-S", "-c", "raise OSError('no database')"])
    reason = project.check(code=3).cases["a"]["reason"]
    assert reason.startswith("the app failed: its `before_each` ended with exit code 1.")
    assert reason.endswith("OSError: no database")


def test_output_picks_the_answer_from_a_functions_result(project):
    app(project, doing(["return {'sources': 'wrong', 'answer': 'right'}"]), cases="a", output="answer")
    assert set(outputs(project.check(code=0))) == {"right"}


@pytest.mark.parametrize("folder", ["dist", ".next"])
def test_the_base_of_a_service_is_built_apart_from_the_working_tree(project, folder):
    build = f"os.makedirs({folder!r}, exist_ok=True)\nopen('{folder}/rules', 'w').write('Be helpful.')"
    project.write(".gitignore", folder)
    service(project, f"return ask(open('{folder}/rules').read(), question)['content']", before=build, cases="a")
    project.release().replace("app/main.py", "Be helpful.", "BAD")
    assert project.check(code=1).statuses == {"a": "regressed"}
    assert project.read(f"{folder}/rules") == "BAD"


def test_a_service_that_starts_from_a_build_which_git_ignores_is_listed_for_review(project):
    project.write(".gitignore", "dist")
    project.write("dist/main.py", "")
    service(project, cases="a", start=[*SERVICE["start"], "dist/main.py"]).release()
    project.replace("app/main.py", "helpful", "kind")
    assert "Git does not track dist/main.py" in project.check(code=0).out
