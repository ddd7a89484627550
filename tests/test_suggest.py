"""`promptreg suggest`: what it proves and writes, what a second run does, and what a bad author costs."""

import json
import re
import time

import pytest
import yaml
from judges import shown, vote
from projects import case
from servers import Reply, chance
from wired import wired

from promptreg.authoring.suggest.phrases import closed_set

FILE = "cases/order/suggested.yaml"
JSON_RULE = "Reply with JSON only."
NO_PROMISE = "Make no promises."
WISHES = ("Where is my parcel?", "The mugs arrived broken.", "Send me an invoice, please.", "I have moved house.")


def clerk(call):
    """Obeys the rules that it is sent."""
    system = call.body["messages"][0]["content"]
    if "JSON" in system or '{"reply"' in call.text:
        return json.dumps({"reply": "ok"})
    if "billing" in system:
        return "billing" if "invoice" in call.input else "shipping"
    return "Noted."


def with_rules(project, *rules, inputs=WISHES[:3]):
    project.replace("prompts/order.yaml", "Be helpful.", " ".join(rules))
    project.cases(*({"input": text} for text in inputs))
    project.server.answer = clerk
    return project


def suggest(project, *args, code=0):
    project.server.requests.clear()
    return project.run("suggest", *args, code=code).out


def written(project):
    return yaml.safe_load(project.read(FILE))


def with_author(project, checks, inputs=WISHES):
    """The prompt's rule matters only for a question about a parcel, and no habit shows it."""
    unwritten = list(inputs)

    def answer(call):
        if call.body["model"] == "m":
            return "Yes." if "parcel" in call.input and NO_PROMISE not in call.text else "Noted on the file."
        if '"users_send"' in call.text:
            return '{"users_send": "a message to a shop"}'
        if '"checks"' in call.text:
            return checks if isinstance(checks, str) else json.dumps({"checks": checks})
        return json.dumps({"input": unwritten.pop(0)}) if unwritten else "I cannot help with that."

    def varied(call):
        return answer(call).replace("Yes.", "Noted, it will come.").replace("file.", f"file {chance(call):.6f}.")

    with_rules(project, NO_PROMISE, "Be kind.", inputs=())
    project.configure(models={"writer": project.model(model="writer-1")}, author="writer")
    project.server.answer = varied
    return project


def test_a_prompt_with_no_check_gets_a_suite_that_catches_a_deleted_rule(project):
    out = suggest(with_rules(project, JSON_RULE, "Be kind."), "--count", "0")
    schema = {"type": "object", "required": ["reply"]}
    assert written(project)["all_cases"] == [{"type": "is-json", "value": schema, "guards": JSON_RULE}]
    assert "0 → 1 of 2 instructions guarded" in out
    assert re.search(r"Be kind\. +unguarded", out)
    project.release()
    project.replace("prompts/order.yaml", JSON_RULE, "")
    assert f'it guards "{JSON_RULE}"' in project.check(code=1).out


def test_it_says_its_cost_first_and_keeps_to_it(project):
    out = suggest(with_rules(project, JSON_RULE), "--count", "0")
    assert out.startswith("order: at most 40 calls")
    assert 0 < len(project.server.chats) <= 40


def test_a_set_of_labels_has_those_that_no_answer_showed(project):
    suggest(with_rules(project, "Answer with billing, shipping or other."), "--count", "0")
    assert written(project)["all_cases"][0]["value"] == ["billing", "shipping", "other"]


@pytest.mark.parametrize(
    "sentence",
    [
        "You get text and give one word, either UP or DOWN or FLAT, depending on the mood of the text.",
        "You get a text and must answer it with UP, DOWN or FLAT.",
        "Answer with one of: UP, DOWN, FLAT.",
        "Say UP, DOWN or FLAT.",
    ],
)
def test_a_set_of_labels_has_no_other_words_of_its_sentence(sentence):
    assert closed_set(["DOWN"], sentence) == ["UP", "DOWN", "FLAT"]


def test_a_rule_is_proven_together_with_the_example_that_says_the_same(project):
    with_rules(project, "Be kind.", JSON_RULE)
    example = "  - {role: user, content: Hello}\n  - {role: assistant, content: '{\"reply\": 1}'}\n  - role: user"
    project.replace("prompts/order.yaml", "  - role: user", example)
    assert suggest(project, "--count", "0").count("guarded together") == 2
    assert written(project)["all_cases"][0]["guards"] == JSON_RULE


