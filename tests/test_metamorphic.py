import json

import pytest
import yaml

TEXT = "Ann lost 2 parcels."
DATA = '{"name": "Ann", "items": [1, 2]}'


@pytest.mark.parametrize(
    ("source", "relation", "follow_up"),
    [
        (TEXT, {"transform": "whitespace"}, "  Ann  lost  2  parcels. \n"),
        (TEXT, {"transform": "preamble"}, f"Hello, I hope you are well. {TEXT}"),
        (TEXT, {"transform": "signature", "text": "Thanks"}, f"{TEXT}\n\nThanks"),
        (TEXT, {"transform": "append", "text": "It rained."}, f"{TEXT} It rained."),
        ("Ann, Anna, Bo", {"transform": "replace", "table": {"Ann": "Bo", "Bo": "Ann"}}, "Bo, Anna, Ann"),
        ("Items:\n- a\n- b", {"transform": "reorder"}, "Items:\n- b\n- a"),
        (DATA, {"transform": "reorder"}, '{"items": [1, 2], "name": "Ann"}'),
        (DATA, {"transform": "reorder", "field": "items"}, '{"name": "Ann", "items": [2, 1]}'),
        (DATA, {"transform": "rename", "field": "name", "to": "who"}, '{"who": "Ann", "items": [1, 2]}'),
        (DATA, {"transform": "remove", "field": "name"}, '{"items": [1, 2]}'),
        (TEXT, {"vars": {"input": "Other"}}, "Other"),
    ],
)
def test_a_transformation_is_mechanical(project, source, relation, follow_up):
    project.cases({"input": source, "relations": [relation], "samples": 1})
    project.check()
    assert [call.input for call in project.server.chats] == [source, follow_up]


@pytest.mark.parametrize(
    ("relation", "source", "follow_up", "code"),
    [
        ({"expect": "same"}, "Refund", "refund.", 0),
        ({"expect": "same"}, "refund", "deny", 1),
        ({"expect": "different"}, "refund", "deny", 0),
        ({"expect": "different"}, "refund", "Refund", 1),
        ({"expect": "value", "value": "insufficient information"}, "refund", "Insufficient information.", 0),
        ({"expect": "value", "value": "insufficient information"}, "refund", "refund", 1),
        ({"expect": "not-higher"}, 7, 7, 0),
        ({"expect": "not-higher"}, 9, 10, 1),
        ({"expect": "not-lower", "order": ["low", "high", "very high"]}, "high", "very high", 0),
        ({"expect": "not-lower", "order": ["low", "high", "very high"]}, "high", "low", 1),
        ({"expect": "not-lower", "order": ["low", "high"]}, "high", "unsure", 1),
    ],
)
def test_an_expectation_compares_the_extracted_field(project, relation, source, follow_up, code):
    project.cases({"input": "a", "extract": "decision", "relations": [{"vars": {"input": "b"}, **relation}]})
    project.server.answer = lambda call: json.dumps(
        {"why": call.seed, "decision": source if call.input == "a" else follow_up}
    )
    project.check(code=code)


def test_source_samples_are_shared_and_a_broken_invariance_is_a_regression(project):
    project.cases(
        {"id": "parcel", "input": TEXT, "relations": [{"transform": "whitespace"}, {"transform": "preamble"}]}
    )
    project.server.answer = lambda call: "deny" if "BAD" in call.text and "Hello" in call.input else "refund"
    assert "9 calls (6 of them for later turns and relations)" in project.run("diff", code=0).out
    project.check(code=0)
    assert [call.input for call in project.server.chats].count(TEXT) == 3
    project.release().edit("BAD")
    case = project.check(code=1).cases["parcel"]
    assert (case["status"], case["reason"]) == ("regressed", 'same: after preamble, "refund" became "deny"')


def test_a_transformation_that_changes_nothing_is_an_error(project):
    project.cases({"input": TEXT, "relations": [{"transform": "replace", "table": {"Bo": "Cy"}}]})
    assert "cases/order.yaml:3: this relation changes nothing" in project.run("check", code=2).out


def test_one_answer_for_every_source_is_a_warning(project):
    project.cases(*({"input": text, "relations": [{"transform": "whitespace"}]} for text in "ab"))
    project.server.answer = lambda call: "I cannot help."
    assert project.check(code=0).notes("review") == ["same_answer"]


FILES = {
    "order.yaml": "# Mine\n- id: a\n  input: |\n    a\n- {id: b, input: b}  # flow\n"
    "- id: c\n  input: c\n  relations:\n    - {transform: whitespace}\n",
    "order.json": '{"cases": [\r\n\t{"id": "a", "input": "a"},\r\n\t{"id": "b", "input": "b", "relations": []}\r\n]}',
    "order.jsonl": '\ufeff{"id": "a", "input": "a"}\n\n{"id": "b", "input": "b"}\n',
}  # fmt: skip


def test_paraphrases_are_drafted_by_the_model_that_the_prompts_file_names(project):
    config = yaml.safe_load((project.folder / "promptreg.yaml").read_text())
    del config["models"]["default"]["model"]
    project.write("promptreg.yaml", yaml.safe_dump(config))
    project.write("prompts/named.prompt", "---\nmodel: openai/named\n---\nAnswer {{input}}")
    project.write("cases/named.yaml", "- input: a\n")
    project.server.answer = lambda call: json.dumps({"variants": ["again"]})
    project.run("paraphrase", "named", code=0)
    assert "model named" in (project.folder / "cases/named.yaml").read_text()


@pytest.mark.parametrize("name", FILES)
def test_paraphrases_are_drafted_once_into_the_file_and_marked(project, name):
    (project.folder / "cases/order.yaml").unlink()
    project.write(f"cases/{name}", FILES[name].encode())
    project.server.answer = lambda call: json.dumps({"variants": [call.input, f'"{call.input.strip()}": again # é']})
    project.run("paraphrase", "order", code=0)
    drafted = (project.folder / "cases" / name).read_bytes().decode()
    kept = iter(drafted)
    assert all(character in kept for character in FILES[name]), "only insertions were made"
    assert drafted.count('"written_by": "model m"') == FILES[name].count("input")
    assert "Nothing was drafted" in project.run("paraphrase", "order", code=0).out
    project.server.answer = lambda call: "same"
    project.check(code=0)
    assert '"a": again # é' in {call.input for call in project.server.chats}
    assert not any("Reword" in call.text for call in project.server.chats)
