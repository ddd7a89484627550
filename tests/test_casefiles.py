"""Cases as people already have them: in spreadsheets, in other tools' data sets, and in Git LFS."""

import json
import shutil

import pytest
from projects import PROMPT, Project
from workbooks import workbook

import promptreg
from promptreg.check.planning.workspace import open_project
from promptreg.core.errors import ProjectError
from promptreg.git.trees import WorkTree
from promptreg.project import project as projects
from promptreg.project.rows import parse_check_cell


@pytest.fixture
def read(tmp_path):
    """The cases of one file, for a prompt."""

    def cases(name, content, prompt="Be helpful.", model="{provider: openai, model: m}"):
        files = Project(tmp_path, None)
        files.write("promptreg.yaml", f"models: {{default: {model}}}")
        files.write("prompts/p.md", prompt)
        files.write(f"cases/{name}", content)
        return list(projects.Project(WorkTree(tmp_path), "").cases("p").values())

    return cases


@pytest.mark.parametrize("cell", ["0", "N", "FALSE", "no", "FALSCH", "-", " "])
def test_a_cell_that_says_no_quarantines_nothing(read, cell):
    cases = read("p.csv", f"input,quarantine\na,{cell}\nb,flaky since May")
    assert [case.spec.quarantine for case in cases] == ["", "flaky since May"]


@pytest.mark.parametrize("cell", ["0,8", "0.8", "０．８", "80%", "80,0 %"])
def test_a_share_may_have_a_decimal_comma_or_be_a_percentage(read, cell):
    (case,) = read("p.csv", f"input;threshold;hard;__expected\na;{cell};Y;similar(0,7): b")
    assert (case.spec.threshold, case.spec.hard, case.spec.checks[0].threshold) == (0.8, True, 0.7)


def test_a_comma_that_may_group_thousands_is_not_guessed(read):
    with pytest.raises(ProjectError, match=r'cases/p.csv:2: "samples" must be a whole number.*, not "1,000"'):
        read("p.csv", "input;samples\na;1,000")


@pytest.mark.parametrize(
    "table",
    ["Towns\nCity,LAND\nOslo,NO", "All towns,\nBy Bo,2026\n\ncity,land\nOslo,NO", "city,land\nOslo,NO\nid,risk"],
)
def test_the_header_is_found_by_the_prompts_variables(read, table):
    case = read("p.csv", table, "Is {{ city }} in {{ land }}?")[0]
    assert (case.vars, case.line) == ({"city": "Oslo", "land": "NO"}, table.split("\n").index("Oslo,NO") + 1)


@pytest.mark.parametrize("line", ["vars: {tag: #new}", "input: #48213 is late", "turns:\n  - user: Tweet #this"])
def test_a_hash_that_would_cut_a_text_is_an_error(read, line):
    with pytest.raises(ProjectError, match=r"cases/p.yaml:\d: .* in quotes"):
        read("p.yaml", f"- {line}")


def test_comments_stay_comments(read):
    (case,) = read(
        "p.yaml", '- input: C# or F#? # a note\n  id: a #note\n  vars: #these\n    b: "#1" #too\n    c: 2 #x'
    )
    assert (case.id, case.vars) == ("a", {"input": "C# or F#?", "b": "#1", "c": 2})


def test_a_spreadsheet_gives_the_cases_of_its_csv(read, tmp_path):
    header = ["ID", "Input", "hard", "threshold", "__expected"]
    book = workbook(
        cover=[["Our cases"], ["Ask Bo"]],
        first=[["Orders"], [], header, [1, 48213, True, 0.1 + 0.7, "contains: 48213"]],
        hidden=[header, [2, "old"]],
        second=[header, [], [3, "Two\nlines"]],
    )
    cases = read("p.xlsx", book)
    (tmp_path / "cases/p.xlsx").unlink()
    same = read("p.csv", ",".join(header) + '\n1,48213,TRUE,0.8,contains: 48213\n3,"Two\nlines"')
    assert [case.spec for case in cases] == [case.spec for case in same]
    assert [case.line for case in cases] == [4, 3]


def test_a_formula_that_failed_is_no_empty_cell(read):
    with pytest.raises(ProjectError, match=r"cases/p.xlsx:2: column B holds an error"):
        read("p.xlsx", workbook(one=[["input", "__expected"], ["a", "#N/A"]]))