def test_a_habit_that_holds_only_on_the_samples_it_was_learnt_from_is_not_kept(project):
    with_rules(project, JSON_RULE)
    project.server.answer = lambda call: clerk(call) if len(project.server.chats) <= 9 else "Noted."
    assert "No new check could be proven" in suggest(project, "--count", "0")
    assert not (project.folder / FILE).exists()


def test_an_answer_that_changes_with_any_edit_gets_no_check(project):
    rules = "Have it noted. See that it is noted."
    with_rules(project, rules, inputs=WISHES)
    project.server.answer = lambda call: "Gone" if "moved" in call.input and rules not in call.text else "Noted"
    assert "No new check could be proven" in suggest(project, "--count", "0")


@pytest.mark.parametrize(("rule", "is_kept"), [("A move is noted.", True), ("Be calm.", False)])
def test_one_inputs_answer_is_expected_only_if_the_line_that_decides_it_names_it(project, rule, is_kept):
    with_rules(project, "Be kind.", rule, inputs=WISHES)
    project.server.answer = lambda call: "\nGone" if "moved" in call.input and rule not in call.text else "\nNoted"
    assert bool(re.search("guarded +one-of", suggest(project, "--count", "0"))) == is_kept


def test_a_ban_is_guarded_by_the_mark_that_it_names(project):
    with_rules(project, "Use no quotes.")
    project.server.answer = lambda call: "It is on file" if "quotes" in call.text else '"It is on file!"'
    suggest(project, "--count", "0")
    assert written(project)["all_cases"][0]["value"] == '["“”]'


def test_blank_answers_prove_nothing(project):
    with_rules(project, JSON_RULE, "Be kind.")
    project.server.answer = lambda call: clerk(call) if JSON_RULE in call.text else ""
    assert "No new check could be proven" in suggest(project, "--count", "0")


def test_an_instruction_that_the_model_disobeys_is_a_finding(project):
    out = suggest(with_rules(project, 'Start with "Dear".'), "--count", "0")
    assert re.search(r'Disobeyed: .*Start with.* does not start with "Dear"', out)


def test_a_check_that_one_of_the_users_cases_fails_is_not_for_all_cases(project):
    with_rules(project, JSON_RULE, "Be kind.", inputs=WISHES)
    project.server.answer = lambda call: "Noted." if "moved" in call.input else clerk(call)
    assert 'For "I have moved house.", most answers fail' in suggest(project, "--count", "0")
    assert "all_cases" not in written(project)


def test_a_line_that_the_suite_guards_already_gets_no_check(project):
    with_rules(project, JSON_RULE)
    project.cases(case("a", {"type": "is-json"}))
    assert "1 → 1 of 1 instruction guarded" in suggest(project, "--count", "0")
    assert not (project.folder / FILE).exists()


@pytest.mark.parametrize("setting", [{"threshold": 0.5}, {"hard": True}])
def test_no_check_is_added_to_a_case_that_it_could_lift_or_that_forgives_no_slip(project, setting):
    with_rules(project, JSON_RULE)
    project.cases(case("a", {"type": "contains", "value": "never"}, **setting))
    suggest(project, "--count", "0")
    assert [(one["id"], one["assert"][0]["type"]) for one in written(project)["cases"]] == [("a-suggested", "is-json")]


def test_a_second_run_adds_only_what_is_new_and_keeps_edits(project):
    suggest(with_rules(project, JSON_RULE), "--count", "0")
    project.replace(FILE, "all_cases:", "# Mine.\nall_cases:")
    project.replace(FILE, "type: is-json", "type: contains-json")
    edited = project.read(FILE)
    suggest(project, "--count", "0")
    assert (project.read(FILE), project.server.chats) == (edited, [])
    project.replace("prompts/order.yaml", JSON_RULE, f'{JSON_RULE} End with "Bye".')
    project.server.answer = lambda call: clerk(call) + (" Bye" if "Bye" in call.text else "")
    suggest(project, "--count", "0")
    assert [check["type"] for check in written(project)["all_cases"]] == ["contains-json", "ends-with"]
    assert "# Mine." in project.read(FILE)


