"""Apps that go wrong, and what is then said of them."""

import pytest
from test_apps import app, doing

ONE_AT_A_TIME = {"samples": 1, "concurrency": 1}
POLLS = {
    "get": "urllib.request.urlopen(os.environ['OPENAI_BASE_URL'] + f'/jobs/1?at={time.time()}')",
    "post": "post('jobs/1')",
}


@pytest.mark.parametrize("poll", POLLS.values(), ids=POLLS)
def test_an_app_that_polls_the_server_is_stopped_at_the_timeout(project, poll):
    project.server.routes["/v1/jobs/1"] = {"status": "queued"}
    polling = doing(["while True:", f"    {poll}", "    time.sleep(0.05)"])
    result = app(project, polling, cases=["a"], settings=ONE_AT_A_TIME | {"timeout": 0.5}).check(code=3)
    assert "neither answered nor called the model for 0.5 s" in result.cases["a"]["reason"]
