"""Other tools' data sets and traces, which case files, `mine` and `add` all read alike."""

import csv
import io
import json
import random

import pytest
import yaml
from projects import Project as Files

from promptreg.authoring.add import from_file
from promptreg.authoring.logs import open_log
from promptreg.core.errors import ProjectError
from promptreg.git.trees import WorkTree
from promptreg.project.cases import make_case
from promptreg.project.project import Project
from promptreg.project.records import read_records, record_of


@pytest.fixture
def load(tmp_path):
    """A project with the prompt `p` and one file, which is text or else is written as JSON."""

    def project(name, content, prompt="Be helpful.", suffix="md", model="{provider: openai, model: m}"):
        files = Files(tmp_path, None)
        files.write("promptreg.yaml", f"models: {{default: {model}}}")
        files.write(f"prompts/p.{suffix}", prompt)
        files.write(name, (content if isinstance(content, str) else json.dumps(content, indent=1)).encode())
        return Project(WorkTree(tmp_path), "")

    return project


@pytest.fixture
def cases(load):
    return lambda name, content, **around: list(load(f"cases/{name}", content, **around).cases("p").values())


@pytest.fixture
def logged(load, tmp_path):
    def inputs(name, content, *fields, **around):
        return [each.vars for each in open_log(load(name, content, **around), "p", tmp_path / name, fields)]

    return inputs


def lines(*records):
    return "\n".join(map(json.dumps, records))


def table(**cells):
    out = io.StringIO()
    csv.writer(out).writerows([cells, cells.values()])
    return out.getvalue()


def said(role, text, **more):
    return {"role": role, "content": text, **more}


ASKED = {"question": "Where?"}
DATA_SETS = {
    "deepeval.json": [{"input": "Where?", "expected_output": "Paris", "actual_output": None, "context": ["A map."]}],
    "ragas.jsonl": lines({"user_input": "Where?", "response": "Rome", "reference": "Paris", "reference_contexts": []}),
    "ragas.csv": table(user_input="Where?", reference="Paris"),
    "ragas-older.jsonl": lines({**ASKED, "answer": "Rome", "contexts": [], "ground_truths": ["Paris"]}),
    "evals.jsonl": lines({"input": [said("system", "Where?")], "ideal": "Paris"}),
    "evals-named.jsonl": lines({"input": [said("user", "Where?", name="bo")], "ideal": ["Paris"]}),
    "evals-item.jsonl": lines({"item": {**ASKED, "ground_truth": "Paris"}}),
    "evals-twice.jsonl": lines(*[{"input": "Where?", "ideal": "Paris"}] * 2),
    "langsmith.jsonl": lines({"inputs": ASKED, "outputs": {"answer": "Paris"}, "metadata": None}),
    "langsmith-own-names.json": {"examples": [{"inputs": {"topic": "Where?"}, "outputs": {"city": "Paris"}}]},
    "langsmith.csv": table(input_question="Where?", output_answer="Paris"),
    "braintrust.json": {"events": [{"input": ASKED, "expected": "Paris", "span_id": "s", "root_span_id": "s"}]},
    "langfuse.json": [{"id": "a", "input": json.dumps(ASKED), "expectedOutput": '"Paris"', "metadata": "{}"}],
    "langfuse.csv": table(id="a", input=json.dumps(ASKED), expectedOutput='{"answer": "Paris"}', datasetId="d"),
    "tuning.jsonl": lines({"messages": [said("user", "Where?"), said("assistant", "Paris", weight=1)], "tools": []}),
}


@pytest.mark.parametrize("name", DATA_SETS)
def test_a_data_set_gives_its_question_and_its_right_answer(cases, name):
    (case,) = cases(f"p/{name}", DATA_SETS[name])
    assert (case.vars, case.spec.reference, case.history) == ({"input": "Where?"}, "Paris", [])


