import itertools
import random
import resource
import signal
import socket
import sqlite3
import struct
import threading
import time

import pytest
from projects import PROMPT
from servers import Reply, completion, free_port, obedient

KEY = "sk-test-0123456789abcdef"


def everything_written(project, tmp_path, *flags):
    """All that a check prints and writes, the cache included."""
    outputs = [
        part for kind in ("json", "markdown", "html", "junit") for part in (f"--{kind}", tmp_path / f"out.{kind}")
    ]
    out = project.run("check", *flags, *outputs).out.encode()
    return out + b"".join(
        path.read_bytes() for path in tmp_path.rglob("*") if path.is_file() and path.name != "promptreg.yaml"
    )


def test_each_sample_is_its_own_request_with_nothing_added_but_a_seed(project):
    project.configure({"params": {"max_completion_tokens": 50}})
    sample = project.check(code=0).cases["a"]["samples"][0]
    assert {tuple(call.body) for call in project.server.chats} == {
        ("model", "messages", "max_completion_tokens", "seed")
    }
    assert len({call.seed for call in project.server.chats}) == 9
    recorded = {"model": "served-1", "output": "right about a", "input_tokens": 10, "finish_reason": "stop"}
    assert sample | recorded == sample
    assert sample["params"] == {"max_completion_tokens": 50}
    assert sample["latency"] > 0
    assert sample["time"].endswith("+00:00")


def test_without_a_seed_three_samples_are_still_three_requests(project):
    project.configure({"seed": False})
    project.check(code=0)
    assert len(project.server.chats) == 9
    assert not any("seed" in call.body for call in project.server.chats)


def test_a_changed_weights_file_misses_the_cache(project, tmp_path):
    (tmp_path / "m.gguf").write_text("one")
    project.configure({"model_file": str(tmp_path / "m.gguf")})
    assert [project.check().run["calls"] for _ in range(2)] == [9, 0]
    (tmp_path / "m.gguf").write_text("other")
    assert project.check().run["calls"] == 9


def test_answers_of_a_model_without_a_hash_expire_within_a_day(project):
    project.check()
    with sqlite3.connect(project.folder / ".git/promptreg/cache-1.sqlite") as cache:
        cache.execute("UPDATE entries SET expires = expires - 86401")
    assert project.check().run["calls"] == 9


def test_one_good_sample_of_three_is_no_result_and_errors_are_not_cached(project):
    failing = iter([True, True])
    project.server.answer = lambda call: Reply("boom", 500) if call.input == "b" and next(failing, False) else "right"
    case = project.check(code=3).cases["b"]
    assert (case["status"], case["score"]) == ("error", None)
    assert project.check(code=0).run["calls"] == 2


def test_a_regression_outranks_an_error(blessed):
    blessed.edit("BREAK a.")
    blessed.server.answer = lambda call: Reply("boom", 500) if call.input == "b" else obedient(call)
    assert blessed.check(code=1).statuses == {"a": "regressed", "b": "error", "c": "passed"}


def test_a_dead_server_is_exit_3_and_changes_no_baseline(blessed):
    before = blessed.read("baselines/order.json")
    blessed.configure({"base_url": f"http://127.0.0.1:{free_port()}/v1"})
    result = blessed.check(code=3)
    assert result.out.count("cannot be reached") == 1
    assert result.run["calls"] == 0
    blessed.run("bless", code=3)
    assert blessed.read("baselines/order.json") == before


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (Reply({"error": {"type": "insufficient_quota", "message": "Pay"}}, 429), "quota is spent"),
        (Reply([{"error": {"message": "No such key"}}], 401), "No such key. Check the key"),
        (Reply({"error": "slow down"}, 429, {"retry-after": "3600"}), "asks to wait 3600 s"),
        (Reply({"error": {"message": "No such model"}}, 404), "Check the address"),
    ],
)
def test_what_retrying_cannot_cure_ends_the_run_at_once(project, reply, words):
    project.configure(retries=4, concurrency=1)
    project.server.answer = lambda call: reply
    assert words in project.check(code=3).out
    assert len(project.server.chats) == 1


