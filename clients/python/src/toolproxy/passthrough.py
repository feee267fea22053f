"""What the proxy says of a request that your own code sent through /v1/http."""

from __future__ import annotations

import urllib.parse
from typing import cast

from .client import Outcome

# Where SDKs keep a reply's headers, and how deep.
_PLACES = ("headers", "response", "__cause__")
_DEEPEST = 6


def failure_of(source: object) -> Outcome | None:
    """Return the failure that a response, its headers or an SDK's exception tells of, if there is one."""
    headers = _find_headers(source, _DEEPEST)
    if headers is None:
        return None
    names = ("id", "type", "action", "executed")
    failure: dict[str, object] = {name: headers[f"toolproxy-{name}"] for name in names if f"toolproxy-{name}" in headers}
    stock = f"The request failed ({failure['type']}). The action to take is: {failure.get('action')}."
    failure["message"] = urllib.parse.unquote(headers.get("toolproxy-message", stock))
    failure.update(status="error", attempts=int(headers.get("toolproxy-attempts", 0)))
    if headers.get("retry-after", "").isdecimal():
        failure["retry_after"] = float(headers["retry-after"])
    return cast(Outcome, failure)


def _find_headers(source: object, depth: int) -> dict[str, str] | None:
    if source is None or depth == 0:
        return None
    if callable(items := getattr(source, "items", None)):
        headers = {str(name).lower(): str(value) for name, value in items()}
        if "toolproxy-type" in headers:
            return headers
    return next(filter(None, (_find_headers(getattr(source, place, None), depth - 1) for place in _PLACES)), None)