@pytest.mark.parametrize("name", ["deepeval.json", "ragas.csv", "langsmith.jsonl", "langfuse.csv"])
def test_a_data_set_fills_a_prompts_own_name_for_the_question(cases, name):
    prompt = 'messages: [{role: user, content: "{{ query }}"}]'
    assert cases(f"p/{name}", DATA_SETS[name], prompt=prompt, suffix="yaml")[0].vars == {"query": "Where?"}


def span(attributes, **keys):
    listed = [{"key": key, "value": {"stringValue": value}} for key, value in attributes.items()]
    return {"traceId": "t", "startTimeUnixNano": "1", "attributes": listed, **keys}


OLD_CHAT = [said("system", "Old words."), said("user", "Where?")]
LOOP = [
    *OLD_CHAT,
    said("assistant", None, tool_calls=[{"id": "c", "name": "map"}]),
    said("tool", "?", tool_call_id="c"),
]
CALLS = [span({"gen_ai.input.messages": json.dumps(chat)}, parentSpanId="r") for chat in (LOOP, OLD_CHAT)]
HUMAN = {"lc": 1, "id": ["langchain", "HumanMessage"], "kwargs": {"content": "Where?"}}
RUN = {"trace_id": "t", "run_type": "chain", "outputs": {"answer": "Rome"}}
PRINTED = {"context": {"trace_id": "t"}, "parent_id": None, "kind": "SpanKind.CLIENT"}
NUMBERED = {"gen_ai.prompt.0.role": "user", "gen_ai.prompt.0.content": "Where?"}
EVENT = {"run_id": "r", "sample_id": "geo.dev.0", "event_id": 0, "type": "sampling"}
AGENTS_SDK_LOOP = [
    {"type": "function_call", "name": "map", "arguments": "{}", "callId": "c"},
    {"type": "function_call_result", "callId": "c", "output": {"type": "text", "text": "?"}},
]


def in_braintrust(given):
    return [{"_xact_id": "1", "span_id": "s", "root_span_id": "s", "input": given, "output": "Rome"}]


TRACES = {
    "evals-run.jsonl": lines(
        {"spec": {"eval_name": "geo.dev", "run_id": "r"}},
        {"final_report": {"score": 0}},
        {**EVENT, "data": {"prompt": OLD_CHAT, "sampled": ["Rome"]}},
        {**EVENT, "event_id": 1, "data": {"prompt": [said("user", "Grade this: Rome")], "sampled": ["No"]}},
        {**EVENT, "event_id": 2, "type": "metrics", "data": {"choice": "No"}},
    ),
    "braintrust-chunks.json": in_braintrust([[{"type": "HumanMessageChunk", "content": "Where?"}]]),
    "braintrust-parts.json": in_braintrust([{"role": "user", "parts": [{"type": "text", "text": "Where?"}]}]),
    "braintrust-agents.json": in_braintrust([said("user", "Where?"), *AGENTS_SDK_LOOP]),
    "braintrust-user-prompt.json": in_braintrust({"system_prompt": "Old words.", "user_prompt": "Where?"}),
    "braintrust-pydantic.json": in_braintrust(
        {"messages": [{"parts": [{"part_kind": "user-prompt", "content": "Where?"}]}]}
    ),
    "langsmith.jsonl": lines(
        {**RUN, "run_type": "tool", "parent_run_id": "r", "inputs": {"query": "a map"}},
        {**RUN, "run_type": "llm", "parent_run_id": "r", "inputs": {"messages": [said("user", "A map. Where?")]}},
        {**RUN, "inputs": ASKED},
    ),
    "langchain.json": {**RUN, "run_type": "llm", "inputs": {"messages": [[HUMAN]]}},
    "langfuse.jsonl": lines({"id": "a", "input": json.dumps(ASKED), "output": "Rome"}),
    "langfuse-twice-encoded.json": {"data": [{"input": json.dumps(json.dumps(ASKED)), "htmlPath": "/t"}]},
    "langfuse-download.json": {
        "trace": {"id": "t", "input": None, "bookmarked": False},
        "observations": [{"traceId": "t", "parentObservationId": "r", "input": json.dumps(OLD_CHAT)}],
    },
    "braintrust.json": [{"span_id": "s", "root_span_id": "s", "input": OLD_CHAT, "output": "Rome"}],
    "otlp.json": {"resourceSpans": [{"scopeSpans": [{"spans": [span({"http.route": "/"}), *CALLS]}]}]},
    "otlp.jsonl": lines(*({"resourceSpans": [{"scopeSpans": [{"spans": [call]}]}]} for call in CALLS)),
    "openinference.json": [span({"input.value": "Where?"})],
    "gemini.json": [{"contents": [{"role": "user", "parts": [{"text": "Where?"}]}]}],
    "deepeval.json": [{"scenario": "Lost", "turns": json.dumps([said("user", "Where?"), said("assistant", "Rome")])}],
}
CONSOLE = "\n".join(json.dumps({**PRINTED, "attributes": each}, indent=4) for each in ({}, NUMBERED))
LOGS = {**{f"set-{name}": content for name, content in DATA_SETS.items()}, **TRACES, "console.log": CONSOLE}


