"""Requests as the docs and `import` write them are ones that the services accept."""

import pytest
from replies import message, posted, serve, text


@pytest.mark.parametrize(
    ("params", "headers", "version"),
    [
        ({"temperature": 0}, {}, "2023-06-01"),
        ({"top_p": 0.9}, {}, "2023-06-01"),
        ({"top_k": 5}, {}, "2023-06-01"),
        ({"temperature": None}, {}, "2026-10-21"),
        ({"temperature": 0}, {"Anthropic-Version": "2030-01-01"}, "2030-01-01"),
    ],
)
def test_anthropic_is_asked_in_the_version_that_takes_the_parameters(project, params, headers, version):
    serve(project, "messages", message(text()), params, {"headers": headers}).check(code=0)
    assert posted(project, "messages")[0].headers["anthropic-version"] == version
