import itertools
import json
import random
import threading
import time

import pytest
from servers import Reply, completion, obedient

from promptreg.core.formats.load import Level
from promptreg.questions.load.knee import findings


def load(project, *flags, code):
    saved = project.folder.parent / "load.json"
    project.server.requests.clear()
    out = project.run("load", "order", *flags, "--json", saved, code=code).out
    return json.loads(saved.read_text()), out


def test_each_level_keeps_that_many_requests_in_flight_uncached(blessed, tmp_path):
    together = threading.Barrier(4, timeout=30)
    blessed.server.answer = lambda call: (together.wait(), obedient(call))[1]
    for _ in range(2):
        run, out = load(blessed, "--concurrency", "4", "--requests", "12", "--markdown", tmp_path / "load.md", code=0)
        assert sorted(call.input for call in blessed.server.chats) == sorted("abc" * 4)
    (level,) = run["levels"]
    assert (level["requests"], level["success_rate"], level["pass_rate"]) == (12, 1, 1)
    assert 0 < level["p50"] <= level["p90"] <= level["p99"]
    assert level["tokens_per_second"] == pytest.approx(5 * level["requests_per_second"], rel=0.01)
    assert "✅ promptreg load order: pass" in out
    assert "| concurrency" in (tmp_path / "load.md").read_text()


def test_failures_are_counted_by_kind_and_never_retried(project):
    project.configure(retries=4, timeout=1)
    faults = iter([Reply("busy", 429), Reply("busy", 429), Reply("down", 500), "stall"])

    def answer(call):
        reply = next(faults, "right")
        return time.sleep(1.5) if reply == "stall" else reply

    project.server.answer = answer
    run, out = load(project, "--concurrency", "1", "--requests", "10", "--min-success", "0.9", code=1)
    rates = [run["levels"][0][f"{kind}_rate"] for kind in ("success", "rate_limit", "timeout")]
    assert rates == [0.6, 0.2, 0.1]
    assert len(project.server.chats) == 10
    assert "the success rate is 0.6" in out


@pytest.mark.parametrize(
    ("flags", "code"), [(["--max-p95", "0.000001"], 1), (["--min-rps", "1e9"], 1), (["--max-p99", "60"], 0)]
)
def test_thresholds_set_the_exit_code(project, flags, code):
    load(project, "--concurrency", "2", "--duration", "0.1", *flags, code=code)


def test_answers_that_get_worse_under_concurrency_or_over_time_fail(project):
    calls = itertools.count()
    project.server.answer = lambda call: "right" if next(calls) < 30 else "wrong"
    assert "worse at concurrency 4 than at 1" in load(project, "--concurrency", "1,4", "--requests", "30", code=1)[1]
    calls = itertools.count()
    assert "worse late than early" in load(project, "--concurrency", "1", "--requests", "60", code=1)[1]


def test_a_fall_from_all_to_nine_in_ten_is_no_plain_pass(project):
    calls = itertools.count()
    project.cases("a")
    project.server.answer = lambda call: "wrong" if next(calls) in (22, 35) else "right"
    run, out = load(project, "--concurrency", "1,2", "--requests", "20", code=0)
    assert run["verdict"] == "conditional"
    assert "Fewer answers pass at concurrency 2 than at 1: 90% against 100%" in out


def test_such_a_fall_since_the_bless_is_no_plain_pass(blessed):
    calls = itertools.count()
    blessed.server.answer = lambda call: "right" if next(calls) % 10 else "wrong"
    _, out = load(blessed, "--concurrency", "1", "--requests", "20", code=0)
    assert "than when blessed: 90% against 100%" in out


def test_a_least_pass_rate_with_nothing_to_score_is_no_plain_pass(project):
    project.cases({"id": "a", "input": "a", "quarantine": "Later"})
    _, out = load(project, "--concurrency", "1", "--requests", "2", "--min-pass-rate", "0.9", code=0)
    assert "--min-pass-rate was not tested" in out


def test_noise_alone_does_not_fail(project):
    project.server.answer = lambda call: "right" if random.Random(call.seed).random() < 0.7 else "wrong"
    run, _ = load(project, "--concurrency", "1,2,4", "--requests", "90", code=0)
    assert all(0.5 < level["pass_rate"] < 0.9 for level in run["levels"])


def test_a_server_that_answers_nothing_is_exit_3(project):
    project.server.answer = lambda call: Reply("down", 503)
    load(project, "--concurrency", "2", "--requests", "4", code=3)


def test_answers_that_are_wrong_at_every_level_are_no_plain_pass(blessed):
    blessed.server.answer = lambda call: "wrong"
    command = ["load", "order", "--concurrency", "1,2", "--requests", 6]
    assert "3 cases that passed when blessed never passed here" in blessed.run(*command, code=0).out
    assert "--min-pass-rate is 0.9" in blessed.run(*command, "--min-pass-rate", 0.9, code=1).out


def level(concurrency, rate, **figures):
    usual = dict.fromkeys(Level.__struct_fields__) | {"requests": 100, "success_rate": 1, "p95": concurrency / rate}
    return Level(**usual | {"concurrency": concurrency, "requests_per_second": rate, **figures})


@pytest.mark.parametrize(
    ("levels", "said"),
    [
        (
            [level(1, 10), level(8, 70), level(32, 80)],
            "The knee is at concurrency 8, where the model answers 70.0 requests a second with a p95 of 114 ms. At 32",
        ),
        ([level(1, 10), level(8, 70), level(32, 250)], "There is no knee up to concurrency 32"),
        ([level(4, 10), level(8, 10)], "The knee is at concurrency 4 or below"),
        ([level(1, 10), level(8, 20, success_rate=0.4)], "and 60% of the requests fail."),
        ([level(1, 10), level(8, 70), level(64, 80)], "Too few requests were sent to judge concurrency 64"),
        ([level(8, 70)], "Finding the knee takes two levels or more."),
    ],
)
def test_the_knee_is_where_more_requests_mostly_wait(levels, said):
    assert said in findings(levels)[0]


def test_the_cost_is_given_in_money_or_tokens_and_never_as_zero(project):
    flags = ["--concurrency", "2", "--requests", "4"]
    assert "The 4 answers took 40 tokens in and 20 out." in load(project, *flags, code=0)[1]
    project.configure({"price": {"input": 1000, "output": 2000}})
    run, out = load(project, *flags, code=0)
    assert "The 4 answers cost $0.080, which is $20.00 for 1,000." in out
    assert run["levels"][0]["cost"] == 0.08
    project.server.answer = lambda call: Reply(completion("right") | {"usage": None})
    out = load(project, *flags, code=0)[1]
    assert "The cost is not known" in out
    assert "$" not in out