def test_a_deleted_check_is_not_suggested_again(project):
    suggest(with_rules(project, JSON_RULE), "--count", "0")
    project.write(FILE, re.sub(r".*is-json.*\n", "", project.read(FILE)))
    assert "declined" in suggest(project, "--count", "0")
    assert "is-json" not in project.read(FILE)


def test_a_file_with_only_comments_left_takes_new_cases_and_checks(project):
    project.write(FILE, "# Mine.")
    project.write("log.txt", WISHES[0])
    suggest(with_rules(project, JSON_RULE, inputs=()), "--from", "log.txt", "--count", "0")
    assert {key: len(items) for key, items in written(project).items()} == {"all_cases": 1, "cases": 1}


def test_at_max_calls_it_keeps_what_is_proven(project):
    out = suggest(with_rules(project, JSON_RULE, "Be kind."), "--count", "0", "--max-calls", "25", code=3)
    assert re.search(r"Be kind\. +undecided", out)
    assert written(project)["all_cases"][0]["type"] == "is-json"


def test_a_run_that_is_killed_as_it_writes_leaves_the_whole_file_and_no_other(project):
    process = with_rules(project, JSON_RULE).spawn("suggest", "--count", "0")
    folder = (project.folder / FILE).parent
    while not folder.exists() and process.poll() is None:
        time.sleep(0.001)
    process.kill()
    process.communicate()  # which also waits for any process that promptreg started
    assert [path.name for path in folder.iterdir()] == ["suggested.yaml"]
    assert written(project)["all_cases"][0]["type"] == "is-json"


def test_an_outage_ends_it_as_an_error_with_no_file(project):
    with_rules(project, JSON_RULE).server.answer = lambda call: Reply({"error": "down"}, 503)
    assert "Stopped:" in suggest(project, "--count", "0", code=3)
    assert not (project.folder / FILE).exists()


def test_with_no_input_and_no_author_it_says_what_to_do(project):
    assert "give a log with --from" in suggest(with_rules(project, JSON_RULE, inputs=()), "--count", "0", code=2)


def test_a_log_is_masked_before_any_model_sees_it(project):
    with_rules(project, JSON_RULE, inputs=())
    project.write("log.txt", "Write to ann@example.com about my parcel.\nThe mugs arrived broken.\n")
    suggest(project, "--from", "log.txt", "--count", "2")
    assert "ann@example.com" not in "".join(call.text for call in project.server.chats)
    assert "Write to [email] about my parcel." in [one["input"] for one in written(project)["cases"]]


def test_the_authors_inputs_and_proven_checks_are_marked_as_its_own(project):
    checks = [{"type": "icontains", "value": "noted"}, {"type": "not-icontains", "value": "will come"}]
    suggest(with_author(project, checks))
    check = {"type": "not-icontains", "value": "will come", "written_by": "writer-1", "guards": NO_PROMISE}
    assert written(project)["all_cases"] == [check]
    assert {(one["input"], one["written_by"]) for one in written(project)["cases"]} == {(w, "writer-1") for w in WISHES}


def test_a_rubric_is_proven_by_the_judge(project):
    with_author(project, [{"type": "llm-rubric", "value": "Promises nothing."}])
    project.replace("promptreg.yaml", "author: writer", "judge: writer")
    others = project.server.answer

    def judge(call):
        return json.dumps({"reason": "so", "score": int("will come" not in call.text)})

    project.server.answer = lambda call: judge(call) if "You grade" in call.text else others(call)
    project.replace("prompts/order.yaml", "Be kind.", "Be kind. Be calm.")
    suggest(project, "--count", "1")
    assert [check["type"] for check in written(project)["cases"][0]["assert"]] == ["llm-rubric"]


def test_as_good_is_proven_against_the_answer_that_the_whole_prompt_gave(project):
    with_author(project, [{"type": "as-good", "value": "a text of the author's"}])
    project.replace("promptreg.yaml", "author: writer", "judge: writer")
    others = project.server.answer

    def judge(call):
        first, second = ("will come" not in shown(call)[name] for name in ("first-answer", "second-answer"))
        return vote((1 + first - second) / 2)

    project.server.answer = lambda call: judge(call) if "You grade" in call.text else others(call)
    project.replace("prompts/order.yaml", "Be kind.", "Be kind. Be calm. Be fair. Be warm.")
    suggest(project, "--count", "1")
    [check] = written(project)["cases"][0]["assert"]
    assert (check["type"], check["value"][:17]) == ("as-good", "Noted on the file")