def test_a_server_that_always_fails_is_not_tried_for_every_case(project):
    project.cases(*map(str, range(100)))
    project.server.answer = lambda call: Reply("boom", 500)
    project.check(code=3)
    assert len(project.server.chats) < 30


def test_a_server_that_always_fails_is_not_tried_for_every_prompt(project):
    for name in map(str, range(30)):
        project.write(f"prompts/p{name}.yaml", PROMPT)
        project.cases(name, prompt=f"p{name}")
    project.server.answer = lambda call: Reply("boom", 500)
    project.check(code=3)
    assert len(project.server.chats) < 30


def test_a_prompt_whose_calls_all_fail_does_not_stop_the_others_on_its_server(project):
    project.configure(concurrency=1)
    project.write("prompts/faq.yaml", PROMPT)
    project.cases(*map(str, range(10)), prompt="faq")
    project.server.answer = lambda call: Reply("boom", 500) if call.input.isdigit() else "right"
    result = project.check(code=3)
    assert project.server.chats[0].input.isdigit()
    assert [result.statuses[name] for name in "abc"] == ["new"] * 3
    assert [(cause["prompt"], cause["kind"]) for cause in result.run["causes"]] == [("faq", "outage")]


def test_a_400_is_never_repeated(project):
    project.configure(retries=4)
    project.server.answer = lambda call: Reply({"error": {"message": "Unsupported parameter"}}, 400)
    assert "HTTP 400: Unsupported parameter" in project.check(code=3).out
    assert len(project.server.chats) == 9


@pytest.mark.parametrize("headers", [{"retry-after": "1"}, {"retry-after-ms": "1000", "retry-after": "3600"}])
def test_a_short_retry_after_is_obeyed(project, headers):
    project.configure(retries=1, samples=1)
    project.cases("a")
    times = []
    project.server.answer = lambda call: (
        times.append(time.monotonic()) or ("right" if times[1:] else Reply("", 429, headers))
    )
    project.check(code=0)
    assert times[1] - times[0] >= 1


def test_an_error_inside_a_200_is_an_error(project):
    project.server.answer = lambda call: {"error": {"code": 502, "message": "Upstream is down"}}
    assert "Upstream is down" in project.check(code=3).out


