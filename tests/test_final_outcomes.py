"""An error inside a successful reply is retried only if it may pass, and is shown in the service's own words."""

import typing

import openai
import pytest
from projects import case
from replies import posted, response, serve, stream
from servers import Reply

from promptreg.core.errors import FatalError, FilteredError, RejectedError, TransientError
from promptreg.models import protocols
from promptreg.models.failures import inner_failure


def failed(code, message="No."):
    return response(status="failed", error={"code": code, "message": message})


@pytest.mark.parametrize(
    ("reply", "words"),
    [
        (failed("invalid_prompt"), "the service reports invalid_prompt: No."),
        (response(status="queued"), "Remove `background`"),
        (response(status="incomplete", incomplete_details={"reason": "max_messages"}), "incomplete (max_messages)"),
    ],
)
def test_a_final_outcome_is_asked_for_once_and_named(project, reply, words):
    assert words in serve(project, "responses", reply, retries=4).check(code=3).cases["a"]["reason"]
    assert len(posted(project, "responses")) == 1


@pytest.mark.parametrize(
    "reply",
    [
        failed("invalid_prompt", "Invalid prompt: your prompt was flagged as potentially violating our usage policy."),
        failed("bio_policy"),
        Reply({"error": {"code": "bio_policy"}}, 400),
    ],
)
def test_a_policy_block_is_a_refusal(project, reply):
    serve(project, "responses", reply).cases(case("a", {"type": "is-refusal"}))
    assert project.check(code=0).cases["a"]["passed"]


def test_a_policy_block_in_an_apps_stream_is_a_refusal():
    events = stream({"type": "response.failed", "response": failed("bio_policy")})
    assert protocols.answer_of(protocols.RESPONSES, events, streamed=True).refused


def test_of_the_codes_that_openais_sdk_knows_only_the_services_own_troubles_are_retried():
    codes = typing.get_args(openai.types.responses.ResponseError.model_fields["code"].annotation)
    retried = {code for code in codes if isinstance(inner_failure({"code": code}), TransientError)}
    assert retried == {"server_error", "rate_limit_exceeded", "vector_store_timeout"}


@pytest.mark.parametrize(
    ("error", "kind"),
    [
        ({"type": "invalid_request_error", "code": "something_new"}, RejectedError),
        ({"code": "context_length_exceeded"}, RejectedError),
        ({"code": "image_content_policy_violation"}, FilteredError),
        ({"code": "insufficient_quota"}, FatalError),
        ({"code": 500, "message": "image input is not supported - hint: provide the mmproj"}, RejectedError),
        ({"code": 404, "message": "No endpoints found that support image input"}, RejectedError),
        ({"code": 402}, FatalError),
        ({"type": "overloaded_error"}, TransientError),
        ({"code": "something_new"}, TransientError),
        ("Upstream is down", TransientError),
    ],
)
def test_an_inner_error_is_treated_as_its_http_status_would_be(error, kind):
    assert type(inner_failure(error)) is kind


def test_no_http_status_is_made_up():
    assert str(inner_failure({"code": "server_error", "message": "Down"})) == "the service reports server_error: Down."
