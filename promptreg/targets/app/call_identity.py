"""The identity of an app's call, which says when two are the same: in a baseline, for the seed, and in the cache."""

import functools
import re
from collections import Counter
from collections.abc import Sequence
from typing import Any

from promptreg.core.app_calls import AppRequest, CallIdentity
from promptreg.core.case import Case
from promptreg.core.data import as_text, digest, fingerprint, map_texts
from promptreg.core.redact import scrub
from promptreg.core.text import well_formed
from promptreg.models.relay import KEY_HEADERS, headers_for_server
from promptreg.models.routes import Route
from promptreg.targets.app.masks import masked

# Headers that say who asks, with which library or in which trace. They differ by machine or run, and change no answer.
_INCIDENTAL_HEADER = re.compile(
    r"user-agent|x-goog-api-client|x-stainless-.*|accept(-.*)?|content-type|sec-fetch-.*|cookie|date|(http-)?referer"
    r"|x-title|openai-(organization|project)|traceparent|tracestate|baggage|b3|x-b3-.*|x-datadog-.*|.*-trace(-id)?"
    r"|(.*-)?(request-id|correlation-id|session-id|idempotency-key)"
)
_SDK_VERSION_HEADER = "anthropic-version"  # it can change an answer, but it comes with the SDK and not with the app


class CallIdentifier:
    """Identifies the calls of one sample. It must be given them one at a time, in order."""

    def __init__(self, case: Case, volatile: Sequence[str]) -> None:
        given = [case.vars, *case.follow_ups, *case.later_turns, *(message.text for message in case.history)]
        self._supplied = well_formed("\n".join(map(as_text, given)))
        # Both are cached, since an agent sends its whole conversation again with each call.
        self._mask_all = functools.cache(functools.partial(masked, volatile=volatile))
        self._mask_own = functools.cache(functools.partial(masked, volatile=volatile, supplied=self._supplied))
        self._times_sent: Counter[str] = Counter()

    def identify(self, request: AppRequest, route: Route, body: dict[str, Any]) -> CallIdentity:
        """Return the identity of a call.

        Baselines hold fingerprints of the masked body alone, and seeds decide the answers that later calls quote. So
        the seed depends on nothing else, and the fingerprint takes in more only if a call has more.
        """
        all_masked = fingerprint(map_texts(body, self._mask_all))
        repeat = self._times_sent[all_masked]
        self._times_sent[all_masked] += 1
        path = f"deployments/{route.deployment}/{route.rest}" if route.deployment else route.rest

        stable_body = map_texts(body, self._mask_own)
        beside_body = self._beside_body(request, route)
        for_baseline = fingerprint(stable_body, beside_body) if beside_body else fingerprint(stable_body)

        # Masked text may be derived from the case, or name an earlier response. It must not get another's answer then.
        behind_masks = [self._supplied, body.get("previous_response_id")] if stable_body != body else None
        for_cache = digest(path, for_baseline, repeat, request.headers.get(_SDK_VERSION_HEADER), behind_masks)
        return CallIdentity(for_baseline, (path, all_masked, repeat), for_cache)

    def _beside_body(self, request: AppRequest, route: Route) -> dict[str, str]:
        """Return what else in a request can change the answer. Secrets differ by machine, and are left out."""
        parts = {"?": request.query, "/": route.deployment or ""}
        for name, value in sorted(headers_for_server(request).items()):
            if not (name in (*KEY_HEADERS, _SDK_VERSION_HEADER) or _INCIDENTAL_HEADER.fullmatch(name)):
                parts[name] = value
        return {name: self._mask_own(scrub(value)) for name, value in parts.items() if value}