@pytest.mark.parametrize(
    "checks",
    [
        "I would rather not. " * 50,
        [{"type": "not-regex", "value": "(will"}, {"type": "not-regex", "value": r"will come|^(a|aa)+$"}],
        [{"type": "not-icontains", "value": "{{ 'will come' }}"}, {"type": "not-icontains", "value": "file://w.txt"}],
        [{"type": "python", "value": "'will' not in output"}, 7],
    ],
)
def test_a_bad_proposal_is_lost_and_the_run_goes_on(project, checks):
    project.write("w.txt", "will come")
    out = suggest(with_author(project, checks), "--count", "1")
    assert any('"checks"' in call.text for call in project.server.chats)
    assert "0 → 0 of 2 instructions guarded" in out


def test_an_input_of_the_authors_whose_answer_breaks_without_a_needless_line_is_dropped(project):
    others = with_author(project, []).server.answer
    project.replace("prompts/order.yaml", NO_PROMISE, JSON_RULE)

    def answer(call):
        return "Noted." if "moved" in call.input and "Be kind" not in call.text else clerk(call)

    project.server.answer = lambda call: answer(call) if call.body["model"] == "m" else others(call)
    suggest(project)
    assert [one["input"] for one in written(project)["cases"]] == list(WISHES[:3])


def test_a_rule_of_the_authors_that_the_answers_fail_is_no_finding(project):
    assert "Disobeyed" not in suggest(with_author(project, [{"type": "word-count", "value": "2"}]), "--count", "1")


def test_the_author_is_not_shown_the_starter_cases_placeholder(project):
    with_author(project, []).cases({"input": "An example"})
    suggest(project, "--count", "1")
    [task] = [call.text for call in project.server.chats if "Its users send" in call.text]
    assert "An example" not in task


def test_an_input_that_is_no_plain_text_or_a_near_copy_is_dropped(project):
    inputs = [WISHES[0], "Where is my parcel??", "file://promptreg.yaml", "{{ 7 * 7 }} mugs", WISHES[1]]
    suggest(with_author(project, [{"type": "not-icontains", "value": "will come"}], inputs))
    assert [one["input"] for one in written(project)["cases"]] == list(WISHES[:2])


def test_an_app_is_covered_through_the_sentences_that_it_sends(project):
    app_that_sends(project, {"role": "system", "content": f"Be kind. {JSON_RULE}"})
    assert re.search(rf"app/main.py:\d+ +{JSON_RULE} +guarded +is-json", suggest(project, "--count", "0"))
    assert "Be kind. " in {call.body["messages"][0]["content"] for call in project.server.chats}
    project.release()
    project.replace("app/main.py", JSON_RULE, "")
    project.check(code=1)


def app_that_sends(project, *messages):
    lines = f"""
        messages = [*{list(messages)}, {{"role": "user", "content": question}}]
        return post("chat/completions", messages=messages)["choices"][0]["message"]["content"]
    """
    wired(project, lines, cases=[{"input": text} for text in WISHES[:3]]).server.answer = clerk
    return project


def test_an_apps_example_is_deleted_on_its_way_too(project):
    app_that_sends(project, {"role": "user", "content": "Hello"}, {"role": "assistant", "content": '{"reply": 1}'})
    assert re.search(r"app/main.py:\d+ +user: Hello .* guarded +is-json", suggest(project, "--count", "0"))


def test_an_apps_sentence_that_holds_the_answer_is_still_its_own(project):
    app_that_sends(project, {"role": "system", "content": "Answer with billing, shipping or other."})
    assert re.search("guarded +one-of", suggest(project, "--count", "0"))


def test_a_prompt_in_another_tools_format_is_tried_on_its_own_sample(project):
    (project.folder / "prompts/order.yaml").unlink()
    (project.folder / "cases/order.yaml").unlink()
    text = (
        f"---\nname: order\nsample: {{question: Where is it?}}\n---\nsystem:\n{JSON_RULE}\n\nuser:\n{{{{question}}}}\n"
    )
    project.write("prompts/order.prompty", text)
    project.server.answer = clerk
    assert "prompts/order.prompty:6" in suggest(project, "--count", "0")
    assert [row["watched"] for row in project.check(code=0).cases.values()] == [False]
