"""The order of the calls to llama.cpp, and that calls to other servers keep theirs."""

import contextlib
import queue
import threading
import time
from collections import Counter

import pytest
from projects import PROMPT, case
from test_apps import app, doing

from promptreg.core.errors import RejectedError, TransientError
from promptreg.core.trace import Answer, Request
from promptreg.models.slots import Slots

RULES = "Be kind to everybody. " * 140  # about 700 tokens
RED, BLUE = f"Red. {RULES}", f"Blue. {RULES}"
EDITED = RED[:1500] + "Apologise." + RED[1500:]


class Calls:
    """Calls through a queue, each of which the test begins and ends. `sent` names those that went to the server."""

    def __init__(self, count):
        self.slots = Slots(count)
        self.sent = []
        self._endings = {}
        self._threads = {}

    def begin(self, system, *names, sender=None):
        for name in names:
            self._endings[name] = queue.Queue()
            self._threads[name] = threading.Thread(target=self._call, args=(system, name, sender), daemon=True)
            self._threads[name].start()
            self._settle()
        return self

    def end(self, name, ending=None, tokens=3):
        self._endings[name].put(ending or Answer(output_tokens=tokens))
        self._threads.pop(name).join()
        del self._endings[name]
        self._settle()
        return self

    def _call(self, system, name, sender):
        def send(request):
            self.sent.append(name)
            ending = self._endings[name].get()
            if isinstance(ending, BaseException):
                raise ending
            return ending

        messages = [{"role": "system", "content": system}, {"role": "user", "content": name}]
        with contextlib.suppress(RejectedError, TransientError, KeyboardInterrupt):
            self.slots.in_turn(Request(messages=messages), sender, send)

    def _settle(self):
        """Wait until each call is either with the server or in the queue."""
        while True:
            with self.slots._lock:
                if len(self._threads.keys() - set(self.sent)) == len(self.slots._waiting):
                    return
            time.sleep(0.001)


def test_a_call_waits_for_the_slot_that_holds_its_long_prompt():
    calls = Calls(4).begin(RED, "a", "b", "c")
    assert calls.sent == ["a"]
    assert calls.end("a").sent == ["a", "b"]


def test_other_prompts_take_the_other_slots():
    assert Calls(4).begin(RED, "a", "b").begin(BLUE, "c", "d").sent == ["a", "c"]


def test_short_prompts_are_all_sent_at_once():
    assert Calls(4).begin("Write an essay.", *"abcdef").sent == list("abcdef")


def test_long_answers_fill_all_slots_once_the_first_has_come():
    calls = Calls(4).begin(RED, *"abcdefgh").end("a", tokens=200)
    assert sorted(calls.sent) == list("abcde")


def test_many_short_answers_come_to_fill_all_slots():
    calls = Calls(4).begin(RED, *map(str, range(8)))
    for number in range(8, 100):
        under_way = [name for name in calls.sent if name in calls._threads]
        calls.end(under_way[0], tokens=10).begin(RED, str(number))
    assert len(under_way) == 4


def test_two_versions_of_a_prompt_each_get_a_slot():
    calls = Calls(4).begin(RED, "a", "b", sender="old").begin(EDITED, "c", "d", sender="new")
    assert calls.sent == ["a", "c"]


def test_two_versions_that_differ_only_at_the_end_share_a_slot():
    calls = Calls(4).begin(RED, "a", sender="old").begin(f"{RED} Apologise.", "b", sender="new")
    assert calls.sent == ["a"]


def test_a_lone_slot_finishes_one_prompt_before_it_reads_the_next():
    calls = Calls(1).begin(RED, "a").begin(BLUE, "b").begin(RED, "c").begin(BLUE, "d")
    assert calls.end("a").end("c").end("b").sent == list("acbd")


def test_no_call_is_overtaken_for_ever():
    calls = Calls(1).begin(RED, "0").begin(BLUE, "other")
    for number in range(1, 40):
        calls.begin(RED, str(number)).end(calls.sent[-1])
    assert "other" in calls.sent


@pytest.mark.parametrize("error", [RejectedError("too long"), KeyboardInterrupt()], ids=repr)
def test_a_call_that_is_rejected_or_interrupted_frees_its_slot(error):
    assert Calls(4).begin(RED, "a", "b", "c").end("a", error).sent == ["a", "b"]


def test_while_the_server_fails_no_call_waits():
    calls = Calls(1).begin(RED, "a", "b", "c").end("a", TransientError("timed out")).begin(RED, "d")
    assert sorted(calls.sent) == list("abcd")


def test_calls_wait_again_once_the_server_answers():
    calls = Calls(4).begin(RED, "a").end("a", TransientError("timed out")).begin(RED, "b").end("b")
    assert calls.begin(RED, "c", "d").sent == list("abc")


def with_long_prompts(project, names, cases):
    (project.folder / "prompts/order.yaml").unlink()
    (project.folder / "cases/order.yaml").unlink()
    for name in names:
        project.write(f"prompts/{name}.yaml", PROMPT.replace("Be helpful.", f"{name} {RULES}"))
        project.cases(*cases, prompt=name)


def as_llama_cpp(server, seconds=0.01):
    """Make the server show four slots. Return the most calls that it ever has at once, by the prompt's first word."""
    now, most = Counter(), Counter()
    lock = threading.Lock()

    def answer(call):
        prompt = call.text.split()[0]
        with lock:
            now[prompt] += 1
            most[prompt] = max(most[prompt], now[prompt])
        time.sleep(seconds)
        with lock:
            now[prompt] -= 1
        return "right"

    server.routes["/props"] = {"model_path": "m.gguf", "total_slots": 4}
    server.answer = answer
    return most


def test_llama_cpp_gets_one_call_of_each_long_prompt_at_a_time(project):
    with_long_prompts(project, ["red", "blue"], "abcd")
    most_at_once = as_llama_cpp(project.server)
    project.check(code=0)
    assert most_at_once == {"red": 1, "blue": 1}


def test_two_entries_for_one_server_share_its_queue(project):
    with_long_prompts(project, ["red"], "ab")
    project.write("prompts/twin.yaml", "model: twin\n" + project.read("prompts/red.yaml"))
    project.cases("c", "d", prompt="twin")
    project.configure(models={"twin": project.model()})
    most_at_once = as_llama_cpp(project.server)
    project.check(code=0)
    assert most_at_once == {"red": 1}


def test_an_apps_calls_are_ordered_and_their_wait_is_not_its_latency(project):
    app(project, doing([f"return ask({RED!r}, question)['content']"]), settings={"samples": 1})
    most_at_once = as_llama_cpp(project.server, seconds=1)
    started = time.perf_counter()
    rows = project.check(code=0).cases
    seconds = time.perf_counter() - started
    assert most_at_once == {"Red.": 1}
    assert sum(row["samples"][0]["latency"] for row in rows.values()) < seconds  # so no second is counted twice


def test_a_hosted_model_gets_long_prompts_in_full_rounds_and_in_the_order_of_the_cases(project):
    with_long_prompts(project, ["blue", "red"], [case(name, samples=1) for name in "abcdefghijklmnop"])
    full_round = threading.Barrier(8, timeout=30)
    project.server.answer = lambda call: f"right {full_round.wait()}"
    project.check(code=0)
    sent = [(call.text.split()[0], call.input) for call in project.server.chats]
    rounds = [sorted(sent[start : start + 8]) for start in range(0, len(sent), 8)]
    expected = [[(name, one) for one in half] for name in ("blue", "red") for half in ("abcdefgh", "ijklmnop")]
    assert rounds == expected