def test_keep_alive_lines_do_not_outlast_the_deadline(project):
    def drip(call):
        call.connection.sendall(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\n\r\n")
        for _ in range(600):
            call.connection.sendall(b"1\r\n\n\r\n")
            time.sleep(0.05)

    project.configure(timeout=0.3, samples=1)
    project.server.answer = drip
    assert "no whole reply within 0.3 s" in project.check(code=3).out


def test_a_reply_past_the_size_limit_is_an_error(project):
    project.configure(samples=1)
    project.cases("a")
    project.server.answer = lambda call: "x" * 17 * 2**20
    assert "larger than 16 MB" in project.check(code=3).out


def test_concurrency_narrows_to_what_the_server_bears(project):
    slots = threading.Semaphore(2)

    def limited(call):
        if not slots.acquire(blocking=False):
            return Reply("busy", 429, {"retry-after-ms": "20"})
        time.sleep(0.02)
        slots.release()
        return "right"

    project.configure(retries=1, concurrency=32)
    project.cases(*map(str, range(50)))
    project.server.answer = limited
    project.check(code=0)
    assert len(project.server.chats) < 4 * 150


@pytest.mark.parametrize("edit", ["Really.", "BREAK 7."])
def test_a_fifth_of_requests_failing_gives_the_same_verdict(project, edit):
    project.cases(*map(str, range(20)))
    project.configure(retries=4, timeout=1, concurrency=16)
    project.release().edit(edit)
    clean, tries = project.check(), {}

    def faulty(call):
        tries[call.seed] = tries.get(call.seed, 0) + 1
        fault = random.Random(f"{call.seed} {tries[call.seed]}").randrange(25)
        if fault == 2:
            return call.connection.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        if fault == 3:
            time.sleep(1.5)
        return {0: Reply("", 429), 1: Reply("", 503), 4: Reply('{"choices": [{"mess')}.get(fault, obedient(call))

    project.server.answer = faulty
    noisy = project.check("--no-cache", code=clean.code)
    assert noisy.statuses == clean.statuses
    assert len(project.server.chats) > noisy.run["calls"] * 1.1


@pytest.mark.parametrize(
    "echo", [lambda text: Reply({"error": {"message": text}}, 401), lambda text: Reply(text, 500), completion]
)
def test_a_key_that_the_server_echoes_is_in_no_file_or_log(project, tmp_path, monkeypatch, echo):
    monkeypatch.setenv("MY_KEY", KEY)
    project.configure({"api_key_env": "MY_KEY", "server_flags": "-m /home/me/m.gguf --api-key ${MY_KEY}x -c 8"})
    project.server.answer = lambda call: echo(f"Bad key {call.headers['authorization']}")
    written = everything_written(project, tmp_path)
    assert b"Bad key Bearer [redacted]" in written
    assert b"-m m.gguf --api-key [redacted] -c 8" in written
    assert KEY.encode() not in written
    assert b"/home/me" not in written


@pytest.mark.parametrize(
    "setting",
    [
        {"api_key": KEY},
        {"server_flags": f"-c 8 --api-key {KEY}"},
        {"params": {"extra_body": {"api_key": KEY}}},
        {"body": {"auth": [{"password": KEY}]}},
        {"api_key_env": KEY},
        {"api_key_env": "gsk_0123456789abcdefXYZ"},
        {"headers": {"Authorization": f"Bearer {KEY}"}},
        {"base_url": f"http://127.0.0.1:1/v1?key={KEY}"},
        {"base_url": f"http://me:{KEY}@127.0.0.1:1/v1"},
    ],
)
def test_a_literal_key_is_refused_without_being_repeated(project, tmp_path, setting):
    project.configure(setting)
    assert "promptreg.yaml:" in project.run("check", code=2).out
    assert b"0123456789abcdef" not in everything_written(project, tmp_path)


def test_a_missing_key_names_its_variable(project):
    project.configure({"api_key_env": "NO_SUCH_KEY"})
    assert "NO_SUCH_KEY is not set" in project.check(code=3).out


@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGINT])
@pytest.mark.parametrize("moment", [1, 5, 9])
def test_an_interrupted_bless_leaves_the_files_whole_and_resumes(blessed, stop, moment):
    blessed.configure(concurrency=1)
    blessed.edit("Really.")
    before, reached, calls = blessed.git("diff"), threading.Event(), itertools.count(1)
    blessed.server.answer = lambda call: "right" if next(calls) != moment else reached.set() or time.sleep(30)
    process = blessed.spawn("bless", preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler))
    assert reached.wait(60)
    process.send_signal(stop)
    out, _ = process.communicate(timeout=20)
    assert process.returncode in (130, -9)
    assert "Traceback" not in out
    assert blessed.git("diff") == before
    assert blessed.check(code=0).run["calls"] == 10 - moment


def test_two_runs_at_once_lose_nothing(project):
    project.cases(*map(str, range(60)))
    processes = [project.spawn("bless") for _ in range(2)]
    outs = [process.communicate()[0] for process in processes]
    assert [process.returncode for process in processes] == [0, 0], outs
    assert len(project.baseline()["cases"]) == 60
    assert "\n0 calls" in project.bless("--all").out


@pytest.mark.parametrize(
    "damage",
    [
        lambda data: b"junk" * 500,
        lambda data: data[:4096] + b"\xff" * 9000,
        lambda data: data.replace(b"right", b"wrong"),
    ],
)
def test_a_corrupt_cache_only_costs_calls(blessed, damage):
    cache = blessed.folder / ".git/promptreg/cache-1.sqlite"
    cache.write_bytes(damage(cache.read_bytes()))
    assert "pass · 3 passed" in blessed.bless("--all").out
    blessed.bless("--all")
    assert "\n0 calls" in blessed.bless("--all").out