@pytest.mark.parametrize("name", TRACES)
def test_a_trace_is_one_case_without_its_old_prompt_and_output(cases, name):
    (case,) = cases(f"p/{name}", TRACES[name])
    assert (case.vars, case.history, case.spec.checks) == ({"input": "Where?"}, [], [])


def test_a_traced_history_leaves_out_calls_that_have_no_role(cases):
    (case,) = cases("p.json", in_braintrust([said("user", "Hi"), *AGENTS_SDK_LOOP, said("user", "Where?")]))
    assert [message.text for message in case.history] == ["Hi"]


def test_a_flat_record_is_read_the_same_with_and_without_its_shortcut():
    rng = random.Random(1)
    keys = ["input", "Query", "text", "messages", "topic", "ideal", "model", "instructions", "request", "inputs", "x"]
    values = ["Where?", "Why?", "", None, 0, json.dumps(ASKED), OLD_CHAT]
    for _ in range(3000):
        record = {key: rng.choice(values) for key in rng.sample(keys, rng.randint(1, 4))}
        variables = rng.choice([{"input"}, {"topic"}, {"text"}])
        assert list(read_records([(1, record)], variables, lambda _: True)) == [record_of(record, variables, 1)]


@pytest.mark.parametrize("name", LOGS)
def test_mine_reads_the_same_question(logged, name):
    assert logged(name, LOGS[name]) == [{"input": "Where?"}] * (2 if "evals-twice" in name else 1)


@pytest.mark.parametrize("name", [name for name in LOGS if not name.endswith(".csv")])
def test_add_reads_the_same_question(load, tmp_path, name):
    prompt = load(name, LOGS[name]).prompt("p")
    case = from_file(prompt, prompt.inputs, tmp_path / name, (tmp_path / name).read_bytes(), {})
    assert case == {"vars": {"input": "Where?"}, "history": []}


@pytest.mark.parametrize(
    "header", ["question,answer,ground_truth", "input,Answer,Expected Output", "query,answer,reference"]
)
def test_an_old_output_is_never_the_reference(cases, header):
    known, unknown = cases("p.csv", f"{header}\nWhere?,Rome,Paris\nWhen?,Never,")
    assert (known.spec.reference, unknown.spec.checks) == ("Paris", [])


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.jsonl", lines({"input": "2+2?", "ideal": ["4", "four"]})),
        ("p.csv", table(input="2+2?", ideal='["4", "four"]')),
        ("p.json", [{"inputs": {"question": "2+2?"}, "outputs": {"ground_truths": ["4", "four"]}}]),
    ],
)
def test_an_answer_is_compared_with_each_right_answer(cases, name, content):
    assert cases(name, content)[0].spec.checks[0].value == ["4", "four"]


