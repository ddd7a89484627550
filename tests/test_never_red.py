"""On a steady model, a change that alters no request and no case is never red, whatever the team did before."""

import pytest
import yaml
from projects import case
from servers import chance
from team import SEEDED_TEAMS, model

# What brings the project into the state that a harmless change then starts from. Each ends with a green branch.
HISTORY = [
    ["reword", "accept_all", "merge"], ["break_a_case", "accept_all"], ["add_a_check", "accept_all", "merge"],
    ["switch_the_variable", "accept_all", "merge"], ["fix", "accept_all", "merge"],
]  # fmt: skip


def steady(call):
    """The team's model, which also misses the case `flaky` one time in five."""
    return "wrong" if call.input == "flaky" and chance(call) < 0.2 else model(call)


def append(project, path, line):
    project.write(path, f"{project.read(path)}{line}\n")


def comment_beside_the_wording(team):
    content = team.project.read(team.wording)
    team.edit(content, f"{content}# Note {next(team.numbers)}.\n")


def comment_in_the_config(team):
    append(team.project, "promptreg.yaml", f"# Note {next(team.numbers)}.")


def comment_in_the_code(team):
    for path in team.project.folder.glob("app/*.py"):
        append(team.project, path, f"# Note {next(team.numbers)}.")


def write_a_note_on_the_variable(team):
    team.project.write("README.md", f"Set MODEL first. Note {next(team.numbers)}.")


def reorder_the_cases(team):
    path = f"cases/{team.name}.yaml"
    cases = yaml.safe_load(team.project.read(path))
    team.project.cases(*reversed(cases), prompt=team.name)


def merge_two_branches_that_added_cases(team):
    """Each branch was blessed and green, and the merge of the two adds nothing to either."""
    project = team.project
    team.merge()
    number = next(team.numbers)
    for branch, case_id in (("first", f"a{number}"), ("second", f"z{number}")):
        project.git("switch", "-q", "-C", branch, "main")
        project.cases(case_id, prompt=f"{team.name}/{case_id}")
        team.bless()
        project.commit()
    project.git("branch", "-f", "main", "first")
    project.git("switch", "-q", "-C", "change", "second")
    project.git("merge", "-q", "--no-edit", "main")


HARMLESS = [comment_beside_the_wording, comment_in_the_config, write_a_note_on_the_variable, reorder_the_cases]


@pytest.mark.parametrize(("seed", "kind"), SEEDED_TEAMS)
def test_a_change_that_alters_no_request_and_no_case_is_never_red(project, monkeypatch, seed, kind):
    project.cases(case("flaky"), prompt="order/flaky")
    team = kind(project, monkeypatch, seed, steady)
    for history in team.random.sample(HISTORY, len(HISTORY)):
        team.take(history)
        for change in [comment_in_the_code, *team.random.sample(HARMLESS, 2)]:
            print(change.__name__)
            change(team)
        result = team.run("check", *team.random.choice([[], ["--no-cache"], ["--all"]]))
        assert result.code == 0, result.out
    merge_two_branches_that_added_cases(team)
    result = team.run("check")
    assert result.code == 0, result.out
