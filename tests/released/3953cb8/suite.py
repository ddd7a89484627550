def test_the_fixture_gives_the_outcome(promptreg):
    outcome = promptreg("built")
    assert (outcome.pass_rate, outcome.score, outcome.stability) == (1, 1, 1)
    assert outcome.interval[0] < outcome.interval[1] == 1
    assert outcome.statuses == {"a": "passed"}
