"""Which of an app's model calls gave its answer, and how long that answer took."""

import pytest
from projects import case
from servers import completion
from test_apps import app, doing

from promptreg.core.trace import Answer, Request, Step
from promptreg.targets.app.answers import AppAnswer

LONG = "Opened software cannot be returned, but it is ok to swap a disc that is broken."


def call(output="", *, latency=None, cached=False):
    return Step(Request(messages=[]), Answer(output=output, latency=latency), cached)


@pytest.mark.parametrize(
    ("answer", "replies", "source"),
    [
        (LONG, [LONG, "Returns"], 0),
        (LONG, [LONG, "ok"], 0),
        (LONG, [LONG, ""], 0),
        (LONG, [LONG, f"The user was told: {LONG}"], 0),
        (f"Hello! {LONG} Bye.", [LONG, "Returns"], 0),
        (f'{{"text": "{LONG}"}}', [LONG, "Returns"], 0),
        ("billing", ['{"team": "billing"}', "A title"], 0),
        ("", ["", "A title"], 0),
        (LONG, [LONG[:63], LONG[63:]], 1),
        (LONG, [LONG[:63], LONG], 1),
        ("Sorry, please try later.", ["A draft", ""], 1),
    ],
)
def test_the_source_of_an_answer_is_the_reply_that_it_was_made_of(answer, replies, source):
    calls = list(map(call, replies))
    assert AppAnswer(answer, calls, 1, 0).source is calls[source].answer


@pytest.mark.parametrize(
    ("calls", "seconds", "queued", "latency"),
    [
        ([call(latency=1), call(latency=2)], 3.5, 0, 3.5),
        ([call(latency=1), call(latency=2)], 7.5, 4, 3.5),
        ([call(latency=1), call(latency=2, cached=True)], 1.5, 0, 3.5),
        ([call(latency=2)] * 3, 2.5, 0, 2.5),
        ([call(latency=1)] * 3, 9, 21, 3),
    ],
    ids=["in turn", "queued", "cached", "side by side", "side by side and queued"],
)
def test_latency_is_as_without_the_cache_and_the_queue(calls, seconds, queued, latency):
    assert AppAnswer("", calls, seconds, queued).latency == latency


@pytest.mark.parametrize(("answer_ends", "title_ends", "code"), [("stop", "content_filter", 0), ("length", "stop", 1)])
def test_a_sample_ends_as_its_answer_did_and_not_as_a_later_call(project, answer_ends, title_ends, code):
    def answer(call):
        return completion("A title", title_ends) if "Title" in call.text else completion("right", answer_ends)

    project.server.answer = answer
    lines = ["answer = ask('Be helpful.', question)['content']", "ask('Title it.', question)", "return answer"]
    app(project, doing(lines), cases=[case("a", {"type": "finish-reason", "value": "stop"})], settings={"samples": 1})
    [sample] = project.check(code=code).cases["a"]["samples"]
    assert (sample["finish_reason"], sample.get("refused", False)) == (answer_ends, False)