def test_any_right_answer_passes_and_none_may_be_there_under_not(project):
    (project.folder / "cases/order.yaml").unlink()
    checks = {
        "second": ({"type": "contains"}, ["absent", "right"]),
        "neither": ({"type": "contains", "value": "{{ reference }}"}, ["absent", "missing"]),
        "not": ({"type": "not-contains"}, ["absent", "right"]),
    }
    rows = [{"id": key, "input": key, "ideal": ideal, "assert": [check]} for key, (check, ideal) in checks.items()]
    project.write("cases/order.jsonl", lines(*rows))
    passed = {key: case["passed"] for key, case in project.check().cases.items()}
    assert passed == {"second": True, "neither": False, "not": False}


def test_a_list_under_another_name_stays_one_answer(cases):
    (case,) = cases("p.json", [{"input": "a", "expected_output": [1, 2], "assert": [{"type": "equals"}]}])
    assert case.spec.checks[0].value == [1, 2]


def test_one_input_with_two_references_is_two_cases(cases):
    read = cases("p.jsonl", lines(*({"input": "a", "ideal": ideal} for ideal in "xyyx")))
    assert [case.spec.reference for case in read] == ["x", "y"]


def test_a_repeat_with_other_settings_is_still_refused(cases):
    with pytest.raises(ProjectError, match="the same input is already at"):
        cases("p.jsonl", lines({"input": "a"}, {"input": "a", "hard": True}))


@pytest.mark.parametrize("key", ["asert", "checks", "Threshold", "expected_ouput", "referense", "quarantined"])
def test_a_key_that_nearly_spells_ours_is_refused(cases, key):
    with pytest.raises(ProjectError, match=f'p.jsonl:1: unknown key "{key}". Did you mean'):
        cases("p.jsonl", lines({"input": "a", "actual_output": None, key: "x"}))


@pytest.mark.parametrize(("name", "content"), [("p.yaml", "- {input: a, type: is-json}"), ("p.json", [{"said": "a"}])])
def test_an_unknown_key_is_refused_in_yaml_and_where_nothing_is_asked(cases, name, content):
    with pytest.raises(ProjectError, match="unknown key"):
        cases(name, content)


def test_a_further_key_is_a_variable_if_a_check_reads_it(cases):
    record = {"input": "a", "city": "Oslo", "source": "web", "assert": [{"type": "contains", "value": "{{ city }}"}]}
    assert cases("p.json", [record])[0].vars == {"city": "Oslo", "input": "a"}


def test_an_application_gets_all_inputs_of_an_example(cases):
    example = {"inputs": {"city": "Oslo", "days": 2}, "outputs": {"answer": "Rain"}}
    assert cases("p.json", [example], model="{provider: http, url: 'http://x'}")[0].vars == example["inputs"]


@pytest.mark.parametrize("given", [ASKED, json.dumps(ASKED), [{"role": "admin", "name": "Bo"}]])
def test_data_as_the_input_of_a_plain_case_stays_data(cases, given):
    assert cases("p.json", [{"input": given, "ideal": "x"}])[0].vars == {"input": given}


def test_a_traced_input_never_names_a_file(cases):
    with pytest.raises(ProjectError, match="would be read as a file"):
        cases("p.json", [{**RUN, "inputs": {"question": "file://promptreg.yaml"}}])


def test_a_trace_without_content_says_so(cases):
    with pytest.raises(ProjectError, match="content capture"):
        cases("p.json", {"spans": [span({"http.route": "/"})]})


def test_a_plain_log_with_the_ids_of_a_trace_gives_every_line(logged):
    log = lines(*({"query": text, "traceId": "t", "spanId": "s", "input_tokens": 3} for text in "ab"))
    assert logged("log.jsonl", log) == [{"input": "a"}, {"input": "b"}]


def test_mine_takes_the_prompts_own_words_out_of_a_logged_request(logged):
    log = lines({"messages": [said("user", "In Oslo: Where?")]})
    prompt = 'messages: [{role: user, content: "In {{ city }}: {{ ask }}"}]'
    assert logged("log.jsonl", log, prompt=prompt, suffix="yaml") == [{"ask": "Where?", "city": "Oslo"}]


