"""Sending the turns of a sample to an app's `url`."""

import uuid
from typing import Any

from promptreg.core.trace import Answer
from promptreg.models.endpoint import DEFAULT_BODY, EndpointSettings, HttpEndpoint
from promptreg.models.transport import HttpReply
from promptreg.project.app_rules import SESSION
from promptreg.project.config import expand
from promptreg.targets.app.runners import AppTurn
from promptreg.targets.variant import AppVariant


class ServiceClient:
    """One user of a service, who keeps its cookies for the length of a session.

    `origin` stands before the app's `url`, and is empty if that is a full address.
    """

    def __init__(self, variant: AppVariant, origin: str, timeout: float) -> None:
        self._variant = variant
        self._origin = origin
        self._timeout = timeout
        self._endpoint: HttpEndpoint | None = None
        self._session = ""
        self._cookies: dict[str, str] = {}

    def send(self, turn: AppTurn) -> HttpReply:
        """Send a turn, and return the reply whatever its status."""
        session = str(uuid.uuid5(uuid.NAMESPACE_OID, turn["session"]))  # many services take no other kind of id
        if session != self._session:
            self._begin(session)
        assert self._endpoint
        headers = {"connection": "close"} if self._origin else {}  # a server may close a kept one just as it is used
        if self._cookies:
            headers["cookie"] = "; ".join(self._cookies.values())
        reply = self._endpoint.send(_variables(turn, session), headers)
        for cookie in reply.headers.get_list("set-cookie"):
            name_and_value = cookie.partition(";")[0]
            self._cookies[name_and_value.partition("=")[0]] = name_and_value
        return reply

    def answer_in(self, reply: HttpReply) -> Answer:
        """Return the answer in a reply to `send`. Raises EvaluationError if it holds none."""
        assert self._endpoint
        return self._endpoint.answer_in(reply)

    def close(self) -> None:
        if self._endpoint:
            self._endpoint.close()

    def _begin(self, session: str) -> None:
        """Begin a session. The endpoint and its connection are kept, unless its address or headers name the session."""
        app = self._variant.app
        self._session = session
        self._cookies = _configured_cookies(app.headers, session)
        url = str(app.url)
        if self._endpoint and not any(map(SESSION.search, [url, *app.headers.values()])):
            return
        self.close()
        settings = EndpointSettings(
            owner=f'app "{self._variant.name}"',
            method=app.method,
            headers={name: SESSION.sub(session, value) for name, value in app.headers.items()},
            body=DEFAULT_BODY if app.body is None else app.body,
            output=app.output,
            timeout=self._timeout,
        )
        self._endpoint = HttpEndpoint(self._origin + expand(SESSION.sub(session, url)), settings)


def _configured_cookies(headers: dict[str, str], session: str) -> dict[str, str]:
    """Return the cookies that the config's `headers` give, each as NAME=VALUE under its name."""
    written = next((value for name, value in headers.items() if name.lower() == "cookie"), "")
    cookies = [cookie.strip() for cookie in expand(SESSION.sub(session, written), secret=True).split(";")]
    return {cookie.partition("=")[0]: cookie for cookie in cookies if cookie}


def _variables(turn: AppTurn, session: str) -> dict[str, Any]:
    """Return the variables that the body can use. The case's own win over those of the conversation."""
    messages = turn["messages"]
    ui_messages = [
        {"id": f"{session}-{number}", "role": message["role"], "parts": [{"type": "text", "text": message["content"]}]}
        for number, message in enumerate(messages)
    ]
    conversation = {"messages": messages, "history": turn["history"], "ui_messages": ui_messages, "session": session}
    return {**conversation, "vars": turn["vars"], **turn["vars"]}