def test_an_edit_of_a_file_that_a_spreadsheet_names_selects_its_case(project):
    project.write("letter.txt", "Dear shop")
    project.write("cases/order/more.xlsx", workbook(one=[["id", "input"], ["d", "file://letter.txt"]]))
    project.release().write("letter.txt", "Dear all")
    assert list(project.check(code=0).cases) == ["d"]


def test_a_file_in_no_known_format_is_named_unless_something_uses_it(project):
    for name in ("more.txt", "letter.txt", "_notes.txt", "README.md"):
        project.write(f"cases/order/{name}", "Where is it?")
    project.cases({"input": "file://cases/order/letter.txt"})
    assert "No cases are read from cases/order/more.txt. Save" in project.check(code=0).out


@pytest.mark.parametrize(
    ("name", "content"),
    [
        ("p.csv", "Question,Expected Output\nWhere?,Paris"),
        ("p.csv", "question,ground_truth,__expected\nWhere?,Paris,icontains-any"),
        ("p.jsonl", '{"question": "Where?", "ground_truth": "Paris"}'),
        ("p.yaml", "- {input: Where?, expected_output: Paris}"),
        ("p.jsonl", '{"input": [{"role": "user", "content": "Where?"}], "ideal": ["Paris"]}'),
        (
            "p.json",
            '[{"messages": [{"role": "user", "content": "Where?"}, {"role": "assistant", "content": "Paris"}]}]',
        ),
    ],
)
def test_a_data_sets_names_are_read(read, name, content):
    (case,) = read(name, content)
    assert (case.vars, case.spec.reference, case.history) == ({"input": "Where?"}, "Paris", [])


@pytest.mark.parametrize(
    ("name", "content", "around"),
    [
        ("p.csv", "question,ideal\nWhere?,Paris", {"prompt": "Is {{ ideal }} the answer to {{ question }}"}),
        ("p.jsonl", '{"question": "Where?", "ideal": "Paris"}', {"prompt": "{{ question }} {{ ideal }}"}),
        ("p.csv", "question,ideal,__expected\nWhere?,Paris,contains: {{ ideal }}", {"prompt": "{{ question }}"}),
        (
            "p.csv",
            "question,ideal,__expected\nWhere?,Paris,{{ ideal }}",
            {"model": "{provider: http, url: 'http://x'}"},
        ),
    ],
)
def test_a_name_that_is_in_use_as_a_variable_stays_one(read, name, content, around):
    assert read(name, content, **around)[0].vars == {"question": "Where?", "ideal": "Paris"}


CHAT = [{"role": role, "content": text} for role, text in (("user", "Hi"), ("assistant", "Yes?"), ("user", "Where?"))]


def test_a_chat_is_sent_as_one(project):
    project.cases({"input": CHAT})
    project.check(code=0)
    assert project.server.chats[0].body["messages"][1:] == CHAT


def test_a_chat_stays_data_for_a_prompt_that_goes_through_it(read):
    (case,) = read("p.jsonl", json.dumps({"input": CHAT}), "{% for said in input %}{{ said.content }}{% endfor %}")
    assert case.vars == {"input": CHAT}


def test_a_case_that_was_blessed_with_such_a_column_as_a_variable_does_not_go_stale(project):
    project.cases({"input": "a", "vars": {"ideal": "b"}})
    project.release()
    (project.folder / "cases/order.yaml").unlink()
    project.write("cases/order.csv", "input,ideal\na,b")
    assert project.check(code=0).prompts == []
    project.write("cases/order.csv", "input,ideal,__expected\na,b,contains: right")
    assert project.check(code=0).cases.keys() == project.baseline()["cases"].keys()


@pytest.mark.skipif(not shutil.which("git-lfs"), reason="Git LFS is not installed")
def test_the_base_of_a_case_file_in_git_lfs_is_its_content(project):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.csv")
    project.write("cases/order/more.csv", "id,input,__expected\nd,d,contains: right\n")
    project.release()
    pointer = project.git("show", "HEAD:cases/order/more.csv")
    project.write("prompts/order.yaml", PROMPT.replace("helpful.", "helpful. BREAK d."))
    project.replace("cases/order/more.csv", "contains: right", "contains: about")
    assert project.check(code=1).statuses["d@base"] == "regressed"
    project.write("cases/order/more.csv", pointer)
    assert "more.csv is a Git LFS pointer, not the file. Install Git LFS" in project.run("check", code=2).out


