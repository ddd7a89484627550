"""Whatever a team does, a broken prompt never reaches a green verdict without an accept for that very step."""

import itertools

import pytest
from servers import Reply, completion
from team import SEEDED_TEAMS, WithAPromptFile, model

OUTAGES = [completion(""), completion(None, "content_filter"), Reply("down", 503)]
MOVES = [
    ["reword"], ["break_a_case"], ["fix"], ["add_a_check"], ["rename"], ["bless"], ["accept"], ["merge"],
    ["switch_the_config"], ["switch_the_variable", "accept", "merge"], ["bless", "merge"], ["accept", "merge"],
    ["revert", "bless", "merge"], ["break_a_case", "accept", "merge"], ["fix", "bless", "merge"], ["revert", "merge"],
]  # fmt: skip
# What else is broken would keep the verdict red whatever these do, so each starts from a healthy main.
LONE_MOVES = [
    ["break_a_case"], ["switch_the_variable"], ["reword", "switch_the_variable"], ["reorder_the_schema"],
    ["reword", "reorder_the_schema"],
]  # fmt: skip


def in_an_outage(team, first_lost_call, reply, command):
    """Run a command while the server gives only this reply from some call on."""
    calls = itertools.count(1)
    team.prepare()
    team.project.server.answer = lambda call: model(call) if next(calls) < first_lost_call else reply
    with team.monkeypatch.context() as on_a_laptop:  # where a stale baseline does not block
        on_a_laptop.delenv("CI")
        result = team.project.run(command, "--no-cache")
    team.project.server.answer = model
    return result


@pytest.mark.parametrize(("seed", "kind"), SEEDED_TEAMS)
def test_a_broken_prompt_never_reaches_green_without_an_accept_for_that_step(project, monkeypatch, seed, kind):
    team = kind(project, monkeypatch, seed)
    for move in LONE_MOVES:
        if all(hasattr(team, step) for step in move):
            team.take(move)
            team.bless()  # else the stale baseline alone would keep it red
            team.is_green()
            team.start_afresh()

    team.take(["reword", "break_a_case"])
    for command, reply in zip(team.random.sample(["check", "check", "bless"], 3), OUTAGES, strict=True):
        first_lost_call = team.random.randint(10, 13)  # after the first samples, and before the pairs
        result = in_an_outage(team, first_lost_call, reply, command)
        assert result.code in (1, 3), result.out
    team.start_afresh()

    moves = team.random.sample(MOVES, len(MOVES)) + MOVES[-4:]
    if kind is not WithAPromptFile:  # most moves work alike wherever the wording is, and an app is slow to start
        moves = moves[:3] + MOVES[-3:]
    for move in moves:
        team.take(move)
        team.is_green()
    assert int(project.git("rev-list", "--count", "main")) > 1, "nothing was merged, so little was tested"