def test_the_variable_that_a_log_lacks_is_named(logged):
    with pytest.raises(ProjectError, match=r"no line gives city\. Name its field"):
        logged(
            "log.jsonl", lines(ASKED), prompt='messages: [{role: user, content: "{{city}}{{question}}"}]', suffix="yaml"
        )


PROMPTY = "---\nsample: {shop: {name: Mugs}, question: Hi}\n---\nsystem:\nYou are {{shop.name}}.\nuser:\n{{question}}\n"


def test_the_files_sample_gives_the_variables_that_a_log_lacks(project):
    project.write("prompts/desk.prompty", PROMPTY)
    project.write("log.jsonl", lines({"said": "Where?"}))
    project.run("mine", "log.jsonl", "--prompt", "desk", "--field", "question=said", "--likeness", "words", code=0)
    mined = yaml.safe_load(project.read("cases/desk/mined.yaml"))
    assert (mined["defaults"]["vars"], mined["cases"][0]["vars"]) == ({"shop": {"name": "Mugs"}}, ASKED)


SECOND_RELEASE = {
    "answer": (
        "p.csv",
        "question,answer,ground_truth\na,old,right",
        {"input": "a", "reference": "old", "vars": {"ground_truth": "right"}},
    ),
    "several": ("p.jsonl", lines({"input": "a", "ideal": ["4", "four"]}), {"input": "a", "reference": ["4", "four"]}),
    "several after a chat": (
        "p.jsonl",
        lines({"input": [said("user", "a")], "ideal": ["4", "four"]}),
        {"input": "a", "reference": ["4", "four"]},
    ),
    "several in a cell": ("p.csv", table(input="a", ideal='["4", "5"]'), {"input": "a", "reference": '["4", "5"]'}),
    "system": (
        "p.jsonl",
        lines({"input": [said("system", "a")], "ideal": "4"}),
        {"input": [said("system", "a")], "reference": "4"},
    ),
    "new name": ("p.csv", "question,correct_answer\na,4", {"input": "a", "vars": {"correct_answer": "4"}}),
    "export": (
        "p.csv",
        table(input=json.dumps(ASKED), datasetId="d"),
        {"input": json.dumps(ASKED), "vars": {"datasetId": "d"}},
    ),
}


@pytest.mark.parametrize("kind", SECOND_RELEASE)
def test_a_case_that_the_second_release_blessed_keeps_its_reading(load, kind):
    name, content, then = SECOND_RELEASE[kind]
    old = make_case(then, load(f"cases/{name}", content))
    record = {"fingerprint": old.fingerprint, "status": "passed", "score": 1, "scores": [1], "passes": 1, "output": []}
    prompt = {"template": "jinja", "messages": [{"role": "text", "content": ["Be helpful."]}]}
    header = {"format": 2, "version": "1.0.0", "fingerprint": "", "prompt": prompt, "model_fingerprint": ""}
    project = load("baselines/p.json", header | {"model": {"provider": "openai"}, "cases": {old.id: record}})
    assert {key: case.fingerprint for key, case in project.cases("p").items()} == {old.id: old.fingerprint}


def test_our_keys_count_in_an_export(cases):
    assert cases("p.json", [{"inputs": ASKED, "hard": True, "kind": "CLIENT"}])[0].spec.hard


def test_misspelt_checks_are_refused_in_an_export(cases):
    with pytest.raises(ProjectError, match='unknown key "asert"'):
        cases("p.json", [{"inputs": ASKED, "asert": [{"type": "is-json"}]}])


def test_usual_further_keys_are_no_slips_and_hide_no_question(cases):
    record = {"input": "a", "idx": 1, "extra": {}, "question_id": 7, "item": {"text": "A mug"}}
    assert cases("p.json", [record])[0].vars == {"input": "a"}


def test_a_log_in_a_markdown_fence_names_the_cause(logged):
    with pytest.raises(ProjectError, match="the text on line 1 is not JSON"):
        logged("log.json", f"```json\n{json.dumps([ASKED], indent=1)}\n```")