def test_a_check_that_slipped_out_of_its_column_is_not_lost(project):
    project.write("cases/order.csv", "id,input,tier,__expected\nn1,Hi,contains: 64390\n")
    assert 'cases/order.csv:2: "tier" has a check and "__expected" has none' in project.run("check", code=2).out


def test_a_hash_stops_neither_an_application_nor_the_change_that_mends_it(project):
    project.release().git("switch", "-q", "main")
    project.replace("prompts/order.yaml", "|\n      Be helpful.", "Be helpful. #v2")
    project.replace("cases/order.yaml", "input: a", "input: a #smoke")
    project.commit()
    assert promptreg.load("order", root=project.folder).render(input="x")[0]["content"] == "Be helpful."
    project.git("switch", "-q", "-c", "mend")
    for name in ("prompts/order.yaml", "cases/order.yaml"):
        project.write(name, project.read(name).replace("#", "# "))
    assert "base" not in project.check(code=0).notes()


def test_an_answer_that_begins_like_a_measure_stays_an_answer(project):
    project.write(
        "cases/order.csv", "id,input,__expected\nx,x,Cost: 5 euros\ny,y,costs: 5\nz,z,Steps: 3\nn,n,steps: 1\n"
    )
    rows = project.check().cases
    assert [rows[key]["samples"][0]["checks"][0]["type"] for key in "xyzn"] == ["equals", "equals", "equals", "steps"]


def test_a_spreadsheet_beside_its_export_is_named_and_not_read_twice(project):
    project.write("cases/order.csv", "id,input\nx,x\n")
    project.write("cases/order.xlsx", b"never opened")
    assert "cases/order.xlsx is not read, since its export is beside it" in project.check(code=0).out


def with_cell(project, cell):
    (project.folder / "cases/order.yaml").unlink(missing_ok=True)
    project.write("cases/order.tsv", f"id\tinput\t__expected\na\tIt is 1,000.\t{cell}\n")
    return project


@pytest.mark.parametrize(
    ("cell", "items"),
    [
        ('not-contains-any: "1,000","2,000"', ["1,000", "2,000"]),
        ("not-icontains-any: “1,000”, sorry", ["1,000", "sorry"]),
        ('contains-all: "It", "say ""no"""', ["It", 'say "no"']),
        ('contains-any: "id": 1, 5" disk', ['"id": 1', '5" disk']),
    ],
)
def test_double_quotes_hold_an_item_of_a_cells_list_together(project, cell, items):
    (check,) = open_project(with_cell(project, cell).folder).cases("order")["a"].spec.checks
    assert check.value == items


def test_a_cell_that_was_blessed_with_its_quotes_in_the_items_stays_fresh(project):
    project.cases({"id": "a", "input": "It is 1,000.", "assert": [{"type": "contains-all", "value": ['"a"', '"b"']}]})
    project.bless("--accept", "It fails.")
    with_cell(project, 'contains-all: "a", "b"').commit()
    assert project.check(code=0).prompts == []


@pytest.mark.parametrize(
    ("cell", "kind"),
    [
        ("language: fr, de", "language"),
        ("language: French", "equals"),
        ("Language: fr", "equals"),
        ("languages: fr, de", "equals"),
    ],
)
def test_a_cell_is_a_check_of_the_language_only_with_codes(cell, kind):
    assert parse_check_cell(cell, "here")["type"] == kind


@pytest.mark.parametrize("cell", ["language: en", "Line-count:3", "one-of: x"])
def test_a_cell_that_was_blessed_as_an_answer_does_not_become_a_later_check(project, cell):
    project.cases({"id": "a", "input": "It is 1,000.", "assert": [{"type": "equals", "value": cell}]})
    project.bless("--accept", "It fails.")
    with_cell(project, cell).commit()
    assert project.check(code=0).prompts == []


@pytest.mark.parametrize("name", ["written_by", "all_cases", "labelled"])
@pytest.mark.parametrize(
    ("suffix", "content"), [("csv", "input,NAME\na,Ann"), ("jsonl", '{"input": "a", "NAME": "Ann"}')]
)
def test_a_later_key_of_a_case_still_gives_a_prompts_variable(project, name, suffix, content):
    project.replace("prompts/order.yaml", "Be helpful.", f"Quote {{{{ {name} }}}}.")
    (project.folder / "cases/order.yaml").unlink()
    project.write(f"cases/order.{suffix}", content.replace("NAME", name))
    (case,) = open_project(project.folder).cases("order").values()
    assert case.vars == {"input": "a", name: "Ann"}