def test_a_full_disk_leaves_the_baseline_and_the_prompt_as_they_were(blessed, monkeypatch):
    monkeypatch.setenv("PYTHONDONTWRITEBYTECODE", "1")  # Python would keep a cut .pyc, and fail on it from then on
    blessed.edit("Really.")
    before = blessed.git("status", "--porcelain"), blessed.git("diff")

    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))

    assert "pass · 3 passed" in blessed.spawn("check", preexec_fn=full).communicate()[0]
    process = blessed.spawn("bless", preexec_fn=full)
    assert "baselines/order.json could not be written" in process.communicate()[0]
    assert process.returncode == 2
    assert (blessed.git("status", "--porcelain"), blessed.git("diff")) == before


def test_a_server_that_dies_during_a_run_is_exit_3_and_what_it_answered_is_kept(project):
    project.configure(concurrency=1)
    project.server.answer = lambda call: obedient(call) if len(project.server.chats) <= 4 else None
    assert project.check(code=3).statuses == {"a": "new", "b": "error", "c": "error"}
    project.server.answer = obedient
    assert project.check(code=0).run["calls"] == 5


@pytest.mark.parametrize("provider", ["openai", "ollama", "http"])
def test_a_content_filter_is_a_refusal_and_can_be_blessed(project, provider):
    filtered = Reply({"error": {"code": "content_filter"}}, 400)
    project.server.answer = lambda call: filtered
    project.server.routes = {"/api/chat": filtered, "/app": filtered}
    project.server.routes |= {"/api/version": {"version": "1"}, "/api/show": {"modelfile": "FROM m"}}
    project.configure({"provider": provider} | ({"url": f"{project.server.url}/app"} if provider == "http" else {}))
    project.cases({"id": "a", "input": "a", "assert": [{"type": "is-refusal"}]})
    project.bless()
    assert project.baseline()["cases"]["a"]["status"] == "passed"


def test_a_400_that_only_quotes_the_word_flagged_is_no_refusal(project):
    project.server.answer = lambda call: Reply({"error": 'bad schema at "flagged"'}, 400)
    project.cases({"id": "a", "input": "a", "assert": [{"type": "not-contains", "value": "x"}]})
    assert "Check the prompt and its params" in project.check(code=3).cases["a"]["reason"]


def test_a_key_in_an_answer_is_not_blessed(project, monkeypatch):
    monkeypatch.setenv("MY_KEY", KEY)
    project.configure({"api_key_env": "MY_KEY"})
    project.server.answer = lambda call: f"right {call.headers['authorization']}"
    project.bless()
    assert project.baseline()["cases"]["a"]["output"] == ["right Bearer [redacted]"]


def test_a_header_that_routes_to_another_model_misses_the_cache(project, monkeypatch):
    project.configure({"headers": {"x-route": "${ROUTE}"}})
    for route, calls in (("blue", 9), ("blue", 0), ("green", 9)):
        monkeypatch.setenv("ROUTE", route)
        assert project.check(code=0).run["calls"] == calls


def test_a_run_that_breaks_off_replaces_the_earlier_report(project):
    project.check(code=0)
    project.configure({"provider": "local", "model": "a" * 300 + ".gguf"})
    assert project.check().run["verdict"] == "error"


def test_a_case_that_cannot_be_evaluated_hides_no_threshold_of_another_category(project):
    project.configure(categories={"firm": {"gate": {"min_pass_rate": 1}}})
    project.cases("a", "b", {"id": "c", "input": "c", "category": "firm", "assert": [{"type": "is-json"}]})
    project.server.answer = lambda call: Reply("down", 500) if call.input == "a" else obedient(call)
    assert "min_pass_rate" in project.check(code=1).notes("block")


def test_an_error_names_its_model_once(project):
    project.server.answer = lambda call: Reply("no such model", 404)
    assert {case["reason"].count('model "default"') for case in project.check(code=3).cases.values()} == {1}
